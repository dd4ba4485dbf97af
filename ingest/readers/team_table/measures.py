"""Columns that hold measurements: what their names say, and their values in the catalog's units."""

from dataclasses import dataclass
from decimal import Decimal

from ....catalog.errors import Invalid
from ....catalog.units import BYTES_IN, NANOSECONDS_IN, finite, lower_is_better, unit_named
from ...mapping.spelling import nanoseconds, token, whole
from ...tables.layout import column_key

_STATISTICS = {
    **{name: name for name in ("mean", "median", "minimum", "maximum", "geomean", "stddev", "mad")},
    **{f"p{rank:02}": f"p{rank:02}" for rank in (5, 10, 20, 25, 75, 80, 90, 95, 99)},
    **{"avg": "mean", "average": "mean", "p50": "median", "min": "minimum", "max": "maximum"},
    **{"p5": "p05", "std": "stddev", "stdev": "stddev"},
}
_TIME_WORDS = {"latency", "time", "duration", "runtime", "elapsed"}
_EMPTY_WORDS = {"value", "result", "kernel", "gpu", "execution", "in"}
_METRIC_WORDS = {*_TIME_WORDS, "value", "result", "memory", "mem", "throughput", "bandwidth", "energy"}
_COUNTED = {"tokens", "tok", "samples", "images", "requests", *BYTES_IN}
_UNIT_WORDS = {"nanoseconds": "ns", "microseconds": "us", "milliseconds": "ms", "second": "s", "secs": "s"}
_SPREADS = {"stddev", "mad"}


def known_unit(text: str) -> str | None:
    """None for a unit in which nobody can tell better from worse."""
    unit = unit_named(column_key(text).replace("_per_", "/"))
    unit = _UNIT_WORDS.get(unit, unit)
    return unit if lower_is_better(unit) is not None and unit == token(unit) else None


def statistic_named(text: str) -> str:
    return _STATISTICS.get(text.lower()) or token(text)


@dataclass(frozen=True, slots=True)
class Measure:
    """`peak_memory_mb` has the words (peak, memory) and the unit mb. `median_us` has only a statistic."""

    column: str
    words: tuple[str, ...]
    statistic: str | None
    unit: str | None

    @staticmethod
    def named(column: str) -> "Measure":
        words, unit = column.split("_"), None
        # `latency_s` is in seconds, and `tokens_s` is a rate.
        length = 3 if words[-2:-1] == ["per"] else 2 if words[-2:-1] and words[-2] in _COUNTED else 1
        for tail in (length, 1):
            if unit := known_unit("_".join(words[-tail:])):
                words = words[:-tail]
                break
        statistic = next((word for word in words if word in _STATISTICS), None)
        rest = tuple(word for word in words if word != statistic)
        return Measure(column, rest, _STATISTICS.get(statistic or ""), unit)

    @property
    def is_measured(self) -> bool:
        """`size_mb`, `time_steps` and `max_len` are shapes. Taking one for a result would merge groups."""
        if self.words:
            return self.words[-1] in _METRIC_WORDS and bool(self.unit or len(self.words) == 1)
        # A lone `s`, `b` or `j` is an axis.
        return bool(self.statistic) or (len(self.column) > 1 and self.unit not in BYTES_IN)

    @property
    def is_spread(self) -> bool:
        return self.statistic in _SPREADS

    def metric(self, unit: str) -> str:
        """`fwd_time_ms` and `bwd_time_ms` are different metrics; `time_ms` and `latency_us` are one."""
        words = [word for word in self.words if word not in _EMPTY_WORDS]
        if unit == "ns":
            words = [*(word for word in words if word not in _TIME_WORDS), "latency"]
        fallback = "memory" if unit == "bytes" else "energy" if lower_is_better(unit) else "throughput"
        return token("_".join(words) or fallback)


def converted(amount: Decimal, unit: str) -> tuple[float, str]:
    """Times go through milliseconds, so that 16.5 µs and 0.0165 ms round alike."""
    if unit in NANOSECONDS_IN:
        return nanoseconds(float(amount * NANOSECONDS_IN[unit] / NANOSECONDS_IN["ms"])), "ns"
    if unit in BYTES_IN:
        return whole(float(amount * BYTES_IN[unit])), "bytes"
    if (value := finite(float(amount))) is None or value < 0:
        raise Invalid("the measured value is negative or too large.")
    return value, unit
