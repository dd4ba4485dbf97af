"""Measured values."""

from ...catalog import measurements
from ...catalog.display import display
from ...catalog.units import in_nanoseconds
from ..describing import attribute, object_type


@object_type
class Measurement:
    """One measured value. Values are floats, since real latencies pass 2^31 nanoseconds."""

    metric: str = attribute("What was measured, such as `latency`.")
    statistic: str = attribute("How samples became one value, such as `mean` or `median`.")
    unit: str = attribute("The unit of `value`, `low` and `high`, such as `ns`.")
    value: float = attribute("The value, exactly as published.")
    nanoseconds: float | None = attribute("The value in nanoseconds, where it is a time.")
    display: str = attribute("The value for people, such as `16.5 µs`.")
    sample_count: int | None = attribute("How many samples were taken.")
    low: float | None = attribute("The lower end of the 95% confidence interval.")
    high: float | None = attribute("The upper end of the 95% confidence interval.")

    @staticmethod
    def of(measured: measurements.Measurement) -> "Measurement":
        return Measurement(
            metric=measured.metric,
            statistic=measured.statistic,
            unit=measured.unit,
            value=measured.value,
            nanoseconds=in_nanoseconds(measured.value, measured.unit),
            display=display(measured.value, measured.unit),
            sample_count=measured.sample_count,
            low=measured.low,
            high=measured.high,
        )


@object_type
class SourceMetric:
    """A number that the source publishes beside the measurement, such as `sol_score`."""

    name: str = attribute("Its name at the source.")
    value: float = attribute("Its value.")
