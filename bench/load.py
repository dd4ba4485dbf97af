"""A closed-loop load generator: each connection sends its next request when the last is answered.

It shares the machine with the server, so it sends ready-made bytes and parses no JSON.
"""

import asyncio
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from time import perf_counter
from typing import cast
from urllib.parse import urlsplit

import httptools
import uvloop

CONNECTIONS = 16

# Says whether a response, given as its status and body, is one that the benchmark meant to get.
Check = Callable[[int, bytes], bool]


class BadResponse(Exception):
    """Figures are worthless if the server answered with errors."""


@dataclass(frozen=True)
class Load:
    seconds: float
    latencies: list[float]

    @property
    def requests(self) -> int:
        return len(self.latencies)

    @property
    def per_second(self) -> float:
        return self.requests / self.seconds


def at_random(bodies: Sequence[bytes], seconds: float, seed: int = 0) -> Iterator[bytes]:
    """Bodies drawn at random, until this long after the first."""
    choose, end = random.Random(seed).choice, perf_counter() + seconds
    yield from takewhile(lambda _: perf_counter() < end, iter(lambda: choose(bodies), None))


def succeeded(status: int, body: bytes) -> bool:
    """No errors, and the object asked for was found. A quote inside a JSON string has a backslash."""
    return status == 200 and b'"errors":' not in body and b":null}" not in body[:48]


def drive(
    url: str,
    bodies: Iterable[bytes],
    *,
    connections: int = CONNECTIONS,
    check: Check = succeeded,
    source: str = "127.0.0.1",
) -> Load:
    """POST each body once, from the address `source`. For a timed round, pass `at_random(bodies, seconds)`."""
    return uvloop.run(_drive(url, iter(bodies), connections, check, source))


async def _drive(url: str, bodies: Iterator[bytes], connections: int, check: Check, source: str) -> Load:
    target, loop, latencies = urlsplit(url), asyncio.get_running_loop(), list[float]()
    assert target.hostname
    assert target.port
    head = f"POST {target.path} HTTP/1.1\r\nhost: {target.netloc}\r\ncontent-type: application/json\r\n"
    clients = [_Client(head.encode(), bodies, check, latencies) for _ in range(connections)]
    try:
        unconnected = iter(clients)
        for _ in clients:
            await loop.create_connection(
                lambda: next(unconnected), target.hostname, target.port, local_addr=(source, 0)
            )
        began = perf_counter()
        for client in clients:
            client.send_next()
        await asyncio.gather(*(client.done for client in clients))
        return Load(perf_counter() - began, latencies)
    finally:
        for client in clients:
            client.close()


class _Client(asyncio.Protocol):
    def __init__(self, head: bytes, bodies: Iterator[bytes], check: Check, latencies: list[float]) -> None:
        self.done: asyncio.Future[None] = asyncio.Future()
        self._head = head
        self._bodies = bodies
        self._check = check
        self._latencies = latencies
        self._parser = httptools.HttpResponseParser(self)
        self._transport: asyncio.Transport | None = None
        self._response = b""
        self._sent_at = 0.0

    def send_next(self) -> None:
        if (body := next(self._bodies, None)) is None:
            self.done.set_result(None)
        else:
            assert self._transport
            self._sent_at = perf_counter()
            self._transport.write(b"%scontent-length: %d\r\n\r\n%s" % (self._head, len(body), body))

    def close(self) -> None:
        self.done.cancel()
        if self._transport:
            self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._fail(f"The server closed a connection: {error or 'no reason given'}")

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, chunk: bytes) -> None:
        self._response += chunk

    def on_message_complete(self) -> None:
        self._latencies.append(perf_counter() - self._sent_at)
        status, response, self._response = self._parser.get_status_code(), self._response, b""
        if not self._check(status, response):
            self._fail(f"Status {status}: {response[:500].decode(errors='replace')}")
        elif not self.done.done():
            self.send_next()

    def _fail(self, message: str) -> None:
        if not self.done.done():
            self.done.set_exception(BadResponse(message))
