"""The lasting changes of level in a series of sort values."""

from collections.abc import Sequence
from math import log
from statistics import median
from typing import NamedTuple

RECENT_POINTS = 60
GLANCE_POINTS = 12
FEWEST_POINTS = 8


class Step(NamedTuple):
    index: int  # type: ignore[assignment]
    before: float
    after: float


def find_steps(values: Sequence[float]) -> list[Step]:
    logs = [log(abs(value)) for value in values]
    steps = []
    for i in range(4, len(values) - 3):
        before, after = logs[i - 4 : i], logs[i : i + 4]
        if max(min(after) - max(before), min(before) - max(after)) > 0.05:
            steps.append(Step(i, median(values[i - 4 : i]), median(values[i : i + 4])))
    return steps


def may_end_in_step(values: Sequence[float]) -> bool:
    return bool(find_steps(values))
