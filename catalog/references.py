"""A source's bounds and baselines for a group. They are shown beside its runs and never ranked."""

from enum import Enum


class ReferenceKind(Enum):
    PHYSICAL_BOUND = "physical_bound"
    BASELINE = "baseline"
    REFERENCE_IMPLEMENTATION = "reference_implementation"
