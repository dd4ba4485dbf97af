"""The ranking policy: who is eligible, and how values become ranks."""

import math
from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from itertools import compress, count, repeat
from operator import eq

from .manifests import RunStatus
from .measurements import Measurement
from .units import lower_is_better

POLICY = "ranking-v1"

Interval = tuple[float, float]
# Inside out, so that it overlaps nothing.
NO_INTERVAL: Interval = (math.inf, -math.inf)


class UnrankedReason(Enum):
    NOT_PASSED = "not_passed"
    NO_MEASUREMENT = "no_measurement"
    IMPOSSIBLE_VALUE = "impossible_value"
    UNKNOWN_DIRECTION = "unknown_direction"
    RETRACTED = "retracted"
    SUPERSEDED = "superseded"


def flaws(status: RunStatus, primary: Measurement | None) -> list[UnrankedReason]:
    """What keeps a run unranked for good. Retraction and supersession can come, and go, later."""
    reasons = [] if status is RunStatus.PASSED else [UnrankedReason.NOT_PASSED]
    if primary is None:
        return [*reasons, UnrankedReason.NO_MEASUREMENT]
    if primary.value <= 0:
        reasons.append(UnrankedReason.IMPOSSIBLE_VALUE)
    if lower_is_better(primary.unit) is None:
        reasons.append(UnrankedReason.UNKNOWN_DIRECTION)
    return reasons


def oriented(value: float, unit: str) -> float:
    """The value with its sign set so that lower is better."""
    return value if lower_is_better(unit) else -value


def sort_value(status: RunStatus, primary: Measurement | None) -> float | None:
    """What a run is ranked by, or None where it has a flaw."""
    if primary is None or flaws(status, primary):
        return None
    return oriented(primary.value, primary.unit)


def intervals_tie(source_native: bool) -> bool:
    """Whether overlapping intervals share a rank. A group that holds a source's own results ranks as it does."""
    return not source_native


class Ladder:
    """The dense ranks of a group's sort values, best first.

    A rank depends only on the values above it, so a ladder may stop short of the end of its group.
    `intervals`, the lows and the highs of the values, is given only where overlapping intervals tie.
    """

    __slots__ = ("_tie_starts", "intervals", "values")

    def __init__(self, values: Sequence[float], intervals: Sequence[Sequence[float]] | None = None) -> None:
        self.values = values
        self.intervals = intervals
        self._tie_starts = list(_tie_starts(values, *intervals) if intervals else dict.fromkeys(values))

    def rank(self, value: float) -> int:
        return bisect_right(self._tie_starts, value)

    def ranks(self, values: Iterable[float]) -> list[int]:
        return list(map(bisect_right, repeat(self._tie_starts), values))

    def shared_ranks(self) -> set[int]:
        if len(self._tie_starts) == len(self.values):
            return set()
        ranks = self.ranks(self.values)
        return set(compress(ranks, map(eq, ranks, ranks[1:])))

    def start_of(self, rank: int) -> float:
        """The best value that has this rank, or infinity where the ladder ends sooner."""
        return self._tie_starts[rank - 1] if rank <= len(self._tie_starts) else math.inf

    def is_shared(self, rank: int) -> bool:
        if len(self._tie_starts) == len(self.values):
            return False
        second = bisect_left(self.values, self._tie_starts[rank - 1]) + 1
        return second < len(self.values) and self.rank(self.values[second]) == rank

    def entries(self) -> list[tuple[float, Interval]]:
        if not self.intervals:
            return [(value, NO_INTERVAL) for value in self.values]
        return [(value, (low, high)) for value, low, high in zip(self.values, *self.intervals, strict=True)]


def ladder_of(entries: Iterable[tuple[float, Interval]], *, overlaps_tie: bool) -> Ladder:
    ordered = sorted(entries)
    intervals = list(zip(*(bounds for _, bounds in ordered), strict=True)) if overlaps_tie else None
    return Ladder([value for value, _ in ordered], intervals)


class ChangingLadder:
    """A ladder that runs join and leave, for replaying a group's history."""

    def __init__(self) -> None:
        self._entries: dict[float, Counter[Interval]] = {}
        self._distinct = Ladder([])

    def add(self, value: float, interval: Interval) -> None:
        if value not in self._entries:
            self._entries[value] = Counter()
            insort(self._distinct._tie_starts, value)
        self._entries[value][interval] += 1

    def remove(self, value: float, interval: Interval) -> None:
        self._entries[value] -= Counter([interval])
        if not self._entries[value]:
            del self._entries[value]
            self._distinct._tie_starts.remove(value)

    def rank(self, value: float, *, overlaps_tie: bool) -> int:
        """Only where intervals tie is the whole ladder built again."""
        entries = ((each, interval) for each, intervals in self._entries.items() for interval in intervals)
        return (ladder_of(entries, overlaps_tie=True) if overlaps_tie else self._distinct).rank(value)


def interval_of(primary: Measurement | None) -> Interval:
    if primary is None or primary.low is None or primary.high is None:
        return NO_INTERVAL
    return primary.low, primary.high


def _tie_starts(values: Sequence[float], lows: Sequence[float], highs: Sequence[float]) -> Iterator[float]:
    """A block of equal values joins the current tie only if each of its runs overlaps every run in it.

    That holds just when the highest low of each side is within the lowest high of the other.
    """
    lows, highs = list(lows), list(highs)
    # The first run of a block speaks for all of it. The others get an interval that joins any tie.
    for repeated in reversed(list(compress(count(1), map(eq, values, values[1:])))):
        lows[repeated - 1] = max(lows[repeated - 1], lows[repeated])
        highs[repeated - 1] = min(highs[repeated - 1], highs[repeated])
        lows[repeated], highs[repeated] = -math.inf, math.inf
    tie_low, tie_high = NO_INTERVAL
    for value, low, high in zip(values, lows, highs, strict=True):
        if low <= tie_high and tie_low <= high:
            tie_low = low if low > tie_low else tie_low
            tie_high = high if high < tie_high else tie_high
        else:
            tie_low, tie_high = low, high
            yield value
