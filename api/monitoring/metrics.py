"""Prometheus metrics for all the workers of one server.

Each worker counts in its own row of shared memory, which needs no lock, and whichever worker is scraped
adds the rows up. A worker's replacement takes over its row, so no counter ever falls.
"""

import mmap
from bisect import bisect_left
from collections.abc import Iterator
from enum import IntEnum
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)

# A route's part of a row: a count for each status, one for each bucket of time, and the sum of the times.
_STATUSES = 600
_SUM = _STATUSES + len(BOUNDS) + 1
_ROUTE_WIDTH = _SUM + 1


class Gauge(IntEnum):
    REQUESTS = 0
    SUBSCRIPTIONS = 1


class Count(IntEnum):
    CACHE_HITS = 2
    CACHE_MISSES = 3
    LOGGED_ERRORS = 4
    WORKER_STARTS = 5
    WEBHOOK_DELIVERIES = 6
    WEBHOOK_FAILURES = 7


class RouteKind(IntEnum):
    GRAPHQL = 8
    WEBSOCKET = GRAPHQL + _ROUTE_WIDTH
    PAGE = WEBSOCKET + _ROUTE_WIDTH


_ROW = RouteKind.PAGE + _ROUTE_WIDTH

_DESCRIPTIONS = {
    Gauge.REQUESTS: ("kernelrank_requests_in_progress", "Requests being worked on."),
    Gauge.SUBSCRIPTIONS: ("kernelrank_subscriptions", "Open sockets and subscriptions."),
    Count.CACHE_HITS: ("kernelrank_response_cache_hits", "Queries answered from the response cache."),
    Count.CACHE_MISSES: ("kernelrank_response_cache_misses", "Cacheable queries that had to be executed."),
    Count.LOGGED_ERRORS: ("kernelrank_logged_errors", "Unexpected errors, each of which is in the log."),
    Count.WORKER_STARTS: ("kernelrank_worker_starts", "Workers started, replacements included."),
    Count.WEBHOOK_DELIVERIES: ("kernelrank_webhook_deliveries", "Messages that a webhook accepted."),
    Count.WEBHOOK_FAILURES: ("kernelrank_webhook_failures", "Tries to send to a webhook that failed."),
}


class Metrics:
    """Make this before the workers are forked, so that they share its memory."""

    def __init__(self, workers: int = 1) -> None:
        numbers = memoryview(mmap.mmap(-1, workers * _ROW * 8)).cast("d")
        self._rows = [numbers[worker * _ROW : (worker + 1) * _ROW] for worker in range(workers)]
        self._row = self._rows[0]

    def start_worker(self, number: int) -> None:
        """From now on, this process counts in the row of that worker."""
        self._row = self._rows[number]
        self.add(Count.WORKER_STARTS)
        for gauge in Gauge:
            self.set(gauge, 0)

    def add(self, count: Count) -> None:
        self._row[count] += 1

    def set(self, gauge: Gauge, value: int) -> None:
        self._row[gauge] = value

    def request(self, route: RouteKind, status: int, seconds: float | None) -> None:
        row = self._row
        row[route + status] += 1
        if seconds is not None:
            row[route + _STATUSES + bisect_left(BOUNDS, seconds)] += 1
            row[route + _SUM] += seconds

    def collect(self) -> Iterator[Metric]:
        totals = [sum(column) for column in zip(*self._rows, strict=True)]
        for column, (name, description) in _DESCRIPTIONS.items():
            family = GaugeMetricFamily if isinstance(column, Gauge) else CounterMetricFamily
            yield family(name, description, value=totals[column])

        requests = CounterMetricFamily(
            "kernelrank_requests", "Requests answered.", labels=["route", "status"]
        )
        durations = HistogramMetricFamily(
            "kernelrank_request_duration_seconds", "Time taken to answer.", labels=["route"]
        )
        for route in RouteKind:
            label, numbers = route.name.lower(), totals[route : route + _ROUTE_WIDTH]
            for status, count in enumerate(numbers[:_STATUSES]):
                if count:
                    requests.add_metric([label, str(status)], count)
            bounds = [*(str(float(bound)) for bound in BOUNDS), "+Inf"]
            buckets = list(zip(bounds, accumulate(numbers[_STATUSES:_SUM]), strict=True))
            durations.add_metric([label], buckets, numbers[_SUM])
        yield requests
        yield durations
