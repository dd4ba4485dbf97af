"""The message that refuses a table, with the options for each way to read it. Nothing here decides a role."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import PurePath
from typing import NamedTuple

from ..flags import flags
from ..mapping.hardware import hardware
from ..mapping.spelling import UNKNOWN
from .measures import Measure, known_unit
from .survey import Contents

MOST_READINGS = 12
_LIKE_A_LABEL = re.compile(
    r"(^|_)(err|diff|host|hostname|node|job|id|author|user|url|branch|iterations)($|_)"
)
LIKE_THE_WORK = re.compile(r"(^|_)(shape|size|dims?|layout|mode|model|pass|direction|problem|case|mask)($|_)")
_LIKE_A_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?([./])\d\d?\1\d{4}")
_SHOWN_BY_CELLS: dict[str, Callable[[str], object]] = {
    "date": _LIKE_A_DATE.match,
    "gpu": lambda cell: hardware(cell)["vendor"] != UNKNOWN,
    "unit": known_unit,
}

Options = list[tuple[str, str | None]]


class Unread(NamedTuple):
    """Columns go by their titles. `values` could each be ranked by, and `kernels` now names the operation."""

    document: str
    missing: list[str]
    values: list[str]
    undecided: dict[str, tuple[Measure, Contents]]
    kernels: dict[str, Contents]
    has_unit: bool
    # For a table that looks like Triton's: the options for each way to read its columns.
    as_a_report: Sequence[Options] = ()


def refusal(table: Unread) -> str:
    causes = [f"the table has no column for {', '.join(table.missing)}"] if table.missing else []
    if table.as_a_report:
        causes = ["this looks like a table of Triton's perf_report, which doesn't state all that a run needs"]
        if any(("set", "unit=NAME") in reading for reading in table.as_a_report):
            causes.append(
                "only its unit (such as ms, GB/s or TFLOPS) can tell whether lower or higher is better"
            )
    elif len(table.values) > 1:
        causes.append(f"several columns could be ranked: {', '.join(table.values)}")
    elif table.values:
        causes.append("the table has no column of values with a known name")
    readings = list(_readings(table))[:MOST_READINGS]
    lines = "".join(f"\n    {flags(reading)}" for reading in readings)
    how = "These options read it" if len(readings) == 1 else "Each of these lines reads it in another way"
    return f"{', and '.join(causes)}. {how}{'. Fill in each NAME' * ('=NAME' in lines)}:{lines}"


def _readings(table: Unread) -> Iterator[Options]:
    """The likeliest first."""
    free = {title: each for title, each in table.undecided.items() if not each[0].is_speedup}
    stated = {"operation": PurePath(table.document).stem or "NAME", "date": str(datetime.now(UTC).date())}
    if table.as_a_report:
        unstated = [role for role in table.missing if role != "implementation"]
        for reading in table.as_a_report:
            yield [*reading, *(("set", f"{role}={stated.get(role, 'NAME')}") for role in unstated)]
        if "implementation" not in table.missing:
            return
    common: Options = []
    for role in [*table.missing, *["unit"] * (not table.has_unit)]:
        looks_so = _SHOWN_BY_CELLS.get(role, lambda _: False)
        shown = (
            title for title, (_, cells) in free.items() if cells.names and all(map(looks_so, cells.names))
        )
        if title := next((title for title in shown if title not in table.values), None):
            common.append(("column", f"{role}={title}"))
            table = table._replace(has_unit=table.has_unit or role == "unit")
            del free[title]
        elif role not in ("implementation", "unit"):
            common.append(("set", f"{role}={stated.get(role, 'NAME')}"))
    for title, (_, cells) in list(free.items()):
        if cells.failure and title not in table.values:
            common.insert(0, ("column", f"{cells.failure[1]}={title}"))
            del free[title]

    def unit_for(*titles: str) -> Options:
        has_unit = all(free[title][0].unit or free[title][1].has_units for title in titles)
        return [] if has_unit or table.has_unit else [("set", "unit=NAME")]

    def long(*implementation: tuple[str, str], named_by: str = "") -> Iterator[Options]:
        for value in table.values or [""]:
            labels = [
                ("label", title)
                for title, (measure, _) in free.items()
                if title not in (value, named_by)
                and not (measure.is_known and measure.unit)
                and (title in table.values or _LIKE_A_LABEL.search(measure.column))
            ]
            ranked = [("value", value), *unit_for(value)] if value else []
            yield [*implementation, *ranked, *labels, *common]

    if "implementation" not in table.missing:
        yield from long()
        return
    for title, (measure, cells) in free.items():
        if (
            cells.has_text
            and not cells.has_numbers
            and len(cells.names) > 1
            and not (_LIKE_A_LABEL.search(measure.column) or LIKE_THE_WORK.search(measure.column))
        ):
            yield from long(("column", f"implementation={title}"), named_by=title)
    units = {free[title][0].unit for title in table.values}
    if len(table.values) > 1 and len(units) <= 2 and not table.as_a_report:
        sizes = [
            ("axis", title)
            for title, (_, cells) in free.items()
            if cells.has_numbers and title not in table.values
        ]
        yield [("wide", None), *sizes, *unit_for(*table.values), *common]
    for title, cells in table.kernels.items():
        if len(cells.names) > 1:
            yield from long(
                ("column", f"implementation={title}"), ("set", f"operation={stated['operation']}")
            )
    yield from long(("set", "implementation=NAME"))
