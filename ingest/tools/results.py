"""Results as a tool wrote them, how repetitions become one, and the columns that they have."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from statistics import mean, stdev

import orjson

from ...catalog.digests import digest_of_bytes, hex_of
from ...catalog.manifests import RunStatus
from ...catalog.manifests.faults import CONTROL_CHARACTER
from ...catalog.samples import margin_of_mean
from ..files.documents import Document, Unreadable
from ..items import Place
from ..mapping.hardware import names_a_model
from ..mapping.spelling import storable
from ..tables.layout import MOST_COLUMNS, Header, Table, cleaned, column_key
from ..tables.measures import Measure
from ..tables.roles import role_names

_LONGEST_CELL = 300
_NOTED_ROLES = ("gpu", "date", "revision", "branch", "driver", "cuda")


@dataclass(frozen=True, slots=True)
class Tool:
    """What a format settles. Columns go by their titles, and the user's options come before all of this.

    The first of `measures` is ranked. `name_column` names the operation and the implementation alike, until an
    option parts them. A column that is no label, and is in none of these, separates groups.
    """

    name: str
    measures: Mapping[str, Measure]
    name_column: str | None = None
    # The columns that go with `name_column` where that names implementations.
    name_parts: Sequence[str] = ()
    asks_for_implementation: bool = False
    implementation: Sequence[str] = ()
    # A column that tells several attempts of one implementation apart, and so ends its name.
    variant: str | None = None
    axes: Sequence[str] = ()
    # Columns that the user must give with --set, where the file lacks them.
    needed: Sequence[str] = ()
    # Columns that tell kernels apart as well as work, so that rivals meet only where these are labels.
    launch: Sequence[str] = ()
    # A part of an implementation's name that says nothing, by its column.
    usual: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Result:
    """`roles` holds what the file states of the roles of a table, such as `gpu`, and always `timer`.

    `values` are by the names of the tool's measures, in their units. `deviation`, `interval` and `count`
    describe the samples behind the first measure. A value of None is a failure, and a missing name is none.
    Results that differ in a role of the reader's own, such as `instance`, are not repetitions.
    """

    place: Place
    roles: dict[str, str]
    columns: dict[str, str]
    labels: dict[str, str] = field(default_factory=dict)
    values: Mapping[str, float | None] = field(default_factory=dict)
    status: RunStatus = RunStatus.PASSED
    is_verified: bool = False
    deviation: float | None = None
    interval: tuple[float, float] | None = None
    count: int | None = None


def measure(statistic: str | None, unit: str, *words: str) -> Measure:
    return Measure("", words, statistic, unit)


def around_mean(
    mean: float | None, deviation: float | None, count: int | None, rounding: float = 0
) -> tuple[float, float] | None:
    """`rounding` is how far the mean may be off because the tool cut its digits."""
    if (
        mean is None
        or deviation is None
        or count is None
        or (margin := margin_of_mean(deviation, count)) is None
    ):
        return None
    return max(mean - margin - rounding, 0), mean + margin + rounding


def cell_of(value: object) -> str:
    """Any JSON value as one line of bounded length. Values that differ stay different."""
    if value is None:
        return ""
    text = (
        value if isinstance(value, str) else repr(value) if isinstance(value, int | float) else _json(value)
    )
    return shortened(cleaned(CONTROL_CHARACTER.sub(" ", storable(text))), _LONGEST_CELL)


def _json(value: object) -> str:
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
    except orjson.JSONEncodeError:  # An integer beyond 64 bits, or a lone surrogate.
        return ascii(value)


def stated_in(notes: Mapping[str, str]) -> dict[str, str]:
    """The roles among what a user added to a tool's output, by the names that they have in a table."""
    roles = (
        (role, text)
        for name, text in notes.items()
        for role in _NOTED_ROLES
        if column_key(name) in role_names(role)
    )
    return {role: text for role, text in roles if role != "gpu" or names_a_model(text)}


def shortened(text: str, longest: int) -> str:
    """A C++ name can run to thousands of characters. A digest keeps two with one beginning apart."""
    if len(text) <= longest:
        return text
    return f"{text[: longest - 9]}…{hex_of(digest_of_bytes(text.casefold().encode()))[:8]}"


def failure_named_by(message: str) -> RunStatus:
    is_memory = re.search("out of memory|bad_alloc|OutOfMemory", message, re.IGNORECASE)
    return RunStatus.RESOURCE_EXCEEDED if is_memory else RunStatus.RUNTIME_ERROR


def with_repetitions_joined(results: Iterable[Result], ranked: str, parting: Collection[str]) -> list[Result]:
    """Results that differ only in their labels, dates and values become one, with the mean of each measure.

    `parting` holds the keys of the labels that have been given another role.
    """
    same: defaultdict[tuple[object, ...], list[Result]] = defaultdict(list)
    for result in results:
        roles = ((role, text) for role, text in result.roles.items() if role not in ("date", "notes"))
        labels = (label for label in result.labels.items() if column_key(label[0]) in parting)
        same[(*roles, None, *result.columns.items(), None, *labels)].append(result)
    return [each[0] if len(each) == 1 else _joined(each, ranked) for each in same.values()]


def _joined(repetitions: list[Result], ranked: str) -> Result:
    for each in repetitions:
        if each.status is not RunStatus.PASSED or (each.values.get(ranked) or 0) <= 0:
            return each
    first = repetitions[0]
    samples = {name: [each.values.get(name) or 0 for each in repetitions] for name in first.values}
    means = {name: mean(values) for name, values in samples.items() if all(values)}
    deviation, count = stdev(samples[ranked]), len(repetitions)
    return replace(
        first,
        values=means,
        is_verified=all(each.is_verified for each in repetitions),
        deviation=deviation,
        interval=around_mean(means[ranked], deviation, count),
        count=count,
    )


@dataclass(frozen=True)
class ToolTable(Table):
    """It has the titles that options can name. Its rows are `results`."""

    tool: Tool
    results: Sequence[Result]
    # The key of each title.
    keys: dict[str, str]
    # The keys of the columns that the reader made labels.
    labels: frozenset[str]

    @staticmethod
    def holding(document: Document, tool: Tool, results: Sequence[Result]) -> "ToolTable":
        columns = dict.fromkeys(title for result in results for title in result.columns)
        labels = dict.fromkeys(title for result in results for title in result.labels if title not in columns)
        if len(columns) + len(labels) > 5 * MOST_COLUMNS:
            raise Unreadable(
                Place(document.name), f"its results may have at most {5 * MOST_COLUMNS:,} kinds of parameter."
            )
        titles: dict[str, str] = {}
        for title in (*columns, *labels):
            base = column_key(title).lstrip("=")[:100] or "unnamed"
            titles[next(key for n in count(1) if (key := base + f"_{n}" * (n > 1)) not in titles)] = title
        keys = {title: key for key, title in titles.items()}
        return ToolTable(
            document,
            Header(0, ",", 0),
            titles,
            {},
            tool,
            results,
            keys,
            frozenset(map(keys.__getitem__, labels)),
        )

    @property
    def place(self) -> Place:
        return Place(self.document.name)

    def cells_of(self, result: Result) -> dict[str, str]:
        cells = dict.fromkeys(self.titles, "")
        cells.update((self.keys[title], cell) for title, cell in (result.labels | result.columns).items())
        return cells
