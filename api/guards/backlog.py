"""The bytes of large responses that their clients have not yet taken."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from ..refusals import overloaded, share_exceeded
from ..settings import MIB

# A response up to this size is not counted, for the socket's own buffers hold as much.
SMALL_RESPONSE_BYTES = 256 * 1024
# From here a client's operations wait to start.
WAIT_FROM_BYTES = 16 * MIB
# From here the large responses of operations that had started already are refused.
REFUSE_FROM_BYTES = 48 * MIB
REFUSE_ALL_FROM_BYTES = 192 * MIB


class Backlog:
    def __init__(self) -> None:
        self._unsent: Counter[str] = Counter()
        self._total = 0
        # Only the clients that are behind have an entry.
        self._caught_up: dict[str, asyncio.Event] = {}

    def is_behind(self, client: str) -> bool:
        return client in self._caught_up

    async def until_caught_up(self, client: str) -> None:
        while caught_up := self._caught_up.get(client):
            await caught_up.wait()

    def check(self, client: str, size: int) -> None:
        """Refuse a response for which there is no room."""
        if size <= SMALL_RESPONSE_BYTES:
            return
        if self._unsent[client] >= REFUSE_FROM_BYTES:
            raise share_exceeded("This client has too many responses still to read. Read those first.")
        if self._total >= REFUSE_ALL_FROM_BYTES:
            raise overloaded()

    @contextmanager
    def holding(self, client: str, size: int) -> Iterator[None]:
        self._count(client, +size)
        try:
            yield
        finally:
            self._count(client, -size)

    def _count(self, client: str, change: int) -> None:
        self._total += change
        self._unsent[client] += change
        if self._unsent[client] >= WAIT_FROM_BYTES:
            self._caught_up.setdefault(client, asyncio.Event())
        elif caught_up := self._caught_up.pop(client, None):
            caught_up.set()
        if not self._unsent[client]:
            del self._unsent[client]
