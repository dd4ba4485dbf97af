"""A tool's results as rows for the one mapping. A key that starts with = is no column that options can name."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from ...catalog.manifests import RunStatus
from ..files.documents import Document, Unreadable
from ..files.records import records
from ..items import Item, Place, Problem, Remark, Skipped
from ..mapping.checking import checked
from ..options import DecimalMark, ReadOptions
from ..tables.assignment import Assignment
from ..tables.layout import Row, column_key
from ..tables.mapping import mapped
from ..tables.measures import Measure
from ..tables.roles import ORIGIN_ROLES, Columns, role_names
from . import advice
from .results import Result, Tool, ToolTable, around_mean, shortened, with_repetitions_joined

_LONGEST_NAME = 150
_STATED_ROLES = (
    "operation",
    "gpu",
    "date",
    "dtype",
    "project",
    "revision",
    "branch",
    "driver",
    "cuda",
    "notes",
)
# The file says how it was measured, so these can't be set for it. They may be meant for a table beside it.
_NOT_SETTABLE = ("unit", "metric", "statistic")
_IMPLEMENTATION_NAMES = ("implementation", "impl", "provider", "variant")
_CORRECT_NAMES = ("correct", "is_correct", "correctness")
_DTYPE_NAMES = ("dtype", "data_type")


class _ToolAssignment(Assignment):
    """The options come first, and then what the format settles. No role is told from a cell."""

    _table: ToolTable

    def _assign(self) -> None:
        table, columns = self._table, self.columns
        self._by_options()
        if columns.values or columns.bounds or columns.other_measures:
            self._refuse(f"{table.tool.name} states its own measurements, so no column can be given as one.")
        self.is_named_by_user = "implementation" in columns.roles
        self._by_format()
        self._contents = {}
        self._give_defaults()
        self.undecided = [key for key in self._free if key not in table.labels]
        for key in list(self._free):
            role = "label" if key in table.labels else "axis"
            (columns.labels if role == "label" else columns.settings).append(self._take(key, role).column)
        columns.settings.sort()

    def _by_format(self) -> None:
        table, roles, told = self._table, self.columns.roles, set(map(column_key, self._options.settings))
        tool = table.tool

        def give(role: str, keys: Iterable[str | None]) -> None:
            if role not in roles and (free := [key for key in keys if key and key in self._free]):
                roles[role] = [self._take(key, role).column for key in free]

        give("implementation", map(table.keys.get, tool.implementation))
        give("implementation", [key for key in _IMPLEMENTATION_NAMES if key not in table.labels])
        give("dtype", [key for key in _DTYPE_NAMES if key not in table.labels])
        give("correct", [key for key in _CORRECT_NAMES if key in table.labels])
        for role in ORIGIN_ROLES:
            give(role, [key for key in role_names(role) if key in self._free][:1])
        # Another name for the operation must not make rivals of benchmarks that the file keeps apart.
        if "operation" not in told:
            give("operation", [table.keys.get(tool.name_column or "")])
        give("variant", [table.keys.get(tool.variant or "")])
        for key in map(table.keys.get, tool.axes):
            if key in self._free:
                self.columns.settings.append(self._take(key, "axis").column)
        stated = {role for result in table.results for role, text in result.roles.items() if text}
        # Options such as --revision come before what a tool found out about its checkout.
        stated -= {
            role for role in ("project", "revision", "branch") if role in told or getattr(self._options, role)
        }
        for role in _STATED_ROLES:
            if role in stated:
                roles.setdefault(role, [f"={role}"])


def json_items(
    document: Document,
    tool: Tool,
    flatten: Callable[[Any, Place], list[Result | Remark]],
    options: ReadOptions,
) -> Iterator[Item]:
    """Each record is one run of the tool, since files may have been joined."""
    for record in records(document):
        if isinstance(record, Problem):
            yield record
        else:
            place = Place(
                document.name, record.place.line if record.place.line != 1 else None, record.place.path
            )
            yield from items_of(document, tool, checked(place, flatten, record.value, place), options)


def items_of(
    document: Document, tool: Tool, flattened: Iterable[Result | Remark], options: ReadOptions
) -> Iterator[Item]:
    results, has_problems = [], False
    for each in flattened:
        if isinstance(each, Result):
            results.append(each)
        else:
            has_problems |= isinstance(each, Problem)
            yield each
    if not results:
        if not has_problems:
            yield Skipped(f"file of {tool.name} with no timed result, {document.name}")
        return
    measures = {name: replace(each, column=f"={name}") for name, each in tool.measures.items()}
    first = next(iter(measures))
    stated = [name for name in measures if any(name in result.values for result in results)]
    ranked = _asked_measure(document, tool, options) or next(iter(stated), first)
    options = replace(
        options,
        value_column=None,
        wide=False,
        decimal_mark=DecimalMark.POINT,
        columns=tuple(pair for pair in options.columns if pair[0].lower() != "value"),
        settings={
            name: text for name, text in options.settings.items() if column_key(name) not in _NOT_SETTABLE
        },
    )
    parting = set(map(column_key, (*options.axes, *(name for _, name in options.columns))))
    table = ToolTable.holding(document, tool, with_repetitions_joined(results, first, parting))
    assignment = _ToolAssignment(table, options)
    columns = assignment.columns
    names = _names_of(table, columns)
    advice.require_what_is_unstated(table, columns, names, assignment.undecided)
    yield from assignment.remarks()
    if not assignment.is_named_by_user:
        yield from advice.on_rivals(table, columns, assignment.undecided)
    rows = []
    for result in table.results:
        if ranked not in result.values and result.status is RunStatus.PASSED and result.values:
            yield Skipped(f"results of {tool.name} that state no {ranked}")
        else:
            rows.append(_row(table, result, columns, names, ranked))
    yield from mapped(document, rows, _for_the_mapping(columns, measures, ranked), options)


def _asked_measure(document: Document, tool: Tool, options: ReadOptions) -> str | None:
    if (asked := options.ranked_column) is None:
        return None
    if column_key(asked) not in tool.measures:
        raise Unreadable(
            Place(document.name), f"--value names {asked!r}, and {tool.name} has {', '.join(tool.measures)}."
        )
    return column_key(asked)


def _names_of(table: ToolTable, columns: Columns) -> dict[str, list[str]]:
    """The columns that name the operation and the implementation. Where the file has one name, it serves for both."""
    own = [key for key in [table.keys.get(table.tool.name_column or "")] if key]
    implementation = columns.roles.get("implementation") or own
    operation = columns.roles.get("operation") or (implementation if table.tool.implementation else [])
    variant = columns.roles.get("variant", []) if implementation else []
    return {"operation": operation, "implementation": [*implementation, *variant]}


def _row(table: ToolTable, result: Result, columns: Columns, names: dict[str, list[str]], ranked: str) -> Row:
    cells = table.cells_of(result) | {f"={role}": result.roles.get(role, "") for role in _STATED_ROLES}
    cells |= {key: text for key, text in columns.defaults.items() if not cells.get(key)}
    # Not every benchmark of a file has the parameter that names the implementations of the others.
    own_name = result.columns.get(table.tool.name_column or "", "")
    for role, keys in names.items():
        parts = (_part_of_a_name(table, key, cells[key], follows=key != keys[0]) for key in keys)
        cells[f"={role} name"] = shortened(" ".join(filter(None, parts)) or own_name, _LONGEST_NAME)
    # Tools write a time of 0 or -1 for a failure.
    values = {name: value for name, value in result.values.items() if value and value > 0}
    status = (
        result.status
        if ranked in values or result.status is not RunStatus.PASSED
        else RunStatus.INCOMPLETE_EVIDENCE
    )
    if ranked not in values:
        values = {}
    figures = {name: values.get(name) for name in table.tool.measures}
    figures |= dict.fromkeys(("low", "high", "deviation", "samples"))
    figures |= _spread(table.tool, result, ranked) if values else {}
    cells |= {f"={name}": "" if figure is None else repr(figure) for name, figure in figures.items()}
    is_verified = result.is_verified or "correct" in columns.roles
    cells["=status"] = "not_verified" if status is RunStatus.PASSED and not is_verified else status.value
    cells["=timer"], cells["=tool"] = result.roles["timer"], result.roles.get("harness", table.tool.name)
    return Row(result.place, cells)


def _spread(tool: Tool, result: Result, ranked: str) -> dict[str, float | None]:
    """The samples behind the first measure are also those of its other statistics."""
    first, measure = next(iter(tool.measures.values())), tool.measures[ranked]
    if (measure.words, measure.unit) != (first.words, first.unit):
        return {}
    interval = result.interval if measure == first else None
    if measure != first and measure.statistic == "mean":
        interval = around_mean(result.values[ranked], result.deviation, result.count)
    low, high = interval or (None, None)
    return {"low": low, "high": high, "deviation": result.deviation, "samples": result.count or None}


def _part_of_a_name(table: ToolTable, key: str, cell: str, *, follows: bool) -> str:
    """A bare 256 or `true` would say nothing."""
    title = table.titles.get(key)
    if title is None or not cell:
        return cell
    if table.tool.usual.get(title) == cell.casefold():
        return ""
    is_tuning = follows and title in table.tool.usual
    return f"{title}={cell}" if is_tuning or re.fullmatch(r"(?i)[-\d.]+|true|false", cell) else cell


def _for_the_mapping(columns: Columns, measures: dict[str, Measure], ranked: str) -> Columns:
    value = measures[ranked]
    roles = columns.roles | {role: [f"={role} name"] for role in ("operation", "implementation")}
    roles |= {"timer": ["=timer"], "samples": ["=samples"]}
    roles |= {
        role: [key, *columns.roles.get(role, [])]
        for role, key in (("harness", "=tool"), ("status", "=status"))
    }
    return replace(
        columns,
        roles=roles,
        values=[(None, value)],
        bounds={bound: replace(value, column=f"={bound}") for bound in ("low", "high")},
        other_measures=[
            replace(value, column="=deviation", statistic="stddev"),
            *(each for each in measures.values() if each != value),
        ],
        of_a_tool=True,
    )
