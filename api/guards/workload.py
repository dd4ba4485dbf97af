"""How much one worker takes on, and for how long."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from time import monotonic

from ...catalog.errors import Unavailable
from ...db.connections.pool import BUSY
from ..monitoring.metrics import Gauge, Tally
from ..refusals import Reason, Refusal
from ..settings import Settings

SWEEP_SECONDS = 0.1
# A cancelled task may wait again as it cleans up, for instance to roll back on a server that has hung.
CLEAN_UP_SECONDS = 1


def overloaded() -> Refusal:
    return Refusal(Reason.OVERLOADED, "The server has too much to do. Try again shortly.")


class Workload:
    def __init__(self, settings: Settings, tally: Tally) -> None:
        self.settings = settings
        self.timed: set[Job] = set()
        self.running: set[Job] = set()
        self._tally = tally
        self._subscriptions: Counter[str] = Counter()
        self._subscribed = 0
        self._writers = asyncio.Semaphore(max(1, settings.pool_size // 4))

    async def enforce_deadlines(self) -> None:
        """One sweep for all costs less than a timer for each request."""
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            self._tally.set(Gauge.REQUESTS, len(self.running))
            now = monotonic()
            for job in self.timed:
                if job.deadline <= now:
                    job.interrupt()

    @asynccontextmanager
    async def turn_to_write(self) -> AsyncIterator[None]:
        """Writers wait for each other in the database. Behind an import they would come to fill the pool."""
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
        """A place for something that stays open: a socket, or a subscription."""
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
        self._tally.set(Gauge.SUBSCRIPTIONS, self._subscribed)


class Job:
    """Holds the current task to the time limit of a request, until the block ends or `finish` is called."""

    __slots__ = ("_interruptions", "_task", "_workload", "deadline")

    def __init__(self, workload: Workload) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._task = task
        self._workload = workload
        self._interruptions = 0
        self.deadline = monotonic() + workload.settings.request_timeout

    def __enter__(self) -> "Job":
        self._workload.timed.add(self)
        return self

    def start(self) -> None:
        """Take a place. That is put off until the request has arrived, so that slow senders hold none."""
        if len(self._workload.running) >= self._workload.settings.max_concurrent_requests:
            raise overloaded()
        self._workload.running.add(self)

    def finish(self) -> None:
        self._workload.timed.discard(self)
        self._workload.running.discard(self)

    def interrupt(self) -> None:
        self.deadline = monotonic() + CLEAN_UP_SECONDS
        self._interruptions += 1
        self._task.cancel()

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: object) -> None:
        started = self in self._workload.running
        self.finish()
        if not self._interruptions:
            return
        for _ in range(self._interruptions):
            self._task.uncancel()
        if kind is asyncio.CancelledError and not self._task.cancelling():
            limit = f"its time limit of {self._workload.settings.request_timeout:g} s"
            if started:
                raise Refusal(Reason.TIMEOUT, f"The request passed {limit}.")
            raise Refusal(Reason.BODY_TOO_SLOW, f"The request's body did not arrive within {limit}.")
