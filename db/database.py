"""The servers that one process talks to."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

from .connections.catalog_version import VersionProbe
from .connections.listener import Listener
from .connections.opening import CONNECT_SECONDS
from .connections.pool import Pool
from .connections.replicas import Replicas

_primary_only = ContextVar("primary_only", default=False)


class Database:
    def __init__(self, primary: Pool, replicas: Sequence[Pool] = ()) -> None:
        self.primary = primary
        self.version = VersionProbe("primary", primary, patience=CONNECT_SECONDS)
        self._replicas = Replicas(replicas, self.version)
        self._listener = Listener(primary)
        self.probes = [self.version, *(replica.version for replica in self._replicas.members)]

    async def pool_for_reading(self) -> Pool:
        """A server that has every write acknowledged so far."""
        if not self._replicas.members or _primary_only.get():
            return self.primary
        return await self._replicas.caught_up() or self.primary

    @contextmanager
    def without_replicas(self) -> Iterator[None]:
        """Within this, the current task reads from the primary."""
        token = _primary_only.set(True)
        try:
            yield
        finally:
            _primary_only.reset(token)

    def changes(self) -> AsyncGenerator[None, None]:
        """Yield at once, and then whenever the catalog may have changed since the last yield."""
        return self._listener.changes()

    async def close(self) -> None:
        await self._listener.close()
        for probe in self.probes:
            await probe.close()
        for pool in (self.primary, *(replica.pool for replica in self._replicas.members)):
            await pool.close()


@asynccontextmanager
async def open_database(
    url: str, *, pool_size: int = 10, statement_timeout: float = 0
) -> AsyncIterator[Database]:
    database = Database(Pool(url, size=pool_size, statement_timeout=statement_timeout))
    try:
        yield database
    finally:
        await database.close()
