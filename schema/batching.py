"""Gathering the keys that resolvers ask for, so that each kind of question costs one statement."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Loader(Generic[K, V]):
    """A key that is already known costs no suspension, and a whole batch shares one task."""

    __slots__ = ("_batches", "_fetch", "_gathering", "_keys", "known")

    def __init__(self, fetch: Callable[[list[K]], Awaitable[Mapping[K, V]]]) -> None:
        self.known: dict[K, V | None] = {}
        self._fetch = fetch
        self._keys: list[K] = []
        self._gathering: asyncio.Task[None] | None = None
        self._batches: dict[K, asyncio.Task[None]] = {}

    async def load(self, key: K) -> V | None:
        if key not in self.known:
            await self._batch_with(key)
        return self.known[key]

    async def load_many(self, keys: list[K]) -> list[V | None]:
        for batch in {self._batch_with(key) for key in keys if key not in self.known}:
            await batch
        return [self.known[key] for key in keys]

    def cancel(self) -> None:
        for batch in set(self._batches.values()):
            if not batch.cancel() and not batch.cancelled():
                batch.exception()  # Marks a failure as seen, where nobody was left to await it.

    def _batch_with(self, key: K) -> asyncio.Task[None]:
        if key not in self._batches:
            if self._gathering is None:
                self._gathering = asyncio.create_task(self._dispatch())
            self._keys.append(key)
            self._batches[key] = self._gathering
        return self._batches[key]

    async def _dispatch(self) -> None:
        keys, self._keys, self._gathering = self._keys, [], None
        found = await self._fetch(keys)
        for key in keys:
            self.known[key] = found.get(key)
