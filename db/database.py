"""The servers that one process talks to."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from time import monotonic

import asyncpg

from ..catalog.errors import KernelrankError, Unavailable
from .connections.catalog_version import StoredSettings, VersionProbe
from .connections.listener import Listener
from .connections.opening import CONNECT_SECONDS
from .connections.pool import Pool
from .connections.replicas import Replicas

_primary_only = ContextVar("primary_only", default=False)

# A failed write gives its space back, so the disk counts as full for this long after one.
DISK_FULL_SECONDS = 10
# This spills some 300 kB to a temporary file. It changes nothing, and writes no log that a full disk would make fatal.
_DISK_PROBE = "SET LOCAL work_mem = '64kB'; SELECT count(*) FROM generate_series(1, 20000)"
_DISK_PROBE_SECONDS = 0.1


class Database:
    def __init__(self, primary: Pool, replicas: Sequence[Pool] = ()) -> None:
        self.primary = primary
        self.version = VersionProbe("primary", primary, patience=CONNECT_SECONDS)
        self._replicas = Replicas(replicas, self.version)
        self._listener = Listener(primary)
        self.probes = [self.version, *(replica.version for replica in self._replicas.members)]
        self._disk_probe: asyncio.Task[None] | None = None
        self._newest = self.version

    @property
    def settings(self) -> StoredSettings:
        return self._newest.settings

    async def read_settings(self) -> StoredSettings:
        """Bring `settings` up to date. With the primary away, they are the newest that any server has shown."""
        if await self.version.read():
            self._newest = self.version
        else:
            await asyncio.gather(*filter(None, (replica.ask() for replica in self._replicas.members)))
            self._newest = max(self.probes, key=lambda probe: probe.latest or ())
        if self._newest.latest is None:
            raise Unavailable("The database is not answering. Try again.")
        return self.settings

    async def disk_is_full(self) -> bool:
        """The primary's. A slow probe goes on, and counts for a later call."""
        if self._disk_probe is None or self._disk_probe.done():
            self._disk_probe = asyncio.create_task(self._probe_disk())
        await asyncio.wait([self._disk_probe], timeout=_DISK_PROBE_SECONDS)
        return monotonic() - self.primary.disk_full_at < DISK_FULL_SECONDS

    async def _probe_disk(self) -> None:
        with suppress(KernelrankError, asyncpg.PostgresError):
            await self.primary.execute(_DISK_PROBE)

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
        if self._disk_probe:
            self._disk_probe.cancel()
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
