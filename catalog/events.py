"""The kinds of change that the catalog announces."""

from enum import Enum


class EventKind(Enum):
    RUNS_ADDED = "runs_added"
    LEADER_CHANGED = "leader_changed"
    RUN_RETRACTED = "run_retracted"
    RUN_REINSTATED = "run_reinstated"
    RUN_SUPERSEDED = "run_superseded"
    EVIDENCE_CHANGED = "evidence_changed"
    ATTESTATION_CREATED = "attestation_created"
    OVERTAKEN = "overtaken"
    STEP_FOUND = "step_found"
    REGRESSION_OPENED = "regression_opened"
