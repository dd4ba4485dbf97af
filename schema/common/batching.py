"""Gathering the keys that resolvers ask for, so that each kind of question costs one statement."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Mapping
from contextvars import Context
from types import TracebackType
from typing import Any, Generic, Self, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]


class Waiter(asyncio.Future[None]):
    """One resolver's wait for a batch. Cancelling it leaves the batch to the others.

    A task that suspends on a future adds a callback to it, and that is what sends the batch. The compiled
    executor adds none, so its batches go on gathering keys until it asks for them with `Batch.finish`.
    """

    __slots__ = ("batch",)
    batch: "Batch[Any, Any]"

    def add_done_callback(self, fn: Callable[[Self], object], /, *, context: Context | None = None) -> None:
        self.batch.send()
        super().add_done_callback(fn, context=context)


class Batch(Generic[K, V]):
    __slots__ = ("_done", "_failure", "_fetch", "_known", "_spawn", "_task", "_waiters", "gathering", "keys")

    def __init__(
        self, fetch: Callable[[list[K]], Awaitable[Mapping[K, V]]], known: dict[K, V | None], spawn: Spawn
    ) -> None:
        self._spawn = spawn
        self.keys: list[K] = []
        self.gathering = True
        self._fetch = fetch
        self._known = known
        self._done = False
        self._failure: tuple[Exception, TracebackType | None] | None = None
        self._task: asyncio.Task[None] | None = None
        self._waiters: list[Waiter] = []

    def send(self) -> None:
        """Fetch in a task, which starts once the tasks that are ready now have added their keys."""
        if self.gathering and self._task is None:
            self._task = self._spawn(self._run())

    async def finish(self) -> None:
        """Return when the batch has succeeded or failed. If nobody has sent it, fetch it here and now."""
        if self.gathering and self._task is None:
            await self._run()
        elif not self._done:
            await self._waiter()

    async def wait(self) -> None:
        if not self._done:
            await self._waiter()
        if self._failure:
            error, traceback = self._failure
            raise error.with_traceback(traceback)  # Or the traceback would grow with each waiter.

    def cancel(self) -> None:
        self.gathering = False
        if self._task:
            self._task.cancel()
        for waiter in self._waiters:
            waiter.cancel()

    def _waiter(self) -> Waiter:
        waiter = Waiter()
        waiter.batch = self
        self._waiters.append(waiter)
        return waiter

    async def _run(self) -> None:
        self.gathering = False
        try:
            found = await self._fetch(self.keys)
            for key in self.keys:
                self._known[key] = found.get(key)
        except Exception as error:
            self._failure = error, error.__traceback__
        self._done = True
        for waiter in self._waiters:
            if not waiter.cancelled():
                waiter.set_result(None)
        self._waiters.clear()


class Loader(Generic[K, V]):
    """A key that is already known costs no suspension. A key that `fetch` leaves out loads as None."""

    __slots__ = ("_batch_of", "_batches", "_fetch", "_spawn", "known")

    def __init__(
        self, fetch: Callable[[list[K]], Awaitable[Mapping[K, V]]], spawn: Spawn = asyncio.create_task
    ) -> None:
        self._spawn = spawn
        self.known: dict[K, V | None] = {}
        self._fetch = fetch
        self._batches: list[Batch[K, V]] = []
        self._batch_of: dict[K, Batch[K, V]] = {}

    async def load(self, key: K) -> V | None:
        if key not in self.known:
            await self._batch_with(key).wait()
        return self.known[key]

    async def load_many(self, keys: list[K]) -> list[V | None]:
        for batch in dict.fromkeys(self._batch_with(key) for key in keys if key not in self.known):
            await batch.wait()
        return [self.known[key] for key in keys]

    def cancel(self) -> None:
        for batch in self._batches:
            batch.cancel()

    def _batch_with(self, key: K) -> Batch[K, V]:
        if key not in self._batch_of:
            if not (self._batches and self._batches[-1].gathering):
                self._batches.append(Batch(self._fetch, self.known, self._spawn))
            self._batches[-1].keys.append(key)
            self._batch_of[key] = self._batches[-1]
        return self._batch_of[key]
