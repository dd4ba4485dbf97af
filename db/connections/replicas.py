"""Streaming replicas, which serve a read only once they have replayed every acknowledged write."""

import asyncio
from collections.abc import Sequence
from time import monotonic

from .catalog_version import Version, VersionProbe
from .pool import Pool

PATIENCE_SECONDS = 1
REST_SECONDS = 2


class Replica:
    def __init__(self, name: str, pool: Pool) -> None:
        self.pool = pool
        self.version = VersionProbe(name, pool, patience=PATIENCE_SECONDS)
        self._rests_until = 0.0

    def ask(self) -> "asyncio.Future[Version | None] | None":
        """Start to read the version. A replica that failed is tried now and then, and nobody waits for it."""
        if self.version.answering:
            return self.version.read()
        if monotonic() >= self._rests_until:
            self._rests_until = monotonic() + REST_SECONDS
            self.version.read()
        return None


class Replicas:
    def __init__(self, pools: Sequence[Pool], primary: VersionProbe) -> None:
        self.members = [Replica(f"replica {number}", pool) for number, pool in enumerate(pools, 1)]
        self._primary = primary
        self._next = 0

    async def caught_up(self) -> Pool | None:
        """Each in turn. With the primary away, one that has all that the primary was last seen to have."""
        self._next = (self._next + 1) % len(self.members)
        in_turn = self.members[self._next :] + self.members[: self._next]
        asked = [(replica, answer) for replica in in_turn if (answer := replica.ask())]
        if not asked:
            return None
        wanted = await self._primary.read() or self._primary.latest
        for replica, answer in asked:
            version = await answer
            if version is None:
                replica.pool.disconnect()
            elif wanted is None or version >= wanted:
                return replica.pool
        return None
