"""Whether a new result is slower than its own series, beyond that series' noise.

Values are sort values: signed so that lower is better, and never zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from math import copysign, exp, log
from statistics import median
from typing import NamedTuple

from .measurements import Measurement

DEFAULT_THRESHOLD = 0.05
HISTORY_LENGTH = 100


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
    value: float | None
    environment: int
    history: Sequence[Point]
    spread: float | None = None
    repeats: Sequence[float] = ()
    reference_spread: float | None = None
    baseline: Sequence[Point] | None = None


class Judgement(NamedTuple):
    verdict: CheckVerdict
    expected: float | None = None
    limit: float | None = None
    reason: str | None = None


def judge(cases: Sequence[Case], threshold: float) -> list[Judgement]:
    return [_judge(case, threshold) for case in cases]


def _judge(case: Case, threshold: float) -> Judgement:
    reference = case.history if case.baseline is None else case.baseline
    if not reference:
        return Judgement(CheckVerdict.NEW)
    here = [point for point in reference if point.environment == case.environment]
    if case.value is None:
        passed = (here or reference)[-1].value is not None
        return Judgement(CheckVerdict.FAILING if passed else CheckVerdict.SAME)
    levels = [log(abs(point.value)) for point in here if point.value]
    if not levels:
        return Judgement(CheckVerdict.INCONCLUSIVE, reason="the environment changed")
    expected = copysign(exp(median(levels[-5:])), case.value)
    logs = [log(abs(p.value)) for p in case.history if p.value and p.environment == case.environment]
    residuals = sorted(abs(logs[i] - median(logs[max(0, i - 5) : i])) for i in range(1, len(logs))[-60:])
    if len(residuals) >= 4:
        noise = 3 * residuals[int(0.9 * len(residuals))]
    elif case.spread is not None:
        noise = 5 * case.spread
    else:
        return Judgement(CheckVerdict.INCONCLUSIVE, expected, reason="too little history")
    margin = copysign(max(noise, log(1 + threshold)), expected)
    limit = expected * exp(margin)
    if case.value > limit:
        return Judgement(CheckVerdict.SLOWER, expected, limit)
    faster = case.value < expected * exp(-margin)
    return Judgement(CheckVerdict.FASTER if faster else CheckVerdict.SAME, expected, limit)


def spread_of(measurements: Sequence[Measurement]) -> float | None:
    if not measurements:
        return None
    first = measurements[0]
    if first.low is None or first.high is None or not first.value:
        return None
    return (first.high - first.low) / 3.92 / abs(first.value)
