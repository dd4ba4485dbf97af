"""A kernel over time: which runs are on the mainline, and how repeats count as one."""

import re
from collections.abc import Callable, Sequence
from enum import Enum
from typing import TypeAlias, TypeVar

T = TypeVar("T")

# The names of the branches whose runs count, beside the runs with no branch.
Mainline: TypeAlias = tuple[str, ...]
DEFAULT_MAINLINE: Mainline = ("main", "master")

SHORTEST_COMMIT = 7


class RegressionState(Enum):
    OPEN = "open"
    RECOVERED = "recovered"
    ACCEPTED = "accepted"


class RegressionOrder(Enum):
    NEWEST = "newest"
    LARGEST = "largest"


def median_repeat(repeats: Sequence[T], sort_value: Callable[[T], float | None]) -> T:
    """Which of a revision's runs at one instant stands for all: their median, or the worse of the two in the middle.

    A kernel that fails now and then has failed, so one with no sort value comes before any other.
    """
    failed = [each for each in repeats if sort_value(each) is None]
    return failed[0] if failed else sorted(repeats, key=lambda each: sort_value(each) or 0)[len(repeats) // 2]


def is_commit(revision: str) -> bool:
    """Such a revision may be written shorter or longer than it was published."""
    return bool(re.fullmatch(f"[0-9a-f]{{{SHORTEST_COMMIT},64}}", revision))
