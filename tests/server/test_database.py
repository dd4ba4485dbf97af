import asyncio
from collections.abc import AsyncIterator

import pytest

from kernelrank.catalog.errors import TimedOut, Unavailable
from kernelrank.db.cluster import Cluster
from kernelrank.db.connections.catalog_version import VERSION_SQL
from kernelrank.db.connections.session import Session
from kernelrank.db.database import Database, open_database
from kernelrank.db.migrate import migrate
from kernelrank.db.writes import transaction, writing
from support.postgres import psql
from support.server import eventually

VERSION = "SELECT version FROM catalog_state"
WRITE = "UPDATE catalog_state SET version = version + 1"
SLEEPERS = (
    "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
)


@pytest.fixture
async def lone(served_url: str) -> AsyncIterator[Database]:
    """With a pool of one, a test can go on only if its connection was given back."""
    await migrate(served_url)
    async with open_database(served_url, pool_size=1) as database:
        yield database


async def test_a_session_keeps_to_one_state_until_it_is_closed(
    cluster: Cluster, served_url: str, lone: Database
) -> None:
    session = Session(lone.primary)
    before = await session.fetch(VERSION)
    psql(cluster, served_url, WRITE)
    assert await session.fetch(VERSION) == before
    await session.close()
    assert await session.fetch(VERSION) > before
    await session.close()


async def test_a_session_that_lost_its_snapshot_takes_no_other(lone: Database) -> None:
    session = Session(lone.primary)
    for statement in ("SELECT pg_terminate_backend(pg_backend_pid())", VERSION):
        with pytest.raises(Unavailable):
            await session.fetch(statement)
    await session.close()
    assert await lone.primary.fetchval("SELECT 1") == 1


async def test_a_slow_statement_is_stopped_at_its_limit(served_url: str) -> None:
    async with open_database(served_url, statement_timeout=0.05) as database:
        with pytest.raises(TimedOut):
            await database.primary.execute("SELECT pg_sleep(600)")


async def test_an_abandoned_statement_is_stopped_on_the_server(
    cluster: Cluster, served_url: str, lone: Database
) -> None:
    abandoned = asyncio.create_task(lone.primary.execute("SELECT pg_sleep(600)"))
    await asyncio.to_thread(eventually, lambda: psql(cluster, served_url, SLEEPERS) == "1")
    abandoned.cancel()
    assert await lone.primary.fetchval("SELECT 1") == 1
    await asyncio.to_thread(eventually, lambda: psql(cluster, served_url, SLEEPERS) == "0")


async def test_a_connection_lost_between_statements_is_an_outage(
    cluster: Cluster, served_url: str, lone: Database
) -> None:
    with pytest.raises(Unavailable):
        async with transaction(lone.primary) as connection:
            psql(cluster, served_url, f"SELECT pg_terminate_backend({connection.get_server_pid()}, 10000)")
            await asyncio.sleep(0.01)
            await connection.execute(WRITE)
    assert await lone.primary.fetchval("SELECT 1") == 1


async def test_a_version_is_never_taken_from_a_statement_that_was_already_under_way(
    cluster: Cluster, served_url: str, lone: Database
) -> None:
    await lone.version.read()
    earlier = lone.version.read()
    await asyncio.sleep(0)  # Its statement is sent, and nothing reads the answer while psql runs.
    psql(cluster, served_url, WRITE)
    later = await lone.version.read()
    assert later == tuple(await lone.primary.fetchrow(VERSION_SQL))[:2]
    assert earlier.done()


async def test_many_writes_wake_a_busy_reader_of_changes_once(lone: Database) -> None:
    busy, prompt = lone.changes(), lone.changes()
    await anext(busy)
    await anext(prompt)
    await anext(prompt)  # The listener has connected.
    for _ in range(5):
        async with writing(lone.primary, "a test"):
            pass
        await anext(prompt)
    await anext(busy)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(anext(busy), 0.1)
