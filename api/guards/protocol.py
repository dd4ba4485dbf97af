"""Limits on the head of a request, which arrives before the app sees anything."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 128 * 1024
HEAD_SECONDS = 30


class BoundedHttpProtocol(HttpToolsProtocol):
    """uvicorn would buffer a head of any size, and wait for it for ever."""

    _head_bytes = 0
    _patience: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._patience = self.loop.call_later(HEAD_SECONDS, self.transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self not in self.connections:
            return  # It has become a WebSocket.
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(f"The request's URL and headers are over {MAX_HEAD_BYTES:,} bytes.")
        elif self._patience is None and (self.cycle is None or self.cycle.response_complete):
            # Part of the next head, or the rest of a body that was refused.
            self._patience = self.loop.call_later(HEAD_SECONDS, self.transport.close)

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        self._stop_waiting()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def _stop_waiting(self) -> None:
        if self._patience is not None:
            self._patience.cancel()
            self._patience = None
