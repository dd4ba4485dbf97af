"""`make bench-fairness`: one client sends heavy requests, while a second asks for one run again and again."""

import argparse
import asyncio
import json
import multiprocessing
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat, takewhile
from multiprocessing.connection import Connection
from statistics import median
from typing import NamedTuple

from ..databases import Catalog, add_keep_option, databases_in
from ..load import at_random, drive, succeeded
from ..questions import DOSSIER
from ..serving import MEGABYTE, Server, cpu_seconds, kernelrank_server, postmaster_of, real_export
from .cases import CASES, targets_at, unfinished_bodies
from .client import Volley, body_of, send_volleys

SECOND_ADDRESS = "127.0.0.3"
TARGETS = {"median_ratio": 5, "longest_wait_ms": 250, "growth_mb": 300, "second_refused": 1}
_WARMING_REQUESTS = 300
_IDLE_SECONDS = 0.4
_SAMPLE_SECONDS = 0.1
# The server and its database are idle when they use under this share of a core for a moment.
_IDLE_SHARE, _MOMENT_SECONDS, _MOST_MOMENTS = 0.15, 0.2, 300
_UPLOAD_BYTES = 1_000_000
_HEADING = """\
| Case | The heavy client got | Median ÷ idle | Longest wait | Second refused | Growth in the case | Since the start |
|---|---|--:|--:|--:|--:|--:|"""


class Figures(NamedTuple):
    """Growth is since the server's start, for a case can reuse the memory that an earlier one left."""

    median_ratio: float
    longest_wait_ms: float
    growth_mb: float
    second_refused: int


def _ask_until_told(url: str, body: bytes, pipe: Connection) -> None:
    """The second client. It has a process of its own, so that the heavy client's work isn't in its times."""
    answered: Counter[bool] = Counter()

    def count(status: int, response: bytes) -> bool:
        answered[succeeded(status, response)] += 1
        return True

    idle = drive(url, at_random([body], _IDLE_SECONDS), connections=1, source=SECOND_ADDRESS)
    pipe.send(median(idle.latencies))
    bodies = takewhile(lambda _: not pipe.poll(), repeat(body))
    load = drive(url, bodies, connections=1, check=count, source=SECOND_ADDRESS)
    pipe.send((load.latencies, answered[False]))


def _wait_until_idle(*pids: int) -> None:
    for _ in range(_MOST_MOMENTS):
        before = sum(map(cpu_seconds, pids))
        time.sleep(_MOMENT_SECONDS)
        if sum(map(cpu_seconds, pids)) - before < _IDLE_SHARE * _MOMENT_SECONDS:
            return
    raise SystemExit("The server is still busy a minute after its last request.")


def _with_peak_memory(server: Server, work: Callable[[], Counter[str]]) -> tuple[Counter[str], int]:
    with ThreadPoolExecutor() as threads:
        working, peak = threads.submit(work), server.proportional_bytes()
        while not working.done():
            time.sleep(_SAMPLE_SECONDS)
            peak = max(peak, server.proportional_bytes())
        return working.result(), peak


def _measure(
    server: Server, name: str, volley: Volley, body: bytes, seconds: float, at_start: int
) -> Figures:
    processes = multiprocessing.get_context("fork")
    ours, theirs = processes.Pipe()
    second = processes.Process(target=_ask_until_told, args=(server.graphql_url, body, theirs), daemon=True)
    second.start()
    theirs.close()
    idle_median, before = ours.recv(), server.proportional_bytes()
    got, peak = _with_peak_memory(server, lambda: asyncio.run(send_volleys(server.base_url, volley, seconds)))
    ours.send("stop")
    waits, refused = ours.recv()
    second.join()
    figures = Figures(median(waits) / idle_median, max(waits) * 1000, (peak - at_start) / MEGABYTE, refused)
    cells = (
        f"`{name}`: {CASES[name].__doc__}",
        ", ".join(f"{times} × {outcome}" for outcome, times in got.most_common()),
        f"{figures.median_ratio:.1f}",
        f"{figures.longest_wait_ms:,.0f} ms",
        f"{refused} of {len(waits):,}",
        f"{(peak - before) / MEGABYTE:,.0f} MB",
        f"{figures.growth_mb:,.0f} MB",
    )
    print(f"| {' | '.join(cells)} |", flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.fairness", description=__doc__)
    add = parser.add_argument
    add("--cases", nargs="+", choices=CASES, default=list(CASES))
    add("--seconds", type=float, default=3, help="for which each case starts new requests")
    add("--runs", type=int, default=20_000, help="the size of the illustrative group")
    add("--generated-only", action="store_true", help="leave out the real export")
    add_keep_option(parser)
    options = parser.parse_args()
    with_export = bool(real_export()) and not options.generated_only
    catalog = Catalog(options.runs, one_group=True, with_export=with_export)
    measured = {}
    with (
        databases_in(options.keep) as databases,
        kernelrank_server(databases.current(catalog), response_cache=0) as server,
    ):
        targets = targets_at(server.graphql_url)
        one_run = body_of(DOSSIER.query, ref=targets.run["metadata"]["name"])
        drive(server.graphql_url, repeat(one_run, _WARMING_REQUESTS), connections=1, source=SECOND_ADDRESS)
        at_start = server.proportional_bytes()
        print(f"{catalog}. The server starts at {at_start / MEGABYTE:.0f} MB.\n\n{_HEADING}", flush=True)
        for name in options.cases:
            volley = CASES[name](targets)
            body = one_run.ljust(_UPLOAD_BYTES) if CASES[name] is unfinished_bodies else one_run
            _wait_until_idle(server.pid, postmaster_of(databases.cluster))
            measured[name] = _measure(server, name, volley, body, options.seconds, at_start)._asdict()
    print()
    for figure, target in TARGETS.items():
        missed = [name for name, figures in measured.items() if figures[figure] >= target]
        print(f"{figure} under {target}: {'missed by ' + ', '.join(missed) if missed else 'met'}")
    print(json.dumps({name: round(max(each[name] for each in measured.values()), 1) for name in TARGETS}))


if __name__ == "__main__":
    main()
