"""What lists can be narrowed by."""

import difflib
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from typing import Any

from .errors import Invalid
from .evidence import EvidenceLevel
from .manifests import RunStatus

MOST_AXES = 16
MOST_SEARCH_TERMS = 16
_SEARCH_FILTERS = ("gpu", "dtype", "source", "project", "family")
_TERM = re.compile(r'(?:([^\s:="]+)([:=]))?(?:"([^"]*)"?|([^\s"]*))')


@dataclass(frozen=True, slots=True)
class AxisRange:
    """Both ends are included. With neither, the axis need only exist."""

    name: str
    min: float | None = None
    max: float | None = None

    def __post_init__(self) -> None:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise Invalid(f"The range of `{self.name:.80}` starts above its end. Put the smaller size first.")

    @property
    def size(self) -> int | None:
        """The one size that it allows, if so."""
        return int(self.min) if self.min is not None and self.min == self.max == int(self.min) else None

    def __str__(self) -> str:
        if self.size is not None:
            return f"{self.name} = {self.size}"
        ends = (("at least", self.min), ("at most", self.max))
        return f"{self.name} " + " and ".join(f"{side} {end}" for side, end in ends if end is not None)


@dataclass(frozen=True, slots=True)
class Scope:
    """References, as typed. One that matches nothing leaves nothing."""

    source: str | None = None
    operation: str | None = None
    project: str | None = None
    gpu: str | None = None
    protocol: str | None = None
    environment: str | None = None


@dataclass(frozen=True, slots=True)
class RunFilter(Scope):
    status: tuple[RunStatus, ...] | None = None
    evidence_at_least: EvidenceLevel | None = None
    observed_after: datetime | None = None
    observed_before: datetime | None = None
    implementation: str | None = None
    revision: str | None = None
    branch: str | None = None
    group: str | None = None
    upload: str | None = None
    family: str | None = None
    dtype: str | None = None
    license: str | None = None
    source_available: bool | None = None


@dataclass(frozen=True, slots=True)
class GroupFilter(Scope):
    family: str | None = None
    dtype: str | None = None
    min_ranked_runs: int | None = None
    axes: tuple[AxisRange, ...] = ()
    metric: str | None = None


class RunOrder(Enum):
    NEWEST = "newest"
    OLDEST = "oldest"


class GroupOrder(Enum):
    MOST_RUNS = "most_runs"
    RECENTLY_ACTIVE = "recently_active"
    TITLE = "title"


class Dimension(Enum):
    SOURCE = "source"
    GPU = "gpu"
    FAMILY = "family"
    PROJECT = "project"
    STATUS = "status"
    WEEK = "week"
    MONTH = "month"
    OPERATION = "operation"


def parse_search(query: str) -> tuple[tuple[str, ...], GroupFilter]:
    """Deprecated: search uses `catalog.search`. This reads the syntax of 0.1.0, and gives axes as (name, size)."""
    terms = [term for term in _TERM.finditer(query[:1001]) if term[0]]
    if len(query) > 1000 or len(terms) > MOST_SEARCH_TERMS:
        raise Invalid(f"A search takes at most 1,000 characters and {MOST_SEARCH_TERMS} terms.")
    words, axes = [], []
    named: dict[str, Any] = {}
    for term in terms:
        name, sign, value = (term[1] or "").lower(), term[2], term[3] or term[4] or ""
        if not sign:
            words += re.findall(r"[^\W_]+", value.lower())
        elif sign == "=" and re.fullmatch(r"-?[0-9]{1,15}", value):
            axes.append((name, int(value)))
        elif name not in _SEARCH_FILTERS:
            raise not_a_filter(term[0], name, _SEARCH_FILTERS, "m=128")
        elif not value or name in named:
            raise given_badly(name)
        else:
            named[name] = value
    named["axes"] = tuple(axes)
    return tuple(dict.fromkeys(words))[:MOST_SEARCH_TERMS], GroupFilter(**named)


def not_a_filter(typed: str, name: str, filters: Collection[str], axis_examples: str) -> Invalid:
    near = difflib.get_close_matches(name[:80], filters, n=1, cutoff=0.5)
    guess = f"Did you mean `{near[0]}:`? " if near else ""
    listed = ", ".join(f"{known}:" for known in filters)
    return Invalid(
        f"`{typed:.80}` is not a filter. {guess}The filters are {listed} and axes such as {axis_examples}."
    )


def given_badly(name: str) -> Invalid:
    return Invalid(f"Give `{name}:` once, with its value right after the colon.")
