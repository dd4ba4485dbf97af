"""The measurements in one row of a table."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ...catalog.digests import Json
from ...catalog.errors import Invalid
from ...catalog.manifests import RunStatus
from ...catalog.manifests.results import Latencies
from ...catalog.measurements import INTERVAL_STATISTICS
from ...catalog.units import NANOSECONDS_IN
from ..mapping.spelling import UNKNOWN, stated
from .conventions import NO_VALUE
from .layout import column_key
from .measures import Measure, converted, known_unit, statistic_named
from .numbers import Numbers, split_quantity
from .roles import Columns
from .verdicts import FAILURES

# Nanoseconds. Whole ones would make false ties of shorter times.
_FINE_BELOW = 1000
_MINUS_ONE = re.compile(r"[-−]1([.,]0*)?")


class _Value(NamedTuple):
    amount: float
    unit: str
    written_unit: str


def statistic_of(measure: Measure, said: dict[str, str]) -> str:
    """A `metric` cell such as `p99_latency` names one too."""
    written = statistic_named(said["statistic"]) if said.get("statistic") else None
    in_metric = Measure.named(said["metric"]).statistic if said.get("metric") else None
    if len(named := sorted(set(filter(None, (written, in_metric, measure.statistic))))) > 1:
        raise Invalid(f"the statistic is given as both {' and '.join(named)}. Keep one of them.")
    return named[0] if named else UNKNOWN


def failure_in(cell: str) -> RunStatus | None:
    """Harnesses write -1, or a word such as OOM, where a failed run's value would stand."""
    return RunStatus.INCOMPLETE_EVIDENCE if _MINUS_ONE.fullmatch(cell) else FAILURES.get(column_key(cell))


def measured(
    measure: Measure, cells: dict[str, str], said: dict[str, str], columns: Columns, numbers: Numbers
) -> Json:
    """A run's `timing` and `measurements`, or nothing where the row has no value."""
    naming = Measure.named(said["metric"]) if said.get("metric") else measure
    read = partial(_value, cells, numbers, columns.of_a_tool)
    value = read(measure, said.get("unit") or (naming is not measure and naming.unit) or "")
    if value is None:
        return {}
    metric, statistic = naming.metric(value.unit), statistic_of(measure, said)
    interval = _interval(value, columns, read)
    samples = int(said["samples"]) if said.get("samples") else None
    timing, listed = None, []
    if (
        metric == "latency"
        and value.unit == "ns"
        and statistic in Latencies.model_fields.keys() - {"confidence95"}
        and all(amount == int(amount) for amount in (value.amount, *interval))
    ):
        timing = {
            "primaryStatistic": statistic,
            "latencyNs": {statistic: value.amount, **stated(confidence95=interval)},
            **stated(samples=samples),
        }
    else:
        amounts = [(statistic, value.amount), *zip(INTERVAL_STATISTICS, interval, strict=False)]
        listed = [_entry(metric, value.unit, name, amount) for name, amount in amounts]
        listed[0] |= stated(sampleCount=samples)
    for beside in sorted(columns.other_measures, key=lambda each: each.column):
        if other := read(beside, ""):
            listed.append(
                _entry(beside.metric(other.unit), other.unit, beside.statistic or UNKNOWN, other.amount)
            )
    return stated(timing=timing, measurements=listed)


def _entry(metric: str, unit: str, statistic: str, value: float) -> Json:
    return {"metric": metric, "unit": unit, "statistic": statistic, "value": value}


def _interval(value: _Value, columns: Columns, read: Callable[[Measure, str], _Value | None]) -> list[float]:
    bounds = [
        read(measure, "" if measure.unit else value.written_unit) if measure else None
        for measure in map(columns.bounds.get, ("low", "high"))
    ]
    low, high = bounds
    if low is None and high is None:
        return []
    if not (
        low and high and low.unit == value.unit == high.unit and low.amount <= value.amount <= high.amount
    ):
        raise Invalid("low and high are a 95% confidence interval. Give both, with the value between them.")
    return [low.amount, high.amount]


def _value(
    cells: dict[str, str], numbers: Numbers, keeps_fractions: bool, measure: Measure, row_unit: str
) -> _Value | None:
    """A unit beside the number comes first, then the row's, then the header's."""
    if (cell := cells[measure.column]).lower() in NO_VALUE or failure_in(cell):
        return None
    number, beside = split_quantity(cell)
    try:
        if (amount := numbers.read(number)) is None:
            raise Invalid(
                f"{cell!r:.60} is not a number. Leave it empty, and put a failure in a `status` column."
            )
        if not (written := beside or row_unit or measure.unit):
            raise Invalid(
                f"{cell} has no unit. Put it in the header (latency_ms), in the cell (15.2 µs) or in a "
                "`unit` column, or give it with --set unit=ms."
            )
        if (unit := known_unit(written)) is None:
            raise Invalid(
                f"{written!r:.60} is not a known unit, such as ms, µs, MiB, TFLOPS, GB/s or items/s."
            )
        if row_unit and not beside and measure.unit not in (None, unit):
            raise Invalid(
                f"the header says {measure.unit}, but the unit is given as {row_unit}. Keep one of them."
            )
        if (
            keeps_fractions
            and unit in NANOSECONDS_IN
            and 0 < (fine := amount * NANOSECONDS_IN[unit]) < _FINE_BELOW
        ):
            return _Value(int(fine) if fine == int(fine) else float(fine), "ns", written)
        return _Value(*converted(amount, unit), written)
    except Invalid as error:
        raise Invalid(str(error), field=measure.column) from None
