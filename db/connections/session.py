"""The reads of one request, which all see one state of the catalog."""

import asyncio
from contextlib import suppress

from asyncpg import Record

from ...catalog.errors import Unavailable
from .pool import CLOSE_SECONDS, Connection, Pool


class SnapshotNeeded(Exception):
    """A session without a snapshot was asked for a second statement. Run the request again with one."""


class Session:
    """One statement is consistent by itself, so a request that needs no more can skip BEGIN and COMMIT."""

    __slots__ = ("_connection", "_failure", "_pool", "_snapshot", "_turn", "statements")

    def __init__(self, pool: Pool, *, snapshot: bool = True) -> None:
        self.statements = 0
        self._pool = pool
        self._snapshot = snapshot
        self._connection: Connection | None = None
        self._failure: Exception | None = None
        self._turn = asyncio.Lock()

    async def fetch(self, sql: str, *args: object) -> list[Record]:
        self.statements += 1
        if self.statements > 1 and not self._snapshot:
            # Letting the first statement finish is far cheaper than cancelling it.
            async with self._turn:
                raise SnapshotNeeded
        return await self.fetch_facts(sql, *args)

    async def look_up(self, sql: str, key: str) -> list[Record]:
        """`fetch`, for a statement that suits `SharedLookups`."""
        if self._snapshot or self.statements:
            return await self.fetch(sql, key)
        self.statements += 1
        return await self._pool.lookups.fetch(sql, key)

    async def fetch_facts(self, sql: str, *args: object) -> list[Record]:
        """Read rows that never change, and so agree with every state of the catalog."""
        async with self._turn:
            if not self._snapshot:
                return await self._pool.fetch(sql, *args)
            # A failure ends the snapshot, and a second snapshot could show another state.
            if self._failure is not None:
                raise self._failure
            try:
                return await self._fetch_in_snapshot(sql, args)
            except BaseException as error:
                stopped = Unavailable("The read was interrupted. Try again.")
                self._failure = error if isinstance(error, Exception) else stopped
                raise

    async def close(self) -> None:
        """End the snapshot. A later read starts a new one."""
        if self._snapshot:
            try:
                async with self._turn:
                    if self._connection is not None:
                        # Everything has been read, so losing the server now loses nothing.
                        with suppress(Exception):
                            await self._connection.execute("ROLLBACK", timeout=CLOSE_SECONDS)
            except BaseException as error:
                self._give_back(error)
                raise
            self._give_back(None)
            self._failure = None

    async def _fetch_in_snapshot(self, sql: str, args: tuple[object, ...]) -> list[Record]:
        try:
            if self._connection is None:
                self._connection = await self._pool.take()
                await self._connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            return await self._connection.fetch(sql, *args)
        except BaseException as error:
            self._give_back(error)
            raise

    def _give_back(self, error: BaseException | None) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            self._pool.give_back(connection, error)
