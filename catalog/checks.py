"""Whether a new result is slower than its own series, beyond that series' noise.

Values are sort values: signed so that lower is better, and never zero. docs/statistics.md explains the rule.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from math import copysign, exp, log, log1p
from statistics import stdev
from typing import NamedTuple

from . import noise

DEFAULT_THRESHOLD = 0.05
# More than the noise needs, because some points fail.
HISTORY_LENGTH = noise.NOISE_POINTS + 10
_FEWEST_REPEATS = 3
# Keeps `exp` from overflowing on an absurd spread or threshold.
_WIDEST_MARGIN = 100


class CheckVerdict(Enum):
    SAME = "same"
    FASTER = "faster"
    SLOWER = "slower"
    FAILING = "failing"
    NEW = "new"
    INCONCLUSIVE = "inconclusive"


class Point(NamedTuple):
    """One instant of a series. It has no value if it failed."""

    value: float | None
    environment: int
    at: float


@dataclass(frozen=True, slots=True)
class Case:
    """A result, which has no value if it failed, and its mainline series, oldest first.

    `reference_spread` is that of the stored run that gives the level. With a `baseline`, the level is that
    revision's, and the history tells only the noise.
    """

    value: float | None
    environment: int
    history: Sequence[Point]
    spread: float | None = None
    repeats: Sequence[float] = ()
    reference_spread: float | None = None
    baseline: Sequence[Point] | None = None


class Judgement(NamedTuple):
    """Past `limit`, a result is SLOWER. `reason` says why one is INCONCLUSIVE."""

    verdict: CheckVerdict
    expected: float | None = None
    limit: float | None = None
    reason: str | None = None


def judge(cases: Sequence[Case], threshold: float) -> list[Judgement]:
    """Each is judged alone: results that slow down together may share a regression as well as noise."""
    return [_judge(case, threshold) for case in cases]


def _judge(case: Case, threshold: float) -> Judgement:
    if not case.history and not case.baseline:
        return Judgement(CheckVerdict.NEW)
    reference = case.history if case.baseline is None else case.baseline
    here = [point for point in reference if point.environment == case.environment]
    if case.value is None:
        passed = (here or reference or case.history)[-1].value is not None
        return Judgement(CheckVerdict.FAILING if passed else CheckVerdict.SAME)
    if not reference:
        return Judgement(CheckVerdict.INCONCLUSIVE, reason="the baseline has no such result")
    if not here:
        return Judgement(CheckVerdict.INCONCLUSIVE, reason="the environment changed")
    values = [point.value for point in here if point.value is not None]
    if not values:
        return Judgement(CheckVerdict.INCONCLUSIVE, reason="no earlier run passed")
    # The worse of two in the middle, so that the level is a value that was measured.
    latest = sorted(values[-noise.LEVEL_POINTS :])
    expected = latest[len(latest) // 2]
    chance = _noise_of(case)
    if chance is None:
        return Judgement(CheckVerdict.INCONCLUSIVE, expected, reason="too little history, and no spread")
    worse, better = (min(max(distance, log1p(threshold)), _WIDEST_MARGIN) for distance in chance)
    limit = expected * exp(copysign(worse, expected))
    if case.value > limit:
        return Judgement(CheckVerdict.SLOWER, expected, limit)
    faster = case.value < expected * exp(-copysign(better, expected))
    return Judgement(CheckVerdict.FASTER if faster else CheckVerdict.SAME, expected, limit)


def _noise_of(case: Case) -> noise.Noise | None:
    stretches = _by_environment(case.history)
    moves = noise.count_moves(stretches)
    if moves >= noise.ENOUGH_MOVES:
        return noise.noise_of_history(stretches)
    stated = noise.noise_of_spreads(_own_spread(case), case.reference_spread)
    if moves < noise.FEWEST_MOVES:
        return stated
    learned = noise.noise_of_history(stretches)
    return noise.Noise(*map(max, learned, stated)) if stated else learned


def _own_spread(case: Case) -> float | None:
    """A repeat that is twice as far off as the median one, or half, is a spike and not noise."""
    logs = [_log(each) for each in case.repeats if case.value and 0.5 < each / case.value < 2]
    return max(stdev(logs), case.spread or 0) if len(logs) >= _FEWEST_REPEATS else case.spread


def _by_environment(history: Sequence[Point]) -> list[list[float]]:
    passed = [(environment, value) for value, environment, _ in history if value is not None]
    stretches: dict[int, list[float]] = {}
    for environment, value in passed[-noise.NOISE_POINTS :]:
        stretches.setdefault(environment, []).append(_log(value))
    return list(stretches.values())


def _log(value: float) -> float:
    """Higher is worse, for a rate too."""
    return log(value) if value > 0 else -log(-value)
