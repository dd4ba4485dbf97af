"""Hearing of the writes of every process, over one connection."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress

from ..writes import CHANGE_CHANNEL
from .opening import CONNECT_SECONDS
from .pool import Pool

RECONNECT_SECONDS = 0.5
# A connection that only listens would never learn that the network had dropped it.
CHECK_SECONDS = 15


class Listener:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def changes(self) -> AsyncGenerator[None, None]:
        """Any number of changes during one step cause one more step, so a slow reader queues nothing."""
        if self._task is None:
            self._task = asyncio.create_task(self._keep_listening())
        while True:
            changed = self._changed
            yield
            await changed.wait()

    async def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            with suppress(asyncio.CancelledError):
                await self._task

    def _wake_all(self, *_: object) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _keep_listening(self) -> None:
        while True:
            with suppress(Exception):
                await self._listen()
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _listen(self) -> None:
        connection = await self._pool.connect()
        lost = asyncio.Event()
        try:
            connection.add_termination_listener(lambda _: lost.set())
            async with asyncio.timeout(CONNECT_SECONDS):
                await connection.add_listener(CHANGE_CHANNEL, self._wake_all)
            self._wake_all()  # For what was written while nobody listened.
            while not lost.is_set():
                try:
                    async with asyncio.timeout(CHECK_SECONDS):
                        await lost.wait()
                except TimeoutError:
                    await connection.execute("SELECT", timeout=CONNECT_SECONDS)
        finally:
            connection.terminate()
