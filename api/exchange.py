"""One HTTP request and its response. It is cheaper to make than Starlette's `Request` and `Response`."""

from collections.abc import Sequence
from dataclasses import dataclass

from starlette.types import Message, Receive, Scope, Send

from .guards.callers import Caller, address_of
from .guards.capacity import TimedRequest
from .monitoring.logs import begin_request

Headers = Sequence[tuple[bytes, bytes]]


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: Headers
    body: bytes = b""
    etag: bytes | None = None


class Exchange:
    def __init__(self, scope: Scope, receive: Receive, send: Send, timed: TimedRequest) -> None:
        self.scope = scope
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.id = begin_request(self.headers.get(b"x-request-id"))
        self.caller = Caller(address_of(scope))
        self.timed = timed
        self.body = b""
        self.status = 0
        self.log_fields: dict[str, object] = {}  # For the request's line in the log.
        self._receive = receive
        self._send = send
        self._unread = True

    async def receive(self) -> Message:
        """The guard has read the body already, so the first call repeats it."""
        if self._unread:
            self._unread = False
            return {"type": "http.request", "body": self.body}
        return await self._receive()

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            # The request stops counting as running here, so that slow readers cause no overload.
            self.timed.finish()
            self.status = message["status"]
            message["headers"] = [*message.get("headers", ()), (b"x-request-id", self.id.encode())]
        await self._send(message)

    async def reply(self, reply: Reply) -> None:
        await self.send({"type": "http.response.start", "status": reply.status, "headers": reply.headers})
        await self._send({"type": "http.response.body", "body": reply.body})
