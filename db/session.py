"""The reads of one request, which all see one state of the catalog."""

import asyncio
from contextlib import AsyncExitStack

from asyncpg import Record

from .connections import Connection, Pool, explained_outages


class SnapshotNeeded(Exception):
    """A session without a snapshot was asked for a second statement. Run the request again with one."""


class Session:
    """One statement is consistent by itself, so a request that needs no more can skip BEGIN and COMMIT."""

    def __init__(self, pool: Pool, *, snapshot: bool = True) -> None:
        self.statements = 0
        self._pool = pool
        self._snapshot = snapshot
        self._connection: Connection | None = None
        self._held = AsyncExitStack()
        self._turn = asyncio.Lock()

    async def fetch(self, sql: str, *args: object) -> list[Record]:
        self.statements += 1
        if self.statements > 1 and not self._snapshot:
            raise SnapshotNeeded
        return await self.fetch_facts(sql, *args)

    async def fetch_facts(self, sql: str, *args: object) -> list[Record]:
        """Read rows that never change, and so agree with every state of the catalog."""
        async with self._turn:
            with explained_outages():
                if not self._snapshot:
                    return await self._pool.fetch(sql, *args)
                if self._connection is None:
                    self._connection = await self._begin()
                return await self._connection.fetch(sql, *args)

    async def close(self) -> None:
        """End the snapshot. A later read starts a new one."""
        async with self._turn:
            self._connection = None
            with explained_outages():
                await self._held.aclose()

    async def _begin(self) -> Connection:
        connection = await self._held.enter_async_context(self._pool.acquire())
        await self._held.enter_async_context(
            connection.transaction(isolation="repeatable_read", readonly=True)
        )
        return connection
