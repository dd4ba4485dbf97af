"""The limits on one worker's concurrent requests, writes and subscriptions, and on a request's time."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from time import monotonic

from ...catalog.errors import Unavailable
from ...db.connections.pool import BUSY
from ..monitoring.metrics import Gauge, Metrics
from ..refusals import Reason, Refusal
from ..settings import Settings

SWEEP_SECONDS = 0.1
# A cancelled task may wait again as it cleans up, for instance to roll back on a server that has hung.
CLEAN_UP_SECONDS = 1


def overloaded() -> Refusal:
    return Refusal(Reason.OVERLOADED, "The server has too much to do. Try again shortly.")


class Capacity:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.settings = settings
        self.timed: set[TimedRequest] = set()
        self.running: set[TimedRequest] = set()
        self.metrics = metrics
        self._subscriptions: Counter[str] = Counter()
        self._subscribed = 0
        self._writers = asyncio.Semaphore(max(1, settings.pool_size // 4))

    async def enforce_deadlines(self) -> None:
        """Checks all requests periodically, which is cheaper than a timer for each."""
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            self.metrics.set(Gauge.REQUESTS, len(self.running))
            now = monotonic()
            for request in self.timed:
                if request.deadline <= now:
                    request.interrupt()

    @asynccontextmanager
    async def write_slot(self) -> AsyncIterator[None]:
        """Limits concurrent mutations, which could otherwise fill the pool while they wait for an import."""
        try:
            async with asyncio.timeout(self.settings.statement_timeout):
                await self._writers.acquire()
        except TimeoutError:
            raise Unavailable(BUSY) from None
        try:
            yield
        finally:
            self._writers.release()

    @contextmanager
    def subscription(self, client: str) -> Iterator[None]:
        """Counts an open socket or subscription against the limits, until the block ends."""
        if self._subscriptions[client] >= (most := self.settings.max_subscriptions_per_client):
            message = f"A client may keep {most} sockets and subscriptions open. Close one first."
            raise Refusal(Reason.TOO_MANY_SUBSCRIPTIONS, message)
        if self._subscribed >= self.settings.max_subscriptions:
            raise overloaded()
        self._count_subscriptions(client, +1)
        try:
            yield
        finally:
            self._count_subscriptions(client, -1)

    def _count_subscriptions(self, client: str, change: int) -> None:
        self._subscribed += change
        self._subscriptions[client] += change
        if not self._subscriptions[client]:
            del self._subscriptions[client]
        self.metrics.set(Gauge.SUBSCRIPTIONS, self._subscribed)


class TimedRequest:
    """Holds the current task to the time limit of a request, until the block ends or `finish` is called."""

    __slots__ = ("_capacity", "_interruptions", "_task", "deadline")

    def __init__(self, capacity: Capacity) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._task = task
        self._capacity = capacity
        self._interruptions = 0
        self.deadline = monotonic() + capacity.settings.request_timeout

    def __enter__(self) -> "TimedRequest":
        self._capacity.timed.add(self)
        return self

    def start(self) -> None:
        """Count as a running request. Call this once the body has arrived, so that slow senders don't count."""
        if len(self._capacity.running) >= self._capacity.settings.max_concurrent_requests:
            raise overloaded()
        self._capacity.running.add(self)

    def finish(self) -> None:
        self._capacity.timed.discard(self)
        self._capacity.running.discard(self)

    def interrupt(self) -> None:
        self.deadline = monotonic() + CLEAN_UP_SECONDS
        self._interruptions += 1
        self._task.cancel()

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: object) -> None:
        started = self in self._capacity.running
        self.finish()
        if not self._interruptions:
            return
        for _ in range(self._interruptions):
            self._task.uncancel()
        if kind is asyncio.CancelledError and not self._task.cancelling():
            limit = f"its time limit of {self._capacity.settings.request_timeout:g} s"
            if started:
                raise Refusal(Reason.TIMEOUT, f"The request passed {limit}.")
            raise Refusal(Reason.BODY_TOO_SLOW, f"The request's body did not arrive within {limit}.")
