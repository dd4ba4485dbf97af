"""Numbers and summaries as people read them."""

from decimal import ROUND_HALF_UP, Context, Decimal

from .digests import Json
from .manifests import RunStatus
from .shapes import is_suite
from .units import BYTES_IN, NANOSECONDS_IN

# The value of the label `correctness` on a run whose file gives it no verdict.
NOT_CHECKED = "not checked"
_WIDE = Context(prec=400, rounding=ROUND_HALF_UP)
_TIME_STEPS = (1000, ("ns", "µs", "ms", "s"))
_BYTE_STEPS = (1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def rounded(value: float | Decimal, places: int) -> Decimal:
    """Halves round up, as the number was written: 1.245 is 1.25, though the nearest double is lower."""
    return _WIDE.quantize(Decimal(str(value)), Decimal(1).scaleb(-places))


def display(value: float, unit: str) -> str:
    if unit in NANOSECONDS_IN:
        return _stepped(Decimal(str(value)) * NANOSECONDS_IN[unit], *_TIME_STEPS)
    if unit in BYTES_IN:
        return _stepped(Decimal(str(value)) * BYTES_IN[unit], *_BYTE_STEPS)
    return f"{_figure(Decimal(str(value))) if abs(value) >= 0.1 else f'{value:.3g}'} {unit}"


def signed(gap: float, unit: str) -> str:
    return ("-" if gap < 0 else "+") + display(abs(gap), unit)


def times(ratio: float) -> str:
    return f"{rounded(ratio, 2) if ratio >= 0.01 else f'{ratio:.2g}'}×"


def plain(value: float) -> str:
    """A number whose unit is not known, such as a source's metric."""
    return f"{value:.6g}"


def _stepped(amount: Decimal, step: int, units: tuple[str, ...]) -> str:
    shown, index = rounded(amount, 0), 0
    while abs(shown) >= step and index + 1 < len(units):
        amount, index = amount / step, index + 1
        shown = _figure(amount)
    return f"{shown} {units[index]}"


def _figure(amount: Decimal) -> Decimal:
    fine = rounded(amount, 2)
    return fine if abs(fine) < 10 else rounded(amount, 1)


def source_summary(metrics: dict[str, float]) -> str | None:
    rest = {name: value for name, value in sorted(metrics.items()) if name != "latency_ms"}
    parts = []
    if "sol_score" in rest:
        parts.append(f"SOL {rounded(rest.pop('sol_score'), 4)}")
    if "avg_speedup" in rest:
        parts.append(f"{rounded(rest.pop('avg_speedup'), 2)}× reference")
    if "fast_1_count" in rest and "fast_1_total" in rest:
        parts.append(f"{rest.pop('fast_1_count'):g}/{rest.pop('fast_1_total'):g} cases faster")
    return " · ".join([*parts, *(f"{name} {plain(value)}" for name, value in rest.items())]) or None


def workload_summary(kind: str, workload: Json) -> str:
    if is_suite(kind):
        count, how = len(workload["cases"]), workload["aggregation"]
        return f"suite of {count} case{'' if count == 1 else 's'} · {how['statistic']} {how['metric']}"
    return " · ".join(f"{axis}={size}" for axis, size in sorted(workload["axes"].items())) or "one case"


def correctness_summary(status: RunStatus, result: Json | None, labels: Json | None = None) -> str:
    if status is not RunStatus.PASSED:
        return f"Did not pass: {status.value.replace('_', ' ')}."
    if result is None and (labels or {}).get("correctness") == NOT_CHECKED:
        return "Its outputs were not checked."
    if result is None:
        return "Marked passed by the source; the correctness policy was not published."
    return f"Passed under {result['comparator']}."
