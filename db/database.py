"""The servers that one process talks to."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from .connections import Pool, open_pool


class Database:
    def __init__(self, primary: Pool) -> None:
        self.primary = primary

    async def pool_for_reading(self) -> Pool:
        """A server that has every write acknowledged so far."""
        return self.primary

    async def changes(self) -> AsyncIterator[None]:
        """Yield at once, and then whenever the catalog may have changed since the last yield."""
        raise NotImplementedError
        yield


@asynccontextmanager
async def open_database(url: str, *, pool_size: int = 10, statement_timeout: float = 0) -> AsyncIterator[Database]:
    pool = await open_pool(url, size=pool_size, statement_timeout=statement_timeout)
    try:
        yield Database(pool)
    finally:
        await pool.close()
