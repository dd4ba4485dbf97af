"""Laying out the record over time. Places are percentages, so text keeps its size on any screen."""

import math
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from ...catalog.digests import Json
from ...catalog.display import display, plain
from ...catalog.instants import parse_instant
from ...catalog.units import BYTES_IN, NANOSECONDS_IN

# With values further apart than this, a linear axis would flatten all but the worst.
LOGARITHMIC_FROM = 12
# A reference further than this from every record would flatten them all, so the axis doesn't stretch to it.
FARTHEST_REFERENCE = 12
MOST_TICKS = 6
_ROUND_FACTORS = (1, 2, 5)


class Tick(NamedTuple):
    place: float
    label: str


class Step(NamedTuple):
    """A record: when it was set, when it fell, and its height."""

    x: float
    until_x: float
    y: float
    record: Json


class ReferenceLine(NamedTuple):
    """One that is off the scale is drawn at the edge."""

    y: float
    reference: Json
    off_scale: bool


class Chart(NamedTuple):
    steps: list[Step]
    reference_lines: list[ReferenceLine]
    value_ticks: list[Tick]
    unit: str | None  # Where the ticks don't carry their own.
    time_ticks: list[Tick]
    logarithmic: bool
    as_of_x: float | None


class _ValueAxis:
    """A linear axis starts at zero. In decimal, because a double's whole range is valid here."""

    def __init__(self, values: Sequence[float]) -> None:
        least, most = Decimal(min(values)), Decimal(max(values))
        self.logarithmic = most > least * LOGARITHMIC_FROM
        self._low = least / Decimal("1.4") if self.logarithmic else Decimal(0)
        self._high = most * Decimal("1.4" if self.logarithmic else "1.1")
        self._top, self._bottom = self._scaled(self._high), self._scaled(self._low)

    def _scaled(self, value: Decimal) -> Decimal:
        return value.log10() if self.logarithmic else value

    def place(self, value: float | Decimal) -> float:
        return round(float(100 * (self._top - self._scaled(Decimal(value))) / (self._top - self._bottom)), 2)

    def ticks(self) -> list[Decimal]:
        if not self.logarithmic:
            least = self._high / MOST_TICKS
            step = next(step for step in _round_values(least, self._high) if step > least)
            return [step * count for count in range(int(self._high / step) + 1)]
        ticks = _round_values(self._low, self._high)
        if len(ticks) > MOST_TICKS:
            ticks = [tick for tick in ticks if tick.as_tuple().digits == (1,)]
        return ticks[:: math.ceil(len(ticks) / MOST_TICKS)]


def _round_values(low: Decimal, high: Decimal) -> list[Decimal]:
    powers = range(low.adjusted(), high.adjusted() + 1)
    candidates = (Decimal(factor).scaleb(power) for power in powers for factor in _ROUND_FACTORS)
    return [value for value in candidates if low <= value <= high]


def record_chart(group: Json, as_of: datetime | None) -> Chart | None:
    """From the first record to the group's newest run. None where there would be only a dot."""
    records = group["recordHistory"]["nodes"]
    references = [reference for reference in group["references"] if reference["measurement"]["value"] > 0]
    if not records or len(records) + len(references) < 2:
        return None
    instants = [parse_instant(record["at"]) for record in records]
    start, end = instants[0], parse_instant(group["lastObservedAt"])

    def x(instant: datetime) -> float:
        return round(100 * ((instant - start) / (end - start)), 2) if end > start else 50

    values = [record["value"] for record in records]
    least, most = min(values) / FARTHEST_REFERENCE, max(values) * FARTHEST_REFERENCE
    marks = [reference["measurement"]["value"] for reference in references]
    axis = _ValueAxis([*values, *(mark for mark in marks if least <= mark <= most)])
    return Chart(
        steps=[
            Step(x(at), x(until), axis.place(record["value"]), record)
            for record, at, until in zip(records, instants, [*instants[1:], end], strict=True)
        ],
        reference_lines=[_reference_line(axis, reference) for reference in references],
        value_ticks=[
            Tick(axis.place(tick), _value_label(float(tick), group["unit"]))
            for tick in axis.ticks()
            if math.isfinite(tick)
        ],
        unit=None if _is_scaled(group["unit"]) else group["unit"],
        time_ticks=[Tick(x(at), _time_label(at, end - start)) for at in _time_ticks(start, end)],
        logarithmic=axis.logarithmic,
        as_of_x=x(as_of) if as_of and start <= as_of < end else None,
    )


def _reference_line(axis: _ValueAxis, reference: Json) -> ReferenceLine:
    y = axis.place(reference["measurement"]["value"])
    return ReferenceLine(min(max(y, 0), 100), reference, off_scale=not 0 <= y <= 100)


def _is_scaled(unit: str) -> bool:
    return unit in NANOSECONDS_IN or unit in BYTES_IN


def _value_label(value: float, unit: str) -> str:
    """Ticks are round, so they need no decimal zeros."""
    return re.sub(r"\.0+ ", " ", display(value, unit)) if value and _is_scaled(unit) else plain(value)


def _time_ticks(start: datetime, end: datetime) -> list[datetime]:
    return sorted({start, start + (end - start) / 2, end})


def _time_label(at: datetime, span: timedelta) -> str:
    return f"{at:%m-%d %H:%M}" if timedelta(0) < span < timedelta(days=3) else at.date().isoformat()
