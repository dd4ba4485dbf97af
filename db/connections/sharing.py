"""One round trip for the same short lookup by several requests, since waking PostgreSQL costs more than it."""

import asyncio
from collections.abc import Awaitable, Callable

from asyncpg import Record

FetchMany = Callable[[str, list[tuple[str]]], Awaitable[list[Record]]]

# A larger trip would leave this process idle while PostgreSQL works through it.
MOST_IN_A_TRIP = 6


class SharedLookups:
    """Requests that ask in one turn of the event loop go together. None joins a trip that has set out."""

    def __init__(self, fetch_many: FetchMany) -> None:
        self._fetch_many = fetch_many
        self._gathering: dict[str, _Trip] = {}

    async def fetch(self, sql: str, key: str) -> list[Record]:
        """For a statement that gives at most one row, whose first column is the key that it takes as $1."""
        trip = self._gathering.get(sql)
        if trip is None or not 0 < len(trip.waiting) < MOST_IN_A_TRIP:
            trip = self._gathering[sql] = _Trip()
            trip.task = asyncio.create_task(self._travel(sql, trip))
        answer: asyncio.Future[list[Record]] = asyncio.Future()
        trip.waiting[answer] = key
        try:
            return await answer
        except asyncio.CancelledError:
            del trip.waiting[answer]
            if not trip.waiting:
                trip.task.cancel()  # Or a server that has hung would keep its connection for ever.
            raise

    async def _travel(self, sql: str, trip: "_Trip") -> None:
        if self._gathering.get(sql) is trip:
            del self._gathering[sql]
        try:
            rows = await self._fetch_many(sql, [(key,) for key in set(trip.waiting.values())])
        except Exception as error:
            for answer in trip.waiting:
                if not answer.done():
                    answer.set_exception(error)
        else:
            found = {row[0]: [row] for row in rows}
            for answer, key in trip.waiting.items():
                if not answer.done():
                    answer.set_result(found.get(key, []))


class _Trip:
    __slots__ = ("task", "waiting")
    task: asyncio.Task[None]

    def __init__(self) -> None:
        self.waiting: dict[asyncio.Future[list[Record]], str] = {}
