"""`/leaderboard/kernel/{id}/{gpu}`: each user's best submission, and the site's bound and baseline."""

from collections.abc import Iterator
from typing import Any

from ....catalog.errors import Invalid
from ....catalog.manifests import RunStatus
from ....catalog.references import ReferenceKind
from ...files.documents import Document
from ...items import Item, Place, Skipped
from ...mapping.checking import checked
from ...mapping.observations import observed_at
from ...mapping.spelling import UNKNOWN
from ...reading import COMMON_OPTIONS, Reader, Reading, Stage
from .kernels import known_suite
from .manifests import BASELINE, BOUND, Board
from .replies import Leaderboard, Ranking, data_of, each_reply

_KINDS = {BOUND.lower(): ReferenceKind.PHYSICAL_BOUND, BASELINE.lower(): ReferenceKind.BASELINE}


def _leaderboard(data: Any, place: Place, reading: Reading) -> list[Item]:
    reply, items = Leaderboard.read(data, "A leaderboard")
    suite = known_suite(reading, reply.kernel_name, reply.kernel_id)
    board = Board.of(reply.kernel_name, suite, reply.gpu_type, reply.evaluation_stack_version or UNKNOWN)
    for entry in filter(None, (reply.sol_entry, *(reply.reference_entries or ()))):
        items += _references(entry, board, reading)
    for index, record in enumerate(reply.rankings):
        inside = place.inside(f"rankings[{index}]")
        items += checked(inside, _row, record, inside, board, reading)
    return items


def _row(record: Any, place: Place, board: Board, reading: Reading) -> list[Item]:
    row, items = Ranking.read(record, "A leaderboard row")
    if row.is_reference:
        return items + (_references(row, board, reading) or [Skipped("reference rows with no real value")])
    if row.submission_id is None or row.submitted_at is None:
        raise Invalid("a row needs submission_id and submitted_at, unless it has is_reference.")
    instant, assumed = observed_at(row.submitted_at, reading.options)
    outcome = {"status": RunStatus.PASSED.value, "observedAt": instant}
    named, run = board.result(row.submission_id, row, outcome, place)
    return [*items, *assumed, *named, run]


def _references(entry: Ranking, board: Board, reading: Reading) -> list[Item]:
    kind = _KINDS.get(entry.username.lower(), ReferenceKind.REFERENCE_IMPLEMENTATION)
    described = reading.yardsticks.get(board.benchmark)
    if kind is ReferenceKind.PHYSICAL_BOUND and described and described.bound_is_dummy:
        return []
    return board.references(kind, entry.username, entry.latency_ms)


def _read(document: Document, reading: Reading) -> Iterator[Item]:
    return each_reply(document, lambda data, place: _leaderboard(data, place, reading))


READER = Reader(
    "a SOL-ExecBench leaderboard",
    lambda document, first: "rankings" in data_of(first),
    _read,
    Stage.SUMMARIES,
    needs_suites=True,
    options=COMMON_OPTIONS | {"timezone"},
)
