"""What lists can be narrowed by, and how the words of a search become such a filter."""

import difflib
import re
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from typing import Any

from .errors import Invalid
from .evidence import EvidenceLevel
from .manifests import RunStatus

MOST_SEARCH_TERMS = 16
_SEARCH_FILTERS = ("gpu", "dtype", "source", "project", "family")
_TERM = re.compile(r'(?:([^\s:="]+)([:=]))?(?:"([^"]*)"?|([^\s"]*))')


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


@dataclass(frozen=True, slots=True)
class GroupFilter(Scope):
    family: str | None = None
    dtype: str | None = None
    min_ranked_runs: int | None = None
    axes: tuple[tuple[str, int], ...] = ()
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


def parse_search(query: str) -> tuple[tuple[str, ...], GroupFilter]:
    """`mamba gpu:b200 m=128` is one word and two filters. Quotes keep a value with spaces together."""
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
            raise Invalid(f"`{term[0]:.80}` is not a filter. {_hint(name)}")
        elif not value or name in named:
            raise Invalid(f"Give `{name}:` once, with its value right after the colon.")
        else:
            named[name] = value
    return tuple(dict.fromkeys(words))[:MOST_SEARCH_TERMS], GroupFilter(**named, axes=tuple(axes))


def _hint(name: str) -> str:
    near = difflib.get_close_matches(name[:80], _SEARCH_FILTERS, n=1, cutoff=0.5)
    filters = ", ".join(f"{known}:" for known in _SEARCH_FILTERS)
    return (
        f"Did you mean `{near[0]}:`? " if near else ""
    ) + f"The filters are {filters} and axes such as m=128."
