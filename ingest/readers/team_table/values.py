"""The measurements in one row of a team's table."""

from typing import NamedTuple

from ....catalog.digests import Json
from ....catalog.errors import Invalid
from ....catalog.manifests.results import Latencies
from ....catalog.measurements import INTERVAL_STATISTICS
from ...mapping.spelling import UNKNOWN, stated
from ...tables.conventions import NO_VALUE
from ...tables.layout import column_key
from ...tables.numbers import Numbers, split_quantity
from .columns import Columns
from .measures import Measure, converted, known_unit, statistic_named


class _Value(NamedTuple):
    amount: float
    unit: str
    written_unit: str


def statistic_of(columns: Columns, said: dict[str, str]) -> str:
    written = statistic_named(said["statistic"]) if said.get("statistic") else None
    if written and columns.value.statistic not in (None, written):
        raise Invalid(
            f"the statistic is {written}, but the column is {columns.value.column}. Keep one of them."
        )
    return written or columns.value.statistic or UNKNOWN


def measured(cells: dict[str, str], said: dict[str, str], columns: Columns, numbers: Numbers) -> Json:
    """A run's `timing` and `measurements`, or nothing where the row has no value."""
    value = _value(columns.value, cells, numbers, said.get("unit", ""))
    if value is None:
        return {}
    naming = Measure.named(column_key(said["metric"])) if said.get("metric") else columns.value
    metric, statistic = naming.metric(value.unit), statistic_of(columns, said)
    interval = _interval(value, cells, columns, numbers)
    timing, listed = None, []
    if (
        metric == "latency"
        and value.unit == "ns"
        and statistic in Latencies.model_fields.keys() - {"confidence95"}
    ):
        timing = {
            "primaryStatistic": statistic,
            "latencyNs": {statistic: value.amount, **stated(confidence95=interval)},
        }
    else:
        amounts = [(statistic, value.amount), *zip(INTERVAL_STATISTICS, interval, strict=False)]
        listed = [_entry(metric, value.unit, name, amount) for name, amount in amounts]
    for measure in sorted(columns.other_measures, key=lambda measure: measure.column):
        if other := _value(measure, cells, numbers):
            listed.append(
                _entry(measure.metric(other.unit), other.unit, measure.statistic or UNKNOWN, other.amount)
            )
    return stated(timing=timing, measurements=listed)


def _entry(metric: str, unit: str, statistic: str, value: float) -> Json:
    return {"metric": metric, "unit": unit, "statistic": statistic, "value": value}


def _interval(value: _Value, cells: dict[str, str], columns: Columns, numbers: Numbers) -> list[float]:
    bounds = [
        _value(measure, cells, numbers, "" if measure.unit else value.written_unit) if measure else None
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


def _value(measure: Measure, cells: dict[str, str], numbers: Numbers, row_unit: str = "") -> _Value | None:
    """A unit beside the number comes first, then the row's, then the header's."""
    if (cell := cells[measure.column]).lower() in NO_VALUE:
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
            raise Invalid(f"{written!r:.60} is not a known unit, such as ms, µs, MiB, TFLOPS or GB/s.")
        if row_unit and not beside and measure.unit not in (None, unit):
            raise Invalid(
                f"the header says {measure.unit}, but the unit is given as {row_unit}. Keep one of them."
            )
        return _Value(*converted(amount, unit), written)
    except Invalid as error:
        raise Invalid(str(error), field=measure.column) from None
