"""`make bench-peer`. docs/performance.md gives the method."""

import argparse
import asyncio
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import asyncpg

from ..databases import EXPORT, Catalog, add_keep_option, databases_in
from ..load import CONNECTIONS, drive
from ..questions import DOSSIER, LEADERBOARD, QUESTIONS, Question, Target
from ..serving import Server, kernelrank_server, postmaster_of, real_export, running
from . import by_hand, postgraphile
from .race import FLOOR, OURS, PEER, Entrant, Race, lead, new_against_repeated, run_race

# Node's compiler needs a few thousand requests to reach its full speed.
PEER_WARMING_REQUESTS = 4000
HEADLINE_QUESTIONS = (DOSSIER, LEADERBOARD)
HEADING = f"""\
| Question | Server | Requests/s (range) | × PostGraphile | Server CPU | PostgreSQL CPU \
| Median, p99 at 1 connection | At {CONNECTIONS} | New ÷ repeated |
|---|---|--:|--:|--:|--:|--:|--:|--:|"""


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.peer", description=__doc__)
    add = parser.add_argument
    add("--questions", nargs="+", choices=QUESTIONS, default=list(QUESTIONS))
    add("--catalogs", nargs="+", choices=("export", "illustrative"), default=["export", "illustrative"])
    add("--generated", dest="catalogs", action="store_const", const=["illustrative"], help="skip the export")
    add("--runs", type=int, default=100_000, help="the size of the illustrative catalog")
    add("--rounds", type=int, default=7, help="for each server and question")
    add("--seconds", type=float, default=0.75, help="of each round")
    add("--no-cached", dest="cached", action="store_false", help="leave out the response cache")
    add("--floor", action="store_true", help="add a hand-written route to the first two questions")
    add_keep_option(parser)
    return parser.parse_args()


def _catalogs(options: argparse.Namespace) -> Iterator[Catalog]:
    """The larger comes last."""
    if "export" in options.catalogs:
        if real_export():
            yield EXPORT
        else:
            print("KernelIndex's export is skipped, because it is not beside the checkout.")
    if "illustrative" in options.catalogs:
        yield Catalog(options.runs, plain=True)


async def _add_peer_tables(database_url: str) -> None:
    connection = await asyncpg.connect(database_url)
    try:
        await connection.execute(Path(__file__).with_name("tables.sql").read_text())
        await connection.execute("VACUUM ANALYZE peer_run_details, implementations, protocols, environments")
    finally:
        await connection.close()


@contextmanager
def _warm_peer(database_url: str) -> Iterator[Server]:
    asyncio.run(_add_peer_tables(database_url))
    with postgraphile.postgraphile_server(database_url) as server:
        bodies = postgraphile.bodies(DOSSIER, DOSSIER.targets(database_url)[:PEER_WARMING_REQUESTS])
        drive(server.graphql_url, islice(cycle(bodies), PEER_WARMING_REQUESTS))
        yield server


def _median_and_p99(latencies: Sequence[float]) -> str:
    return f"{median(latencies) * 1e3:.1f}, {sorted(latencies)[len(latencies) * 99 // 100] * 1e3:.1f} ms"


def _show(title: str, race: Race, new_ratio: float | None = None) -> None:
    for name, entrant in race.items():
        typical, rates = entrant.medians(), [each.per_second for each in entrant.rounds]
        cells = (
            title if name == OURS else "",
            name,
            f"{typical.per_second:,.0f} ({min(rates):,.0f}–{max(rates):,.0f})",
            f"{lead(race, name):.2f}",
            f"{typical.server_cpu * 1e6:,.0f} µs",
            f"{typical.database_cpu * 1e6:,.0f} µs",
            _median_and_p99(entrant.latencies_alone),
            _median_and_p99(entrant.latencies_under_load),
            f"{new_ratio:.2f}" if new_ratio and name == OURS else "",
        )
        print(f"| {' | '.join(cells)} |", flush=True)


@dataclass
class Comparison:
    """kernelrank against the peer on one catalog. Its ratios are kept by the question's name."""

    options: argparse.Namespace
    database_url: str
    postmaster: int
    peer: Server
    leads: dict[str, float] = field(default_factory=dict)
    cached_leads: dict[str, float] = field(default_factory=dict)
    new_ratios: dict[str, float] = field(default_factory=dict)

    def ask_at_random(self, question: Question) -> None:
        """Each question gets a fresh kernelrank, so that it has been asked about nothing."""
        targets = question.targets(self.database_url)
        with ExitStack() as stack:
            ours = stack.enter_context(kernelrank_server(self.database_url, response_cache=0))
            race = self._race(ours, question, targets)
            if self.options.floor and question.name in by_hand.STATEMENTS:
                env = {**os.environ, "DATABASE_URL": self.database_url}
                floor = stack.enter_context(running([sys.executable, "-m", by_hand.__name__], env))
                race[FLOOR] = Entrant(floor, f"{floor.base_url}/{question.name}", race[OURS].bodies)
            self.new_ratios[question.name] = new_against_repeated(race[OURS])
            run_race(race, self.options.rounds, self.options.seconds, self.postmaster)
        self.leads[question.name] = lead(race)
        _show(f"{question.title}, {len(targets):,} targets", race, self.new_ratios[question.name])

    def ask_from_response_cache(self, question: Question) -> None:
        with kernelrank_server(self.database_url) as ours:
            race = self._race(ours, question, question.targets(self.database_url)[:1])
            run_race(race, self.options.rounds, self.options.seconds, self.postmaster)
        self.cached_leads[question.name] = lead(race)
        _show(f"{question.title}, repeated, response cache on", race)

    def _race(self, ours: Server, question: Question, targets: Sequence[Target]) -> dict[str, Entrant]:
        return {
            OURS: Entrant(ours, ours.graphql_url, question.bodies(targets)),
            PEER: Entrant(self.peer, self.peer.graphql_url, postgraphile.bodies(question, targets)),
        }


def main() -> None:
    options = _options()
    questions = [QUESTIONS[name] for name in options.questions]
    if not (catalogs := list(_catalogs(options))):
        raise SystemExit("There is no catalog to measure.")
    print(f"{os.cpu_count()} cores, medians of {options.rounds} rounds of {options.seconds:g} s")
    compared = []
    with databases_in(options.keep) as databases:
        for catalog in catalogs:
            with _warm_peer(url := databases.current(catalog)) as peer:
                print(f"\n{catalog}\n\n{HEADING}", flush=True)
                compared.append(last := Comparison(options, url, postmaster_of(databases.cluster), peer))
                for question in questions:
                    last.ask_at_random(question)
                for question in questions:
                    if options.cached and catalog == catalogs[-1] and question in HEADLINE_QUESTIONS:
                        last.ask_from_response_cache(question)
    slowest_new = max(ratio for each in compared for ratio in each.new_ratios.values())
    print(f"\nA new target takes at most {slowest_new:.2f} times as long as a repeated one.")
    ratios = {
        **{question.name: last.leads.get(question.name) for question in HEADLINE_QUESTIONS},
        "cached": min(last.cached_leads.values(), default=None),
        "slowest": min(ratio for each in compared for ratio in each.leads.values()),
    }
    print(json.dumps({name: ratio and round(ratio, 2) for name, ratio in ratios.items()}))


if __name__ == "__main__":
    main()
