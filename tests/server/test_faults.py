"""Under read and write load, nothing acknowledged is lost and no response mixes two states."""

import asyncio
import itertools
import signal
import subprocess
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import asyncpg
import httpx
import pytest

from kernelrank.db.cluster import Cluster, private_cluster
from support.postgres import data_dir_beside, psql
from support.server import KERNELRANK, Server, environment, eventually, running_server
from support.serving import (
    PUBLISH,
    RANK,
    RETRACT,
    ask,
    client_for,
    code_of,
    command,
    new_token,
    publish,
    runs_with,
)
from support.standalone_postgres import signal_all

BOARD = """query($run: String!) {
  run(ref: $run) {
    rank
    compareWithLeader { baseline { digest } }
    group {
      runCount rankedCount leader { digest rank }
      standings(first: 500) { totalCount nodes { rank run { digest rank retraction { at } } } }
    }
  }
}"""


@dataclass
class Rig:
    cluster: Cluster
    url: str
    server: Server


@pytest.fixture(scope="module")
def rig(cluster: Cluster) -> Iterator[Rig]:
    """A private cluster as users get it, with its durability and its keeper."""
    with data_dir_beside(cluster) as folder, private_cluster(folder) as own:
        url = own.url("faults")
        with running_server(url, workers=2, rate_limit=0) as server:
            yield Rig(own, url, server)


def children(parent: int) -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == parent:
                found.append(int(stat.parent.name))
    return found


def ranked_in(board: dict[str, Any], run: str) -> list[str]:
    """The group's ranked runs, after checking that every part of the response tells the same story."""
    group = board["group"]
    nodes = group["standings"]["nodes"]
    ranked = [node["run"]["digest"] for node in nodes]
    assert group["rankedCount"] == group["standings"]["totalCount"] == len(ranked)
    assert (
        [node["rank"] for node in nodes]
        == [node["run"]["rank"] for node in nodes]
        == [*range(1, len(nodes) + 1)]
    )
    assert group["leader"] == {"digest": ranked[0], "rank": 1}
    assert board["compareWithLeader"]["baseline"]["digest"] == ranked[0]
    assert board["rank"] == ranked.index(run) + 1
    assert not any(node["run"]["retraction"] for node in nodes)
    return ranked


@dataclass
class Load:
    """Readers of one group, a publisher of ever better runs in it, and a maintainer who retracts them."""

    client: httpx.AsyncClient
    public: httpx.AsyncClient
    group: str
    watched: str
    published: set[str] = field(default_factory=set)
    retracted: set[str] = field(default_factory=set)
    in_doubt: set[str] = field(default_factory=set)
    outcomes: Counter[str] = field(default_factory=Counter)
    leaders_seen: set[str] = field(default_factory=set)
    stopping: bool = False

    async def attempt(self, client: httpx.AsyncClient, query: str, **variables: object) -> Any:
        try:
            response = await ask(client, query, **variables)
        except httpx.TransportError:
            self.outcomes["dropped"] += 1
            return None
        if "errors" in response.json():
            assert code_of(response) == "UNAVAILABLE", response.text
            assert (response.status_code, response.headers["retry-after"]) == (503, "1")
            self.outcomes["unavailable"] += 1
            await asyncio.sleep(0.05)
            return None
        return response.json()["data"]

    async def read(self) -> None:
        while not self.stopping:
            if data := await self.attempt(self.public, BOARD, run=self.watched):
                self.leaders_seen.add(ranked_in(data["run"], self.watched)[0])
                self.outcomes["read"] += 1
            await asyncio.sleep(0.01)

    async def write(self) -> None:
        for latency in itertools.count(1_000_000, -2):
            if self.stopping:
                return
            runs = runs_with([latency, latency - 1], self.group)
            if await self.attempt(self.client, PUBLISH, all=[{"name": "runs.jsonl", "content": runs.text}]):
                self.published.update(runs.digests)
                done = await self.attempt(self.client, RETRACT, run=runs.digests[1])
                (self.retracted if done else self.in_doubt).add(runs.digests[1])
                self.outcomes["written"] += 1
            # Ever slower, so that the group stays within one page however long a test takes.
            await asyncio.sleep(0.02 + len(self.published) / 1000)

    async def goes_on(self, rounds: int = 5) -> None:
        wanted = {kind: self.outcomes[kind] + rounds for kind in ("read", "written")}
        async with asyncio.timeout(60):
            while any(self.outcomes[kind] < count for kind, count in wanted.items()):  # noqa: ASYNC110
                await asyncio.sleep(0.02)


@asynccontextmanager
async def under_load(rig: Rig) -> AsyncIterator[Load]:
    """The service must be serving again, unaided, soon after the block."""
    token, group = await new_token(rig.url), uuid.uuid4().hex
    (watched,) = publish(rig.server, token, runs_with([2_000_000], group))
    async with client_for(rig.server, token) as client, client_for(rig.server) as public:
        load = Load(client, public, group, watched)
        async with asyncio.TaskGroup() as tasks:
            for work in (load.read, load.read, load.read, load.write):
                tasks.create_task(work())
            await load.goes_on()
            yield load
            await load.goes_on()
            load.stopping = True
        board = (await ask(public, BOARD, run=watched)).json()["data"]["run"]
    ranked = set(ranked_in(board, watched))
    assert ranked >= load.published - load.retracted - load.in_doubt
    assert ranked.isdisjoint(load.retracted)
    assert board["group"]["runCount"] % 2 == 1, "runs are published in pairs, and half of one is there"
    assert rig.server.metric("kernelrank_logged_errors_total") == 0, rig.server.output.read_text()[-3000:]


async def test_ranks_leader_and_counts_agree_during_imports_and_retractions(rig: Rig) -> None:
    async with under_load(rig) as load:
        imported = runs_with(range(1_500_000, 1_500_040), load.group)
        await asyncio.to_thread(command, "import", "-", stdin=imported.text, database_url=rig.url)
        load.published.update(imported.digests)
        await load.goes_on(10)
    assert set(load.outcomes) == {"read", "written"}
    assert len(load.leaders_seen) > 10


async def test_killed_workers_are_replaced_and_lose_no_write(rig: Rig) -> None:
    async with under_load(rig) as load:
        workers = children(rig.server.process.pid)
        assert len(workers) == 2
        signal_all(workers, signal.SIGKILL)
    assert load.outcomes["dropped"] > 0
    assert rig.server.metric("kernelrank_worker_starts_total") == 4


async def test_killing_postgres_loses_no_write_and_is_a_retryable_error_meanwhile(rig: Rig) -> None:
    folder = Path(psql(rig.cluster, rig.url, "SHOW data_directory"))
    postmaster = int((folder / "postmaster.pid").read_text().split()[0])
    async with under_load(rig) as load:
        signal_all([postmaster, *children(postmaster)], signal.SIGKILL)
    assert load.outcomes["unavailable"] > 0
    assert load.outcomes["dropped"] == 0


async def test_an_import_killed_midway_leaves_nothing(rig: Rig, tmp_path: Path) -> None:
    runs = runs_with(range(1, 501))
    file = tmp_path / "runs.jsonl"
    file.write_text(runs.text)
    connection = await asyncpg.connect(rig.url)
    # A trigger of the test's own holds the import still once it has written its runs, before it commits.
    await connection.execute(
        """CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF (SELECT count(*) FROM added) = 500 THEN PERFORM pg_advisory_xact_lock(77); END IF;
             RETURN NULL;
           END $$;
           CREATE TRIGGER hold AFTER INSERT ON runs REFERENCING NEW TABLE AS added EXECUTE FUNCTION hold();
           SELECT pg_advisory_lock(77)"""
    )
    held = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'advisory' AND backend_xid IS NOT NULL"
    async with under_load(rig):
        importer = await asyncio.create_subprocess_exec(
            KERNELRANK, "import", file, env=environment(database_url=rig.url), stderr=subprocess.DEVNULL
        )
        try:
            await asyncio.to_thread(eventually, lambda: psql(rig.cluster, rig.url, held), "the import's runs")
        finally:
            importer.kill()
            await importer.wait()
            await connection.close()
    for run in (runs.digests[0], runs.digests[-1]):
        assert rig.server.data(RANK, {"run": run}) == {"run": None}
    command("import", str(file), database_url=rig.url)
    assert rig.server.data(RANK, {"run": runs.digests[-1]}) == {"run": {"rank": 500}}
