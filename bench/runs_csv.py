"""The server's memory while it streams every run as CSV, at two sizes ten times apart."""

import argparse
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor, wait

from .databases import Catalog, add_keep_option, databases_in, sql
from .serving import MEGABYTE, SAMPLE_SECONDS, kernelrank_server

MOST_GROWTH = 1.25


def _download(url: str) -> tuple[int, int]:
    """Its lines and its bytes."""
    lines = size = 0
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        while piece := response.read(2**16):
            lines, size = lines + piece.count(b"\n"), size + len(piece)
    return lines, size


def _peak_bytes(database_url: str) -> int:
    [(runs,)] = sql(database_url, "SELECT count(*) FROM runs")
    with kernelrank_server(database_url) as server, ThreadPoolExecutor(1) as thread:
        before = peak = server.resident_bytes()
        began, reading = time.perf_counter(), thread.submit(_download, f"{server.base_url}/runs.csv")
        while wait([reading], SAMPLE_SECONDS).not_done:
            peak = max(peak, server.resident_bytes())
        (lines, size), seconds = reading.result(), time.perf_counter() - began
    if lines != runs + 1:
        raise SystemExit(f"The file has {lines - 1:,} rows, and the catalog has {runs:,} runs.")
    print(
        f"{runs:>9,} runs, {size / MEGABYTE:6.1f} MB in {seconds:5.1f} s, {runs / seconds:,.0f} rows a second. "
        f"The worker had {before / MEGABYTE:.0f} MB before, and {peak / MEGABYTE:.0f} MB at its peak."
    )
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000, help="the larger size (default: %(default)s)")
    add_keep_option(parser)
    arguments = parser.parse_args()
    with databases_in(arguments.keep) as databases:
        small, large = (
            _peak_bytes(databases.current(Catalog(runs))) for runs in (arguments.runs // 10, arguments.runs)
        )
    print(f"Ten times the runs take {large / small:.2f} times the memory. The limit is {MOST_GROWTH}.")
    raise SystemExit(large > small * MOST_GROWTH)


if __name__ == "__main__":
    main()
