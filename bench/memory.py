"""`make bench-memory`: one worker's resident memory over a long run of varied requests.

The catalog and the traffic are large enough to fill every cache, so the later samples show the ceiling.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Iterator
from hashlib import sha256
from itertools import count, islice
from random import Random

import orjson

from .databases import Catalog, add_keep_option, databases_in, sql
from .load import drive
from .questions import DOSSIER, LEADERBOARD
from .serving import MEGABYTE, kernelrank_server

SAMPLES = 10
# Growth is judged over this many of the last samples.
LATE_SAMPLES = 3
# Memory is level if it grows by no more than this share over those samples.
LEVEL_SHARE = 0.01

_RUN_FIELDS = (
    *("id", "title", "rank", "labels", "manifest", "permalink", "sourceSummary", "comparisonKey"),
    "measurements { display }",
    "correctness { summary }",
    "nextBetter { name }",
    "protocol { manifest }",
    "environment { libraries }",
    "implementation { manifest project { name } }",
    "workload { summary operation { title tags } }",
    "attestations { nodes { kind body } }",
    "compareWithLeader { speedup }",
)
_PAGE = """query($ref: String!, $size: Int) {
  comparisonGroup(ref: $ref) { standings(first: $size) { edges { cursor node { rank run { manifest } } } } }
}"""
_SEARCH = "query($words: String!) { search(query: $words, first: 5) { nodes { __typename } } }"

Body = dict[str, object]


class Traffic:
    """Seeded requests. `mistakes` counts those sent so far that should be answered with an error."""

    def __init__(self, runs: list[str], groups: list[str]) -> None:
        self.mistakes = 0
        self._runs, self._groups = runs, groups
        self._dossier, self._leaderboard = DOSSIER.query, LEADERBOARD.query
        self._random = Random(7)
        self._numbers = count()
        self._persisted: list[Body] = []

    def bodies(self) -> Iterator[bytes]:
        shares: dict[Callable[[], Body], int] = {
            lambda: self._about(self._runs, self._dossier): 30,
            lambda: self._about(self._runs[:100], self._dossier): 10,
            lambda: self._about(self._groups, self._leaderboard): 15,
            lambda: self._about(self._groups, _PAGE, size=self._random.randrange(200)): 4,
            lambda: {"query": _SEARCH, "variables": {"words": f"gemm {next(self._numbers)}"}}: 1,
            lambda: self._about(self._runs, self._new_query()): 15,
            self._persist: 5,
            self._use_persisted: 10,
            self._mistake: 10,
        }
        while True:
            [make] = self._random.choices(list(shares), list(shares.values()))
            yield orjson.dumps(make())

    def _about(self, targets: list[str], query: str | None, **variables: object) -> Body:
        return {"query": query, "variables": {"ref": self._random.choice(targets), **variables}}

    def _new_query(self) -> str:
        fields = " ".join(self._random.sample(_RUN_FIELDS, self._random.randint(1, 6)))
        number = next(self._numbers)
        return f"query Q{number}($ref: String!) {{ run(ref: $ref) {{ a{number}: name {fields} }} }}"

    def _persist(self) -> Body:
        query = self._new_query() + " #" * 1000  # Long, so that these fill their store.
        extensions: Body = {
            "persistedQuery": {"version": 1, "sha256Hash": sha256(query.encode()).hexdigest()}
        }
        self._persisted.append(extensions)
        return {**self._about(self._runs, query), "extensions": extensions}

    def _use_persisted(self) -> Body:
        """One that is neither still on its way to the server nor forgotten by it."""
        if not (known := self._persisted[-500:-100]):
            return self._persist()
        return {**self._about(self._runs, None), "extensions": self._random.choice(known)}

    def _mistake(self) -> Body:
        self.mistakes += 1
        number = next(self._numbers)
        mistakes: list[Body] = [
            {"query": f"{{ run{number}(ref: "},
            {"query": f"{{ runs {{ nodes {{ field{number} }} }} }}"},
            {"query": f'{{ runs(after: "{number}") {{ nodes {{ id }} }} }}'},
            {"query": self._dossier, "variables": {"ref": number}},
            {"query": number},
            {"extensions": {"persistedQuery": {"version": 1, "sha256Hash": f"{number:064}"}}},
            self._about(self._groups, _PAGE, size=-1 - number),
        ]
        return self._random.choice(mistakes)


def _traffic_for(database_url: str) -> Traffic:
    runs = sql(database_url, "SELECT digest FROM runs ORDER BY digest")
    groups = sql(database_url, "SELECT digest FROM groups ORDER BY digest")
    return Traffic([row[0] for row in runs], [row[0] for row in groups])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.memory", description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=100_000, help="the size of the illustrative catalog")
    add_keep_option(parser)
    options = parser.parse_args()
    answered: Counter[bool] = Counter()

    def served(status: int, body: bytes) -> bool:
        answered[b'"errors":' in body] += 1
        return status < 500 and b"INTERNAL" not in body

    with databases_in(options.keep) as databases:
        traffic = _traffic_for(url := databases.current(Catalog(options.runs)))
        bodies = traffic.bodies()
        with kernelrank_server(url) as server:
            print("| Requests | Resident memory |\n|--:|--:|")
            sizes = []
            for sample in range(SAMPLES + 1):
                if sample:
                    drive(server.graphql_url, islice(bodies, options.requests // SAMPLES), check=served)
                sizes.append(server.resident_bytes() / MEGABYTE)
                print(f"| {answered.total():,} | {sizes[-1]:.1f} MB |", flush=True)
                if answered[True] != traffic.mistakes:
                    raise SystemExit(
                        f"{traffic.mistakes} mistakes were sent, and {answered[True]} errors came."
                    )

    late_growth = sizes[-1] - sizes[-1 - LATE_SAMPLES]
    level = late_growth <= LEVEL_SHARE * sizes[-1]
    late_requests = options.requests // SAMPLES * LATE_SAMPLES
    print(
        f"\n{'Level' if level else 'Not level'}: {late_growth:+.1f} MB over the last {late_requests:,} requests."
    )
    print(
        json.dumps({"most_mb": round(max(sizes), 1), "late_growth_mb": round(late_growth, 1), "level": level})
    )


if __name__ == "__main__":
    main()
