"""Nsight Compute's CSV: the details page or the raw page. A kernel's name is its implementation."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from typing import Any

from ....catalog.errors import Invalid
from ....catalog.units import NANOSECONDS_IN
from ...documents import Document
from ...items import Item, Notice, Place, Remark
from ...mapping.checking import checked
from ...reading import Reader, Reading
from ...tables.conventions import NO_VALUE
from ...tables.layout import column_key
from ...tools.logs import LoggedRow, Signature
from ...tools.results import Result, Tool, cell_of, measure
from ...tools.table import items_of

_SIGNATURE = Signature(
    ("id", "process_id", "process_name"),
    log_marks=("==PROF==",),
    # The raw page has a row of units, with no id.
    is_a_row=lambda cells: len(cells) > 1 and (cells[0].isdecimal() or not cells[0]),
)
_TOOL = Tool(
    "Nsight Compute",
    {"duration": measure("mean", "ns")},
    implementation=("kernel_name",),
    launch=("grid_size", "block_size"),
)
_DURATIONS = ("gpu_time_duration_sum", "duration", "gpu_time_duration", "gpu_time_duration_avg")
_METRICS = {*_DURATIONS, "device_attribute_display_name", "launch_grid_size", "launch_block_size"}
_SIZES = ("grid_size", "block_size")
_KEPT = {*_METRICS, *_SIZES, "kernel_name", "kernel_time", "process_name", "host_name", "cc"}
# It writes at most two decimals, so a mark before three digits is one of thousands, in any locale.
_NUMBER = re.compile(r"(\d+|\d{1,3}(?:([.,' ])\d{3})(?:\2\d{3})*)(?:[.,](\d{1,2}|\d{4,}))?")

# By the key of a column or metric: a value, and its unit.
_Launch = dict[str, tuple[str, str]]


def _number(cell: str) -> float | None:
    if cell.lower() in NO_VALUE:
        return None
    if cell.startswith(("0.", "0,")) and cell[2:].isdecimal():
        return float(f"0.{cell[2:]}")
    if not (match := _NUMBER.fullmatch(cell.removeprefix("-"))):
        raise Invalid(f"{cell!r:.60} is not a number.")
    return float(f"{'-' * cell.startswith('-')}{re.sub('[^0-9]', '', match[1])}.{match[3] or 0}")


def _size(cell: str) -> str:
    """(128, 1, 1) is 128, as the older files write it."""
    if cell.startswith("("):
        return re.sub("(x1)+$", "", "x".join(re.findall(r"\d+", cell)))
    return f"{size:.0f}" if (size := _number(cell)) else ""


def _results(launch: _Launch, place: Place) -> list[Result]:
    cells = {key: cell for key, (cell, _) in launch.items()}
    if (name := next((name for name in _DURATIONS if name in launch), None)) is None:
        raise Invalid("this launch has no duration. Profile it with the metric gpu__time_duration.sum.")
    written, unit = launch[name]
    if (scale := NANOSECONDS_IN.get(re.sub("second$", "s", column_key(unit)))) is None:
        raise Invalid(f"the unit of the duration, {unit!r:.40}, should be ns, us, ms or s.")
    duration = _number(written)
    roles = {"timer": "profiled_launch", "gpu": cells.get("device_attribute_display_name", "")}
    if date := cells.get("kernel_time", ""):
        with suppress(ValueError):
            date = datetime.strptime(date, "%Y-%b-%d %H:%M:%S").isoformat()  # noqa: DTZ007
        roles["date"] = date
    columns = {"kernel_name": cell_of(cells.get("kernel_name"))}
    columns |= {size: _size(cells.get(size) or cells.get(f"launch_{size}", "")) for size in _SIZES}
    columns |= {key: cell_of(cell) for key, cell in cells.items() if key not in _KEPT}
    labels = {key: cell_of(cells.get(key)) for key in ("process_name", "host_name")}
    labels["cc"] = cell_of(cells.get("cc", "").replace(",", ".").removesuffix(".0"))
    return [Result(place, roles, columns, labels, {"duration": duration and duration * scale})]


def _is_kept(key: str) -> bool:
    """An NVTX range may name the work."""
    return key in _KEPT or "push_per_pop_range" in key or "start_per_stop_range" in key


def _launch(rows: list[LoggedRow], units: dict[str, str]) -> _Launch:
    launch: _Launch = {}
    for row in rows:
        cells = row.by_column(whole=False)
        needed = next((name for name in ("metric_value", *_DURATIONS) if name in row.header), "id")
        if needed not in cells:
            raise Invalid(f"line {row.place.line} ends before its column {needed}.")
        launch = {key: (cell, units.get(key, "")) for key, cell in cells.items() if _is_kept(key)} | launch
        if (metric := column_key(cells.get("metric_name", ""))) in _METRICS or metric in _SIZES:
            launch.setdefault(metric, (cells["metric_value"], cells.get("metric_unit", "")))
    return launch


def _flattened(document: Document) -> list[Result | Remark]:
    found, units = list[Result | Remark](), dict[str, str]()
    for _, same in groupby(
        _SIGNATURE.rows(document), lambda row: isinstance(row, LoggedRow) and (row.table, *row.cells[:2])
    ):
        listed = list(same)
        found += (row for row in listed if not isinstance(row, LoggedRow))
        rows = [row for row in listed if isinstance(row, LoggedRow)]
        if rows and not rows[0].cells[0]:
            units = dict(zip(rows[0].header, rows[0].cells, strict=False))
        elif rows:
            place = rows[0].place
            found += checked(
                place, lambda *given: _results(_launch(*given[:2]), given[2]), rows, units, place
            )
    if any(line.startswith("==ERROR==") for line in document.lines()):
        found.append(Notice(f"{document.name}: the profiler reported an error, so launches may be missing."))
    unnamed = {each.labels["cc"] for each in found if isinstance(each, Result) and not each.roles["gpu"]}
    if len(unnamed) > 1:
        # One --set gpu would make one GPU of several.
        return [
            replace(each, columns=each.columns | {"cc": each.labels["cc"]})
            if isinstance(each, Result)
            else each
            for each in found
        ]
    return found


def _recognises(document: Document, first: Any) -> bool:
    return _SIGNATURE.is_in(document)


def _read(document: Document, reading: Reading) -> Iterator[Item]:
    return items_of(document, _TOOL, _flattened(document), reading.options)


READER = Reader("Nsight Compute's CSV", _recognises, _read)
