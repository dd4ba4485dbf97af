"""The lasting changes of level in a series of sort values. docs/statistics.md explains the rule.

A step depends only on a fixed number of points around it, so later points never move or remove one.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import log
from statistics import median
from typing import NamedTuple

_BEFORE, _FEWEST_BEFORE, _AFTER = 9, 5, 6
_MOST_OF_THE_WAY = 2 / 3
_NOISE_POINTS = 30
_SMALLEST_STEP = log(1.04)
# A high quantile, so that the jumps of a series with two modes count as its noise.
_NOISE_QUANTILE = 0.85
_NOISE_FACTOR = 2
_FEW_MOVES = 9

# A step is found once it has this many points, its first included.
CONFIRMING_POINTS = _AFTER
FEWEST_POINTS = _FEWEST_BEFORE + _AFTER
GLANCE_POINTS = _BEFORE + _AFTER
RECENT_POINTS = 60


class Step(NamedTuple):
    """`index` is the first point at the new level."""

    index: int  # type: ignore[assignment]
    before: float
    after: float


def find_steps(values: Sequence[float]) -> list[Step]:
    logs = _logs(values)
    steps: list[Step] = []
    for index in range(_FEWEST_BEFORE, len(logs) - _AFTER + 1):
        if steps and index - steps[-1].index < _FEWEST_BEFORE:
            continue
        size = _shift(logs, index)
        if size > _SMALLEST_STEP and size > _NOISE_FACTOR * _noise(logs, index):
            before, after = _sides(values, index)
            steps.append(Step(index, median(before), median(after)))
    return steps


def may_end_in_step(values: Sequence[float]) -> bool:
    """A quick test of the latest GLANCE_POINTS. It is true whenever the last of them confirms a step."""
    logs = _logs(values)
    return any(_shift(logs, index) > _SMALLEST_STEP for index in range(1, len(logs) - _AFTER + 1))


def _logs(values: Sequence[float]) -> list[float]:
    return [log(abs(value)) for value in values]


def _sides(values: Sequence[float], index: int) -> tuple[Sequence[float], Sequence[float]]:
    return values[max(0, index - _BEFORE) : index], values[index : index + _AFTER]


def _shift(logs: Sequence[float], index: int) -> float:
    """How far the level moves, or 0 unless the series crosses over at this very point and stays."""
    before, after = _sides(logs, index)
    old, new = median(before), median(after)
    middle, change = (old + new) / 2, new - old
    if not (before[-1] - middle) * change < 0 < (after[0] - middle) * change:
        return 0
    strays = sum((value - old) / change < _MOST_OF_THE_WAY for value in after)
    return abs(change) if strays <= 1 else 0


def _noise(logs: Sequence[float], index: int) -> float:
    sides = logs[max(0, index - _NOISE_POINTS) : index], logs[index : index + _AFTER]
    moves = sorted(abs(b - a) for side in sides for a, b in pairwise(side))
    # Few points understate the noise.
    return moves[int(_NOISE_QUANTILE * (len(moves) - 1))] * (1 + (_FEW_MOVES / len(moves)) ** 3)
