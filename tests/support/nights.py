"""A made-up team's nightly table."""

import csv
import io
from datetime import date, timedelta


def row(kernel, microseconds, night, **cells):
    """With no value, the kernel failed. Night 1 is New Year's Day of 2026."""
    return {
        "operation": "softmax",
        "implementation": kernel,
        "project": kernel,
        "revision": f"night-{night}",
        "branch": "",
        "gpu": "H100",
        "cuda": "12.4",
        "date": f"{date(2026, 1, 1) + timedelta(night - 1)}T03:00:00Z",
        "n": 1024,
        "status": "runtime_error" if microseconds is None else "passed",
        "latency_us": microseconds,
    } | cells


def nights(kernel, values, first=1, **cells):
    return [row(kernel, value, night, **cells) for night, value in enumerate(values, first)]


def table(*rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
