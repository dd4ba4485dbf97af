"""`make bench-finding`: the time of `resolve` and of a sweep, over that of one run's query."""

import argparse
import json
from statistics import median

import orjson

from .databases import Catalog, add_keep_option, databases_in, sql
from .load import at_random, drive
from .questions import DOSSIER
from .scale.subject import GIANT_GROUPS, ORDINARY_GROUPS
from .serving import kernelrank_server

_RESOLVE = """query($request: KernelRequest!) { resolve(request: $request) { exact { ...Found } nearby { ...Found } } }
fragment Found on Candidate {
  group { label } best { implementation { name } primary { display } } passedOver mismatches { name measured }
}"""
_SWEEP = """query($filter: GroupFilter!) {
  sweeps(filter: $filter, first: 1) { nodes { label lines { implementation points { x value rank } } } }
}"""
_TARGETS = f"""
    SELECT o.name, o.family, o.digest, e.gpu, g.metric, w.dtypes[1] AS dtype, w.cases -> 0 AS axes
    FROM ({ORDINARY_GROUPS}) g JOIN operations o ON o.id = g.operation_id
    JOIN workloads w ON w.id = g.workload_id JOIN environments e ON e.id = g.environment_id
    ORDER BY md5(g.digest) LIMIT 2000"""


def _questions(url: str) -> dict[str, list[bytes]]:
    """Each is about a group that is drawn at random."""
    targets = sql(url, _TARGETS)

    def resolving(words: str, beside: int) -> list[bytes]:
        requests = (
            {
                "operation": row[words],
                **{name: row[name] for name in ("gpu", "dtype", "metric")},
                "axes": [
                    {"name": name, "value": size + beside * (name == "tokens")}
                    for name, size in json.loads(row["axes"]).items()
                ],
            }
            for row in targets
        )
        return [orjson.dumps({"query": _RESOLVE, "variables": {"request": each}}) for each in requests]

    swept = ({"filter": {"operation": row["digest"], "gpu": row["gpu"]}} for row in targets)
    return {
        "one_run": DOSSIER.bodies(DOSSIER.targets(url, [row["id"] for row in sql(url, GIANT_GROUPS)])),
        "resolve_by_name": resolving("name", 0),
        "resolve_by_family": resolving("family", 0),
        "resolve_nearby_by_family": resolving("family", 2),
        "sweep": [orjson.dumps({"query": _SWEEP, "variables": each}) for each in swept],
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.finding", description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    add_keep_option(parser)
    options = parser.parse_args()
    with databases_in(options.keep) as databases:
        url = databases.current(Catalog(options.runs))
        questions = _questions(url)
        times: dict[str, list[float]] = {name: [] for name in questions}
        with kernelrank_server(url, response_cache=0) as server:
            for number in range(1 + options.rounds):
                for name, bodies in questions.items():
                    load = drive(server.graphql_url, at_random(bodies, 1, number), connections=1)
                    times[name] += [median(load.latencies)] * bool(number)  # The first round only warms up.
    ratios = {
        name: round(median(ours / base for ours, base in zip(each, times["one_run"], strict=True)), 1)
        for name, each in times.items()
    }
    print("| Question | Median latency | ÷ one run's |\n|---|--:|--:|")
    for name, each in times.items():
        print(f"| {name} | {median(each) * 1000:.1f} ms | {ratios[name]} |")
    print(json.dumps(ratios))


if __name__ == "__main__":
    main()
