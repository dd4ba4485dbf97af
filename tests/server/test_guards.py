import asyncio
import itertools
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from kernelrank.api.settings import Settings
from kernelrank.db.database import open_database
from kernelrank.db.migrate import migrate
from kernelrank.db.writes import writing
from support.apps import create_app
from support.server import Server, bearer, eventually, running_server
from support.serving import (
    CHANGED,
    EVENTS,
    RANK,
    RETRACT,
    ask,
    client_for,
    code_of,
    event_stream,
    new_token,
    open_socket,
    stalled,
    worker_of,
)

RATE = 30
PLACES = 6
TYPENAME = {"query": "{ __typename }"}

_addresses = (f"203.0.113.{number}" for number in itertools.count(1))


@pytest.fixture(scope="module")
def strict(served_url: str) -> Iterator[Server]:
    """It trusts loopback as a proxy, so each test can be a client of its own."""
    with running_server(
        served_url,
        rate_limit=RATE,
        trusted_proxies="127.0.0.1",
        max_concurrent_requests=PLACES,
        max_subscriptions=5,
        max_subscriptions_per_client=3,
        max_body_bytes=10_000,
        request_timeout=2,
        pool_size=2,
    ) as running:
        yield running


def somebody() -> dict[str, str]:
    return {"x-forwarded-for": next(_addresses)}


def post(server: Server, headers: dict[str, str]) -> httpx.Response:
    return server.http.post("/graphql", json=TYPENAME, headers=headers)


def until_limited(send: Callable[[int], httpx.Response]) -> tuple[list[int], httpx.Response]:
    """The statuses before the first 429, and that response. An allowance grows back a little meanwhile."""
    statuses = []
    for number in range(2 * RATE):
        response = send(number)
        if response.status_code == 429:
            return statuses, response
        statuses.append(response.status_code)
    pytest.fail("the rate was never limited")


def allowance(server: Server, headers: dict[str, str]) -> int:
    statuses, _ = until_limited(lambda _: post(server, headers))
    assert set(statuses) <= {200}
    return len(statuses)


@asynccontextmanager
async def raw_request(server: Server, text: str) -> AsyncIterator[asyncio.StreamReader]:
    reader, writer = await asyncio.open_connection("127.0.0.1", httpx.URL(server.url).port)
    writer.write(text.encode())
    try:
        yield reader
    finally:
        writer.close()


def test_an_address_past_its_rate_is_told_when_to_return(strict: Server) -> None:
    client = somebody()
    statuses, refused = until_limited(lambda _: post(strict, client))
    assert statuses.count(200) >= RATE
    assert code_of(refused) == "RATE_LIMITED"
    assert 1 <= int(refused.headers["retry-after"]) <= 60 / RATE
    assert strict.http.get("/healthz", headers=client).status_code == 200
    assert post(strict, somebody()).status_code == 200
    eventually(lambda: post(strict, client).status_code == 200, "the allowance to grow back")


def test_pages_draw_on_the_same_allowance(strict: Server) -> None:
    client = somebody()
    until_limited(lambda _: strict.http.get("/no-such-page", headers=client))
    assert allowance(strict, client) <= 1


def test_a_token_has_an_allowance_of_its_own_wherever_it_is_used(strict: Server, token: str) -> None:
    crowded = somebody()
    assert allowance(strict, crowded) >= RATE
    assert allowance(strict, crowded | bearer(token)) >= RATE
    assert allowance(strict, somebody() | bearer(token)) <= 1


def test_wrong_tokens_count_against_the_address(strict: Server) -> None:
    client = somebody()
    statuses, _ = until_limited(lambda number: post(strict, client | bearer(f"guess-{number}")))
    assert set(statuses) == {401}
    assert allowance(strict, client) <= 1


def test_a_client_cannot_renew_its_allowance_by_naming_other_addresses(strict: Server) -> None:
    """The proxy appends the address that it saw. Within one IPv6 network, the client chooses that too."""
    statuses, _ = until_limited(lambda n: post(strict, {"x-forwarded-for": f"198.51.100.{n}, 2001:db8::{n}"}))
    assert statuses.count(200) >= RATE


@pytest.mark.parametrize(("peer", "second"), [("10.1.2.3", 200), ("11.1.2.3", 429)])
@pytest.mark.parametrize("form", ["{}", "::ffff:{}"])
async def test_an_ipv4_proxy_is_recognised_on_a_dual_stack_socket_too(
    served_url: str, form: str, peer: str, second: int
) -> None:
    await migrate(served_url)
    settings = Settings(database_url=served_url, rate_limit=1, trusted_proxies="10.0.0.0/8", response_cache=0)
    transport = httpx.ASGITransport(app := create_app(settings), client=(form.format(peer), 1))
    async with httpx.AsyncClient(transport=transport, base_url="http://in-process") as client:
        answers = [await client.post("/graphql", json=TYPENAME, headers=somebody()) for _ in range(2)]
    await app._database.close()  # This transport runs no lifespan.
    assert [answer.status_code for answer in answers] == [200, second]


def test_workers_share_the_rate_and_ignore_an_untrusted_proxy(served_url: str) -> None:
    statuses, workers = [], set()

    def both_have_answered() -> bool:
        response = post(server, {"x-forwarded-for": f"10.0.0.{len(statuses) % 250}", "connection": "close"})
        statuses.append(response.status_code)
        workers.add(worker_of(response))
        return len(workers) == 2

    with running_server(served_url, workers=2, rate_limit=1) as server:
        eventually(both_have_answered)
    assert (statuses[0], set(statuses[1:])) == (200, {429})


async def test_operations_on_a_socket_count_against_the_rate(strict: Server) -> None:
    async with open_socket(strict, additional_headers=somebody()) as socket:
        for number in range(2 * RATE):
            await socket.subscribe(str(number), "{ __typename }")
            if (answer := await socket.receive())["type"] == "error":
                break
            assert (await socket.receive())["type"] == "complete"
    assert answer["payload"][0]["extensions"]["code"] == "RATE_LIMITED"


async def test_overload_is_refused_first_and_what_was_let_in_ends_at_its_time_limit(
    strict: Server, served_url: str, runs: list[str]
) -> None:
    async with client_for(strict) as client:
        body = {"query": RANK, "variables": {"run": runs[0]}}
        async with stalled(served_url):
            asked = [
                asyncio.create_task(client.post("/graphql", json=body, headers=somebody()))
                for _ in range(PLACES + 3)
            ]
            answers = [await answer for answer in asyncio.as_completed(asked)]
            assert strict.http.get("/healthz").status_code == 200
        outcomes = [(answer.status_code, code_of(answer)) for answer in answers]
        assert outcomes == [(503, "OVERLOADED")] * 3 + [(504, "TIMEOUT")] * PLACES
        assert answers[0].headers["retry-after"] == "1"
        assert (await ask(client, RANK, run=runs[0])).json()["data"] == {"run": {"rank": 1}}


async def test_slow_senders_take_no_place_and_are_given_up_on(strict: Server) -> None:
    unfinished = "POST /graphql HTTP/1.1\r\nhost: test\r\ncontent-length: 100\r\n\r\n{"
    async with AsyncExitStack() as stack:
        senders = [
            await stack.enter_async_context(raw_request(strict, unfinished)) for _ in range(2 * PLACES)
        ]
        assert post(strict, somebody()).status_code == 200
        for sender in senders:
            assert b" 408 " in await sender.readline()


async def test_endless_headers_are_cut_off(strict: Server) -> None:
    async with raw_request(strict, "GET /graphql HTTP/1.1\r\nx-filler: " + "x" * 200_000) as reader:
        with suppress(ConnectionResetError):
            assert b" 400 " in await asyncio.wait_for(reader.readline(), 20)


async def test_a_message_on_a_socket_has_the_limit_of_a_body(strict: Server) -> None:
    async with open_socket(strict, additional_headers=somebody()) as socket:
        await socket.subscribe("large", "{ __typename }" + " " * 10_000)
        assert await socket.close_code() == 1009


async def test_subscriptions_are_bounded_for_each_client_and_in_all(strict: Server) -> None:
    first, second = somebody(), somebody()
    stream = {"accept": "text/event-stream"}
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(client_for(strict))
        client.headers.update(first)
        await stack.enter_async_context(event_stream(client, EVENTS))
        socket = await stack.enter_async_context(open_socket(strict, additional_headers=first))
        await socket.subscribe("third", EVENTS)
        await socket.subscribe("fourth", EVENTS)
        refused = await socket.receive()
        assert (refused["id"], refused["payload"][0]["extensions"]["code"]) == (
            "fourth",
            "TOO_MANY_SUBSCRIPTIONS",
        )
        assert (await client.post("/graphql", json={"query": EVENTS}, headers=stream)).status_code == 429

        client.headers.update(second)
        for _ in range(2):
            await stack.enter_async_context(event_stream(client, EVENTS))
        with pytest.raises(InvalidStatus, match="503"):
            await stack.enter_async_context(open_socket(strict, additional_headers=second))
    eventually(lambda: strict.metric("kernelrank_subscriptions") == 0, "the places to be given back")


async def test_writes_that_wait_behind_a_long_one_leave_room_for_reads(
    served_url: str, runs: list[str]
) -> None:
    token = await new_token(served_url)
    with running_server(served_url, pool_size=2, statement_timeout=1) as server:
        async with open_database(served_url) as database, client_for(server, token) as client:
            async with writing(database.primary, "a long import"):
                waiting = [asyncio.create_task(ask(client, RETRACT, run=runs[0])) for _ in range(8)]
                await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
                assert (await ask(client, RANK, run=runs[0])).json()["data"] == {"run": {"rank": 1}}
                assert not all(write.done() for write in waiting)
                for refused in await asyncio.gather(*waiting):
                    assert (refused.status_code, code_of(refused)) == (503, "UNAVAILABLE")
            assert (await ask(client, RETRACT, run=runs[0])).json()["data"] == CHANGED
