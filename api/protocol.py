"""uvicorn's protocols, with limits on a request's head, and a way to see what a WebSocket has yet to send."""

import asyncio

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

MAX_HEAD_BYTES = 128 * 1024
HEAD_SECONDS = 30
# An ASGI extension, whose `wait` returns once the client has taken what it was sent, or has left.
DRAINED = "kernelrank.drained"


class DrainingSocketProtocol(WebSocketsSansIOProtocol):
    """uvicorn buffers a message of any size, and ASGI has no way to ask when it has left."""

    async def run_asgi(self) -> None:
        self.scope["extensions"][DRAINED] = {"wait": self.writable.wait}
        await super().run_asgi()


class BoundedHttpProtocol(HttpToolsProtocol):
    """uvicorn would buffer a request's head at any size, and wait for it for ever."""

    _head_bytes = 0
    _head_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_timer = self.loop.call_later(HEAD_SECONDS, self.transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_head_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        while True:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserError:
                return self.send_400_response("The request is not valid HTTP, or its URL is too long.")
            except httptools.HttpParserUpgrade as upgrade:
                if self._should_upgrade():
                    return self.handle_websocket_upgrade()
                if self.scope["method"] == "CONNECT":
                    return self.send_400_response("This server is not a proxy.")
                data = self._decline_upgrade() + data[upgrade.args[0] :]
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(f"The request's URL and headers are over {MAX_HEAD_BYTES:,} bytes.")
        elif self._head_timer is None and (self.cycle is None or self.cycle.response_complete):
            # Part of the next head, or the rest of a body that was refused.
            self._head_timer = self.loop.call_later(HEAD_SECONDS, self.transport.close)
        return None

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        self._cancel_head_timer()
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            self.cycle.transport = _HeadWithBody(self.cycle)  # type: ignore[assignment]
        else:
            self.scope["method"] = self.parser.get_method().decode()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def _decline_upgrade(self) -> bytes:
        """The head again, for a new parser, without its offer of HTTP/2.

        Java's client and `curl --http2` make that offer, and the parser would drop the request's body.
        """
        lines = [b"%s %s HTTP/1.1" % (self.parser.get_method(), self.url)]
        lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        return b"\r\n".join([*lines, b"", b""])

    def _cancel_head_timer(self) -> None:
        if self._head_timer is not None:
            self._head_timer.cancel()
            self._head_timer = None


class _HeadWithBody:
    """Stands in for the transport until a response's body follows its head.

    Sent apart, they would take two system calls and two packets.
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
