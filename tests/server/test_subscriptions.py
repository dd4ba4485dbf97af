import asyncio
import json
import shlex
import uuid
from collections import Counter
from typing import Any

import asyncpg
import pytest
from gql import Client, GraphQLRequest
from gql.transport.websockets import WebsocketsTransport
from websockets.exceptions import InvalidStatus

from kernelrank.db.cluster import Cluster
from support.doc_examples import shell_example
from support.postgres import psql
from support.server import PATIENCE_SECONDS, Server, bearer, eventually
from support.serving import (
    ATTEST,
    CHANGED,
    EVENTS,
    REINSTATE,
    RETRACT,
    VIEWER,
    ask,
    client_for,
    command,
    event_stream,
    last_cursor,
    new_token,
    open_socket,
    raw_socket,
    runs_with,
    stalled,
)
from support.tools import require_tool

LOGGED = "query($after: String) { events(after: $after, first: 500) { nodes { cursor kind } } }"
LISTENERS = "FROM pg_stat_activity WHERE datname = current_database() AND query ~ '^(LISTEN|SELECT$)'"
BLOCKED = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


async def follow(server: Server, after: str, count: int) -> list[dict[str, Any]]:
    """The next events, over a new connection of the gql library's."""
    transport = WebsocketsTransport(server.socket_url, connect_args={"proxy": None})
    events = []
    async with asyncio.timeout(PATIENCE_SECONDS), Client(transport=transport) as session:
        subscription = session.subscribe(GraphQLRequest(EVENTS, variable_values={"after": after}))
        while len(events) < count:
            events.append((await anext(subscription))["events"])
        await subscription.aclose()
    return events


def logged_after(server: Server, cursor: str) -> list[dict[str, Any]]:
    return list(server.data(LOGGED, {"after": cursor})["events"]["nodes"])


async def test_a_subscriber_hears_of_another_process_and_of_an_import(
    server: Server, other_server: Server, served_url: str, token: str, runs: list[str]
) -> None:
    start = last_cursor(server)
    following = asyncio.create_task(follow(server, start, 2))
    await asyncio.to_thread(eventually, lambda: server.metric("kernelrank_subscriptions") == 2)
    other_server.data(RETRACT, {"run": runs[2]}, token)
    await asyncio.to_thread(command, "import", "-", stdin=runs_with([5]).text, database_url=served_url)
    assert [event["kind"] for event in await following] == ["RUN_RETRACTED", "RUNS_ADDED"]


async def test_reconnecting_among_racing_writers_misses_and_repeats_nothing(
    server: Server, other_server: Server, served_url: str, runs: list[str]
) -> None:
    async def attest(target: Server) -> None:
        async with client_for(target, await new_token(served_url)) as client:
            await asyncio.gather(*(ask(client, ATTEST, run=runs[0], body=f"Note {n}.") for n in range(10)))

    start = last_cursor(server)
    writers = asyncio.gather(*(attest(target) for target in (server, other_server) * 2))
    heard: list[dict[str, Any]] = []
    for target in (server, other_server) * 4:
        heard += await follow(target, heard[-1]["cursor"] if heard else start, 5)
    await writers
    assert heard == logged_after(server, start)
    assert len({event["cursor"] for event in heard}) == 40


async def test_fifty_attestations_at_once_through_two_servers_store_twenty(
    server: Server, other_server: Server, token: str, runs: list[str]
) -> None:
    async with client_for(server, token) as one, client_for(other_server, token) as other:
        answers = await asyncio.gather(
            *(ask((one, other)[n % 2], ATTEST, run=runs[0], body=f"Note {n}.") for n in range(50))
        )
    errors = [answer.json()["data"]["attestationCreate"]["userErrors"] for answer in answers]
    assert Counter(error[0]["code"] if error else "filed" for error in errors) == {
        "filed": 20,
        "LIMIT_REACHED": 30,
    }
    stored = server.data(
        "query($run: String!) { run(ref: $run) { attestations { totalCount } } }", {"run": runs[0]}
    )
    assert stored["run"]["attestations"]["totalCount"] == 20


async def test_a_write_made_while_the_listener_was_away_is_delivered(
    cluster: Cluster, server: Server, served_url: str, token: str, runs: list[str]
) -> None:
    async with (
        client_for(server) as client,
        event_stream(client, EVENTS, after=last_cursor(server)) as events,
    ):
        eventually(lambda: psql(cluster, served_url, f"SELECT pg_terminate_backend(pid) {LISTENERS}"))
        server.data(RETRACT, {"run": runs[2]}, token)
        name, response = await anext(events)
    assert (name, response["data"]["events"]["kind"]) == ("next", "RUN_RETRACTED")


async def test_a_read_of_the_log_that_meets_an_outage_is_tried_again_with_no_further_write(
    cluster: Cluster, server: Server, served_url: str, token: str, runs: list[str]
) -> None:
    start = last_cursor(server)
    server.data(RETRACT, {"run": runs[2]}, token)
    expected = await follow(server, start, 1)
    eventually(lambda: psql(cluster, served_url, f"SELECT pid {LISTENERS}"))
    async with open_socket(server) as socket:
        async with stalled(served_url):
            await socket.subscribe("1", EVENTS, after=start)
            eventually(lambda: psql(cluster, served_url, f"SELECT pg_terminate_backend(pid) {BLOCKED}"))
        assert [(await socket.receive())["payload"]["data"]["events"]] == expected


async def test_an_event_that_meets_an_outage_ends_the_stream_without_its_cursor(
    cluster: Cluster, server: Server, served_url: str, token: str, runs: list[str]
) -> None:
    start = last_cursor(server)
    server.data(RETRACT, {"run": runs[2]}, token)
    locker = await asyncpg.connect(served_url)
    try:
        await locker.execute("BEGIN; LOCK reruns")
        async with open_socket(server) as socket:
            await socket.subscribe("1", EVENTS.replace("kind", "run { reruns { passed } }"), after=start)
            eventually(lambda: psql(cluster, served_url, f"SELECT pg_terminate_backend(pid) {BLOCKED}"))
            response = (await socket.receive())["payload"]
            assert (response["data"], response["errors"][0]["extensions"]["code"]) == (None, "UNAVAILABLE")
            assert await socket.receive() == {"type": "complete", "id": "1"}
    finally:
        await locker.close()


async def test_a_client_that_leaves_during_the_handshake_is_not_logged_as_a_bug(
    cluster: Cluster, server: Server, served_url: str, token: str
) -> None:
    request_id = uuid.uuid4().hex

    async def connect() -> None:
        async with raw_socket(server, additional_headers={**bearer(token), "x-request-id": request_id}):
            pass

    async with stalled(served_url):
        connecting = asyncio.create_task(connect())
        await asyncio.to_thread(eventually, lambda: psql(cluster, served_url, f"SELECT pid {BLOCKED}"))
        connecting.cancel()
        await asyncio.wait([connecting])
        await asyncio.to_thread(server.http.get, "/healthz")  # By its answer, the worker knows who left.
    lines = eventually(lambda: [line for line in server.log() if line.get("request_id") == request_id])
    assert [(line["level"], line.get("error")) for line in lines] == [("info", None)]


async def test_a_subscriber_that_stops_reading_holds_up_nobody_and_loses_nothing(
    server: Server, token: str, runs: list[str]
) -> None:
    # Each event is so large that they fill every buffer on the way.
    bulky = EVENTS.replace("kind", "run { " + " ".join(f"copy{n}: manifest" for n in range(400)) + " }")
    start = last_cursor(server)
    async with open_socket(server, max_queue=1) as slow:
        await slow.subscribe("slow", bulky, after=start)
        for mutation in [RETRACT, REINSTATE] * 25:
            assert server.data(mutation, {"run": runs[2]}, token) == CHANGED
        expected = logged_after(server, start)
        assert await follow(server, start, len(expected)) == expected
        for event in expected:
            assert (await slow.receive())["payload"]["data"]["events"]["cursor"] == event["cursor"]


async def test_revoking_a_token_ends_what_it_opened(
    server: Server, served_url: str, token: str, runs: list[str]
) -> None:
    name = f"leaver-{uuid.uuid4().hex[:8]}"
    leaver = await new_token(served_url, name=name)
    start = last_cursor(server)
    async with (
        open_socket(server, bearer(leaver)) as socket,
        client_for(server, leaver) as client,
        event_stream(client, EVENTS, after=start) as events,
    ):
        await socket.subscribe("before", EVENTS, after=start)
        command("token", "revoke", name, database_url=served_url)
        server.data(RETRACT, {"run": runs[2]}, token)
        await socket.subscribe("after", VIEWER)
        for message in (await socket.receive(), await socket.receive()):
            assert (message["type"], message["payload"][0]["extensions"]["code"]) == (
                "error",
                "UNAUTHENTICATED",
            )
        (_, response), ending = [event async for event in events]
        assert (response["errors"][0]["extensions"]["code"], ending) == (
            "UNAUTHENTICATED",
            ("complete", None),
        )


async def test_a_socket_takes_its_token_from_a_header_or_the_first_message(
    server: Server, token: str
) -> None:
    ways: list[dict[str, Any]] = [
        {"additional_headers": bearer(token)},
        {"payload": {"Authorization": f"Bearer {token}"}},
        {"payload": {"headers": bearer(token)}},
        {"payload": {"token": token}},
    ]
    for way in ways:
        async with open_socket(server, **way) as socket:
            await socket.subscribe("who", VIEWER)
            assert (await socket.receive())["payload"]["data"] == server.data(VIEWER, token=token)
            assert await socket.receive() == {"type": "complete", "id": "who"}


async def test_a_handshake_with_a_wrong_token_or_origin_is_refused(
    server: Server, other_server: Server
) -> None:
    for options, status in [
        ({"additional_headers": bearer("wrong")}, 401),
        ({"origin": "https://x.example"}, 403),
    ]:
        with pytest.raises(InvalidStatus, match=str(status)):
            async with raw_socket(other_server, **options):
                pass
    for target, origin in [(server, server.url), (other_server, "https://dashboard.example")]:
        async with open_socket(target, origin=origin) as socket:
            await socket.send("ping")
            assert await socket.receive() == {"type": "pong"}


INIT = '{"type": "connection_init"}'
SUBSCRIBE = json.dumps({"type": "subscribe", "id": "1", "payload": {"query": EVENTS}})


@pytest.mark.parametrize(
    ("messages", "code"),
    [
        (["not JSON"], 4400),
        ([INIT, "null"], 4400),
        ([INIT, '{"type": "subscribe", "id": 1, "payload": {}}'], 4400),
        ([SUBSCRIBE], 4401),
        (['{"type": "connection_init", "payload": {"authorization": "Bearer wrong"}}'], 4403),
        (['{"type": "connection_init", "payload": {"authorization": 7}}'], 4403),
        ([INIT, SUBSCRIBE, SUBSCRIBE], 4409),
        ([INIT, INIT], 4429),
    ],
)
async def test_a_breach_closes_the_socket_with_its_code(
    server: Server, messages: list[str], code: int
) -> None:
    async with raw_socket(server) as socket:
        for message in messages:
            await socket.connection.send(message)
        assert await socket.close_code() == code


async def test_operation_limits_hold_on_sockets_and_streams(server: Server) -> None:
    deep = "subscription { events { run { " + "supersedes { " * 30 + "id" + " }" * 33
    async with (
        open_socket(server) as socket,
        client_for(server) as client,
        event_stream(client, deep) as events,
    ):
        await socket.subscribe("deep", deep)
        (_, response), ending = [event async for event in events]
        assert await socket.receive() == {"type": "error", "id": "deep", "payload": response["errors"]}
    assert (response["errors"][0]["extensions"]["code"], ending) == ("QUERY_TOO_DEEP", ("complete", None))


async def test_completing_a_subscription_frees_its_place_and_its_id(server: Server) -> None:
    async with open_socket(server) as socket:
        await socket.subscribe("1", EVENTS)
        await socket.send("complete", id="1")
        await socket.subscribe("1", "{ __typename }")
        assert (await socket.receive())["payload"]["data"] == {"__typename": "Query"}
        eventually(lambda: server.metric("kernelrank_subscriptions") == 1)


async def test_the_documented_stream_delivers_events(server: Server, token: str, runs: list[str]) -> None:
    require_tool("curl")
    example = shell_example("http.md", "curl --no-buffer").replace("http://127.0.0.1:8000", server.url)
    arguments = [*shlex.split(example.replace("\\\n", "")), "--silent", "--noproxy", "*"]
    curl = await asyncio.create_subprocess_exec(*arguments, stdout=asyncio.subprocess.PIPE)
    assert curl.stdout is not None
    heard = asyncio.create_task(curl.stdout.readuntil(b'"kind":"RUN_RE'))
    try:
        # Without `after` it starts from now, and nothing tells when that was.
        for mutation in [RETRACT, REINSTATE] * 100:
            server.data(mutation, {"run": runs[2]}, token)
            if (await asyncio.wait([heard], timeout=0.1))[0]:
                break
        assert b"event: next\ndata: " in heard.result()
    finally:
        curl.terminate()
        await curl.communicate()
