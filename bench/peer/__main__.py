"""`make bench-peer`. docs/performance.md gives the method."""

import argparse
import asyncio
import json
import os
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import asyncpg
import httpx

from ..catalogs import write_catalog
from ..load import at_random, bodies_for, drive, query_named
from ..serving import (
    Server,
    cpu_seconds,
    import_files,
    kernelrank_server,
    postmaster_of,
    real_export,
    running,
    temporary_cluster,
)
from . import postgraphile
from .agreement import disagreement

OURS, UNAIDED, CACHED = "kernelrank", "kernelrank, no fact cache", "kernelrank, response cache"
PEER, FLOOR = "PostGraphile", "Hand-written route"
GENERATED_RUNS = 20_000
CHECKED_TARGETS = 200
# Node's compiler needs a few thousand requests to reach its full speed.
WARMING_REQUESTS = 4000

# The peers' SQL doesn't tie runs by their intervals, so groups that do are left out. The export has none.
_PLAINLY_RANKED = "NOT (g.has_intervals AND NOT g.source_native)"


class Query(NamedTuple):
    name: str
    facts: int
    targets: str


QUERIES = (
    Query(
        "dossier",
        35,
        f"SELECT r.digest FROM runs r JOIN groups g ON g.id = r.group_id WHERE {_PLAINLY_RANKED} ORDER BY 1",
    ),
    Query(
        "leaderboard",
        50 * 10,
        f"SELECT g.digest FROM groups g WHERE g.ranked_count >= 50 AND {_PLAINLY_RANKED} ORDER BY 1",
    ),
)


class Round(NamedTuple):
    per_second: float
    server_cpu: float
    database_cpu: float
    latency: float


@dataclass
class Entrant:
    """One server on one workload."""

    server: Server
    url: str
    bodies: list[bytes]
    rounds: list[Round] = field(default_factory=list)

    def warm(self) -> None:
        drive(self.url, islice(cycle(self.bodies), max(WARMING_REQUESTS, len(self.bodies))))

    def run_round(self, seconds: float, postmaster: int) -> None:
        processes = (self.server.pid, postmaster)
        before = [cpu_seconds(pid) for pid in processes]
        load = drive(self.url, at_random(self.bodies, seconds, seed=len(self.rounds)))
        used = [(cpu_seconds(pid) - was) / load.requests for pid, was in zip(processes, before, strict=True)]
        self.rounds.append(Round(load.per_second, *used, load.median_latency))

    def medians(self) -> Round:
        return Round._make(map(median, zip(*self.rounds, strict=True)))


Race = dict[str, Entrant]


async def prepare(database_url: str) -> dict[Query, list[str]]:
    """Add what the peers need, and find each query's targets."""
    connection = await asyncpg.connect(database_url)
    try:
        await connection.execute(Path(__file__).with_name("tables.sql").read_text())
        await connection.execute("VACUUM ANALYZE")
        return {query: [row[0] for row in await connection.fetch(query.targets)] for query in QUERIES}
    finally:
        await connection.close()


@contextmanager
def servers_on(url: str) -> Iterator[dict[str, Server]]:
    wanted = {
        OURS: kernelrank_server(url, response_cache=0),
        UNAIDED: kernelrank_server(url, response_cache=0, fact_cache=0),
        CACHED: kernelrank_server(url),
        PEER: postgraphile.postgraphile_server(url),
        FLOOR: running([sys.executable, "-m", f"{__package__}.by_hand"], {**os.environ, "DATABASE_URL": url}),
    }
    with ExitStack() as stack:
        yield {name: stack.enter_context(server) for name, server in wanted.items()}


def race_of(names: Sequence[str], servers: dict[str, Server], query: Query, refs: Sequence[str]) -> Race:
    def entrant(name: str) -> Entrant:
        server, text = servers[name], (postgraphile.query_named if name == PEER else query_named)(query.name)
        url = f"{server.base_url}/{query.name}" if name == FLOOR else server.graphql_url
        return Entrant(server, url, bodies_for(text, refs))

    return {name: entrant(name) for name in names}


def check_agreement(race: Race, query: Query) -> None:
    targets = range(len(race[PEER].bodies))
    with httpx.Client(headers={"content-type": "application/json"}, trust_env=False, timeout=60) as http:
        for target in random.Random(0).sample(targets, min(CHECKED_TARGETS, len(targets))):
            replies = {name: http.post(each.url, content=each.bodies[target]) for name, each in race.items()}
            data = {name: reply.json().get("data") for name, reply in replies.items()}
            if difference := disagreement(data, query.facts):
                raise SystemExit(f"The servers disagree: {difference}\n{race[PEER].bodies[target].decode()}")


def lead(race: Race, name: str) -> float:
    """Round by round, since a shared machine's speed drifts more between rounds than within one."""
    rounds = zip(race[name].rounds, race[PEER].rounds, strict=True)
    return median(ours.per_second / theirs.per_second for ours, theirs in rounds)


def show(title: str, race: Race) -> None:
    print(f"\n{title}\n")
    print("| Server | Requests/s (range) | × PostGraphile | Server CPU | PostgreSQL CPU | Latency |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, entrant in race.items():
        typical, rates = entrant.medians(), [each.per_second for each in entrant.rounds]
        print(
            f"| {name} | {typical.per_second:,.0f} ({min(rates):,.0f}–{max(rates):,.0f}) | {lead(race, name):.2f} "
            f"| {typical.server_cpu * 1e6:,.0f} µs | {typical.database_cpu * 1e6:,.0f} µs "
            f"| {typical.latency * 1e3:.1f} ms |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.peer", description=__doc__)
    parser.add_argument("--rounds", type=int, default=11, help="for each server and workload")
    parser.add_argument("--seconds", type=float, default=2, help="of each round")
    parser.add_argument("--generated", action="store_true", help="use made-up runs, even beside the export")
    options = parser.parse_args()

    with temporary_cluster() as cluster:
        url = cluster.url("peer")
        if options.generated or (catalog := real_export()) is None:
            write_catalog(catalog := cluster.data.root / "illustrative.jsonl", GENERATED_RUNS)
        import_files(url, catalog)
        targets = asyncio.run(prepare(url))
        with servers_on(url) as servers:
            varied, repeated = {}, {}
            for query, refs in targets.items():
                print(f"Comparing answers and warming up: {query.name}", file=sys.stderr)
                varied[query] = race_of((UNAIDED, OURS, PEER, FLOOR), servers, query, refs)
                repeated[query] = race_of((CACHED, PEER), servers, query, refs[:1])
                for race in (varied[query], repeated[query]):
                    check_agreement(race, query)
                for entrant in varied[query].values():
                    entrant.warm()
            for number in range(options.rounds):
                print(f"Round {number + 1} of {options.rounds}", file=sys.stderr)
                for race in (*varied.values(), *repeated.values()):
                    for entrant in list(race.values())[:: -1 if number % 2 else 1]:
                        entrant.run_round(options.seconds, postmaster_of(cluster))

    print(
        f"{catalog.name}, {os.cpu_count()} cores, medians of {options.rounds} rounds of {options.seconds:g} s"
    )
    for query, refs in targets.items():
        show(f"{query.name}, at random among {len(refs):,} targets", varied[query])
        show(f"{query.name}, repeated", repeated[query])
    ratios = {query.name: lead(race, OURS) for query, race in varied.items()}
    ratios["cached"] = min(lead(race, CACHED) for race in repeated.values())
    print(f"\n{json.dumps({name: round(ratio, 2) for name, ratio in ratios.items()})}")


if __name__ == "__main__":
    main()
