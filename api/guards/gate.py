"""The limits, the log line and the metrics that every HTTP request gets, whatever serves it."""

import asyncio
from collections.abc import Awaitable, Callable
from time import perf_counter

from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from ..exchange import Exchange
from ..monitoring.logs import log_request
from ..monitoring.metrics import Route, Tally
from ..refusals import Reason, Refusal, refusal_for
from ..transports.replies import refusal_reply
from .callers import Callers
from .workload import Job, Workload, overloaded

Handler = Callable[[Exchange], Awaitable[None]]

# Bodies that are still arriving may together take this many times the limit for one.
BODIES_IN_MEMORY = 16
# Clients that ask again the moment they are refused would leave no time for the requests that were let in.
OVERLOAD_PAUSE_SECONDS = 0.25
CLIENT_LEFT = 499  # As nginx logs it.


class Gate:
    def __init__(self, callers: Callers, workload: Workload, tally: Tally) -> None:
        self._callers = callers
        self._workload = workload
        self._tally = tally
        self._max_body = workload.settings.max_body_bytes
        self._buffered = 0

    async def serve(self, route: Route, handler: Handler, scope: Scope, receive: Receive, send: Send) -> None:
        began = perf_counter()
        exchange = Exchange(scope, receive, send, Job(self._workload))
        headers = exchange.headers
        try:
            with exchange.job:
                if b"content-length" in headers or b"transfer-encoding" in headers:
                    exchange.body = await self._read_body(int(headers.get(b"content-length", 0)), receive)
                exchange.job.start()
                authorization = headers.get(b"authorization")
                exchange.caller = await self._callers.admit(
                    exchange.caller.address,
                    None if authorization is None else authorization.decode("latin-1"),
                )
                await handler(exchange)
        except ClientDisconnect:
            pass
        except Exception as error:
            await self._refuse(route, exchange, refusal_for(error))
        finally:
            self._record(route, exchange, perf_counter() - began)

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

    async def _refuse(self, route: Route, exchange: Exchange, refusal: Refusal) -> None:
        exchange.notes["error"] = refusal.code
        if exchange.status:
            return  # Too late to say so. The server drops a connection whose response is unfinished.
        if refusal.code == Reason.OVERLOADED.code:
            exchange.body = b""
            await asyncio.sleep(OVERLOAD_PAUSE_SECONDS)
        if route is Route.GRAPHQL:
            await exchange.reply(refusal_reply(refusal, exchange.headers))
        else:
            response = PlainTextResponse(f"{refusal}\n", refusal.status, refusal.headers)
            await response(exchange.scope, exchange.receive, exchange.send)

    def _record(self, route: Route, exchange: Exchange, seconds: float) -> None:
        status = exchange.status or CLIENT_LEFT
        # How long a subscriber stayed says nothing of the server's speed.
        self._tally.request(route, status, None if "stream" in exchange.notes else seconds)
        scope = exchange.scope
        log_request(scope["method"], scope["path"], status, seconds, exchange.caller, exchange.notes)
