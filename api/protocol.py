"""uvicorn's HTTP protocol, with limits on a request's head and one write for each response."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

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
        if self.cycle is not None and self.cycle.scope is self.scope:
            self.cycle.transport = _HeadWithBody(self.cycle)  # type: ignore[assignment]

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def _stop_waiting(self) -> None:
        if self._patience is not None:
            self._patience.cancel()
            self._patience = None


class _HeadWithBody:
    """Stands in for the transport until a response's body follows its head.

    Sent apart they take two system calls and two packets, which is a fifth of the cost of a cached answer.
    """

    __slots__ = ("_cycle", "_head", "_transport")

    def __init__(self, cycle: RequestResponseCycle) -> None:
        self._cycle = cycle
        self._transport = cycle.transport
        self._head = b""

    def write(self, data: bytes) -> None:
        cycle = self._cycle
        if not self._head and cycle.expected_content_length and cycle.scope["method"] != "HEAD":
            self._head = data
        else:
            cycle.transport = self._transport
            self._transport.write(self._head + data)

    def is_closing(self) -> bool:
        return self._transport.is_closing()

    def close(self) -> None:
        self._transport.close()
