"""`/submissions`: the full record of each submission."""

import math
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from ....catalog.community import LONG_TEXT
from ....catalog.errors import Invalid
from ....catalog.instants import parse_instant
from ....catalog.manifests import RunStatus
from ....catalog.references import ReferenceKind
from ...files.documents import Document
from ...items import Item, Place, Run, Skipped, Withdrawal
from ...mapping.checking import checked
from ...mapping.observations import log_evidence, observed_at
from ...mapping.recent import Recent
from ...mapping.spelling import UNKNOWN, clipped, storable
from ...reading import COMMON_OPTIONS, Reader, Reading, Stage
from .kernels import known_suite
from .manifests import BASELINE, BOUND, Board
from .replies import Submission, SubmissionsPage, data_of, each_reply

_UNFINISHED = {"QUEUED", "PENDING", "RUNNING", "EVALUATING", "PENDING_RESULT"}
_FINISHED = {"COMPLETED", "FAILED"}


def _reason_to_skip(record: Any) -> str | None:
    """Decided before the record is validated, because a record that is not a result may lack any field."""
    fields = record if isinstance(record, dict) else {}
    status = str(fields.get("status")).strip().upper()
    if str(fields.get("submission_mode")).strip().lower() == "private":
        return "private submissions"
    if status in _UNFINISHED:
        return "unfinished submissions"
    if status == "SYSTEM_ERROR":
        return "submissions that the site failed to evaluate"
    if fields.get("type") == "collection" and not fields.get("kernel_name"):
        return "submissions of whole collections, whose kernels have records of their own"
    return None


class _Submissions:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._recent = Recent()

    def page(self, data: Any, place: Place) -> list[Item]:
        page, items = SubmissionsPage.read(data, "A page of submissions")
        for index, record in enumerate(page.submissions):
            inside = place.inside(f"submissions[{index}]")
            items += checked(inside, self._submission, record, inside)
        return items or [Skipped("empty pages of submissions")]

    def _submission(self, record: Any, place: Place) -> list[Item]:
        if reason := _reason_to_skip(record):
            return [Skipped(reason)]
        submission, items = Submission.read(record, "A submission")
        if submission.status not in _FINISHED:
            return [Skipped(f"submissions with the unknown status {submission.status}")]
        if (finished := submission.finished_at or submission.submitted_at) is None:
            raise Invalid("a submission needs finished_at or submitted_at.")
        board = self._board(submission)
        status = _status_of(submission)
        instant, assumed = observed_at(finished, self._reading.options)
        # KernelIndex links no log to a submission that passed, and the digests must agree.
        evidence, logs = log_evidence(None if status is RunStatus.PASSED else submission.error_log)
        outcome = {"status": status.value, "observedAt": instant, "evidence": evidence}
        named, run = board.result(submission.id, submission, outcome, place, submission.worker_id)
        items += [*assumed, *logs, *named, *self._references(board, submission), run]
        return [*items, self._retraction(submission, finished, run)] if submission.is_disqualified else items

    def _board(self, submission: Submission) -> Board:
        name, gpu = submission.kernel_name, submission.gpu_type
        stack = submission.evaluation_stack_version or UNKNOWN
        suite = known_suite(self._reading, name, submission.kernel_id)
        return self._recent.get((name, gpu, stack), lambda: Board.of(name, suite, gpu, stack))

    def _references(self, board: Board, submission: Submission) -> list[Item]:
        """A kernel's reply doesn't say which stack timed its baseline. A submission's speedup shows it."""
        if (kernel_references := self._reading.yardsticks.get(board.benchmark)) is None:
            return []
        references = board.references(ReferenceKind.PHYSICAL_BOUND, BOUND, kernel_references.bound)
        implied = (submission.latency_ms or 0) * (submission.avg_speedup or 0)
        if kernel_references.baseline and math.isclose(implied, kernel_references.baseline, rel_tol=0.01):
            references += board.references(ReferenceKind.BASELINE, BASELINE, kernel_references.baseline)
        return references

    def _retraction(self, submission: Submission, finished: datetime, run: Run) -> Withdrawal:
        at, _ = observed_at(submission.disqualified_at or finished, self._reading.options)
        reason = (
            storable(submission.disqualification_reason or "").strip() or "Disqualified by SOL-ExecBench."
        )
        return Withdrawal(
            run.manifest.digest, "retracted", parse_instant(at), clipped(reason, LONG_TEXT), run.place
        )


def _status_of(submission: Submission) -> RunStatus:
    """The site doesn't say how a submission failed."""
    if submission.status != "COMPLETED" or submission.is_correct is None:
        return RunStatus.INCOMPLETE_EVIDENCE
    return RunStatus.PASSED if submission.is_correct else RunStatus.INCORRECT_NUMERICAL


def _read(document: Document, reading: Reading) -> Iterator[Item]:
    return each_reply(document, _Submissions(reading).page)


READER = Reader(
    "SOL-ExecBench submissions",
    lambda document, first: "submissions" in data_of(first),
    _read,
    Stage.RESULTS,
    needs_suites=True,
    options=COMMON_OPTIONS | {"timezone"},
)
