"""Applies the limits to an HTTP request, calls its handler, and records it in the log and the metrics."""

import asyncio
from collections.abc import Awaitable, Callable
from time import perf_counter

from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from ...db.connections.pool import current_client
from ..exchange import Exchange
from ..monitoring.logs import record_request
from ..monitoring.metrics import RouteKind
from ..refusals import Reason, Refusal, refusal_for
from ..transports.replies import refusal_reply
from .callers import Callers
from .capacity import Capacity, TimedRequest, overloaded

Handler = Callable[[Exchange], Awaitable[None]]

# Bodies that are still arriving may together take this many times the limit for one.
BODIES_IN_MEMORY = 16
# Clients that ask again the moment they are refused would leave no time for the requests that were let in.
OVERLOAD_PAUSE_SECONDS = 0.25
CLIENT_LEFT = 499  # As nginx logs it.


class HttpGuard:
    def __init__(self, callers: Callers, capacity: Capacity) -> None:
        self._callers = callers
        self._capacity = capacity
        self._metrics = capacity.metrics
        self._max_body = capacity.settings.max_body_bytes
        self._buffered = 0

    async def serve(
        self, route: RouteKind, handler: Handler, scope: Scope, receive: Receive, send: Send
    ) -> None:
        began = perf_counter()
        exchange = Exchange(scope, receive, send, TimedRequest(self._capacity))
        headers = exchange.headers
        try:
            with exchange.timed:
                if b"content-length" in headers or b"transfer-encoding" in headers:
                    exchange.body = await self._read_body(int(headers.get(b"content-length", 0)), receive)
                exchange.timed.start()
                authorization = headers.get(b"authorization")
                exchange.caller = await self._callers.admit(
                    exchange.caller.address,
                    None if authorization is None else authorization.decode("latin-1"),
                )
                current_client.set(exchange.caller.client)
                await handler(exchange)
        except ClientDisconnect:
            pass
        except Exception as error:
            await self._refuse(route, exchange, refusal_for(error))
        finally:
            method, path, status = scope["method"], scope["path"], exchange.status or CLIENT_LEFT
            record_request(
                self._metrics, route, method, path, status, began, exchange.caller, exchange.log_fields
            )

    async def _read_body(self, declared: int, receive: Receive) -> bytes:
        if declared > self._max_body:
            raise self._too_large()
        body = bytearray()
        try:
            while True:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                chunk = message.get("body", b"")
                body += chunk
                self._buffered += len(chunk)
                if len(body) > self._max_body:
                    raise self._too_large()
                if not message.get("more_body"):
                    return bytes(body)
                if body and self._buffered > BODIES_IN_MEMORY * self._max_body:
                    raise overloaded()
        finally:
            self._buffered -= len(body)

    def _too_large(self) -> Refusal:
        return Refusal(Reason.BODY_TOO_LARGE, f"The request's body is over {self._max_body:,} bytes.")

    async def _refuse(self, route: RouteKind, exchange: Exchange, refusal: Refusal) -> None:
        exchange.log_fields["error"] = refusal.code
        if exchange.status:
            return  # The response has begun. uvicorn closes a connection whose response is unfinished.
        if refusal.code == Reason.OVERLOADED.code:
            exchange.body = b""
            await asyncio.sleep(OVERLOAD_PAUSE_SECONDS)
        if route is RouteKind.GRAPHQL:
            await exchange.reply(refusal_reply(refusal, exchange.headers))
        else:
            response = PlainTextResponse(f"{refusal}\n", refusal.status, refusal.headers)
            await response(exchange.scope, exchange.receive, exchange.send)
