"""`make bench-upgrade`: migrating the release's catalogs, once with an interruption and then to the end."""

import argparse
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import psutil

from .databases import EXPORT, Catalog, Databases, add_keep_option, databases_in, sql
from .serving import CURRENT, MEGABYTE, SAMPLE_SECONDS, postmaster_of, real_export

_POLL_SECONDS = 0.1
_TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"
_WRITERS = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL"
_QUERY = """{
  runs(first: 50) { totalCount nodes { digest rank manifest } }
  comparisonGroups(first: 20) { totalCount nodes { id rankedCount leader { digest } } }
}"""


class Upgrade(NamedTuple):
    interrupted: bool
    seconds: float
    peak_bytes: int
    database_peak_bytes: int


def _row_counts(database_url: str) -> dict[str, int]:
    tables = [table for (table,) in sql(database_url, _TABLES)]
    return {table: sql(database_url, f'SELECT count(*) FROM "{table}"')[0][0] for table in tables}


def _interrupt_migration(database_url: str, after_seconds: float) -> bool:
    """Kill a migration this long after its first write. False if it had ended by then."""
    process = CURRENT.start(database_url, "migrate", stdout=subprocess.DEVNULL)
    while process.poll() is None and not sql(database_url, _WRITERS):
        time.sleep(_POLL_SECONDS)
    with suppress(psutil.TimeoutExpired):
        if process.wait(after_seconds):
            raise SystemExit("The migration failed.")
        return False
    process.kill()
    process.wait()
    return True


def _largest_private_bytes(postmaster: int) -> int:
    """Of PostgreSQL's processes, leaving out the buffers that they share."""
    sizes = [0]
    for process in psutil.Process(postmaster).children():
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            sizes.append(memory.rss - memory.shared)
    return max(sizes)


def _upgrade(databases: Databases, catalog: Catalog, interrupt_after: float) -> Upgrade:
    url = databases.copy_of_release(catalog)
    answer, counts = databases.release.run(url, "query", _QUERY).output, _row_counts(url)
    if interrupted := _interrupt_migration(url, interrupt_after):
        if databases.release.run(url, "query", _QUERY).output != answer or _row_counts(url) != counts:
            raise SystemExit(f"The interrupted migration changed the release's {catalog}.")
    else:
        url = databases.copy_of_release(catalog)

    database_peak = 0
    with ThreadPoolExecutor() as threads:
        migration = threads.submit(CURRENT.run, url, "migrate")
        while not migration.done():
            database_peak = max(database_peak, _largest_private_bytes(postmaster_of(databases.cluster)))
            time.sleep(SAMPLE_SECONDS * 5)
    used = migration.result()

    del counts["schema_migrations"]
    same_answer = json.loads(CURRENT.run(url, "query", _QUERY).output) == json.loads(answer)
    if not (same_answer and counts.items() <= _row_counts(url).items()):
        raise SystemExit(f"The migration changed what the release's {catalog} hold.")
    databases.keep(catalog)
    return Upgrade(interrupted, used.seconds, used.peak_bytes, database_peak)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.upgrade", description=__doc__)
    add = parser.add_argument
    add("--runs", type=int, default=1_000_000, help="the larger size; the other is a tenth")
    add("--interrupt-after", type=float, default=2, metavar="SECONDS", help="from the first write")
    add("--fill-only", action="store_true", help="only have the release import every benchmark's catalog")
    add_keep_option(parser)
    options = parser.parse_args()
    catalogs = Catalog(options.runs // 10), Catalog(options.runs)
    upgrades = []
    with databases_in(options.keep) as databases:
        if options.fill_only:
            for catalog in (
                *[EXPORT] * bool(real_export()),
                Catalog(options.runs // 10, plain=True),
                *catalogs,
            ):
                databases.fill_with_release(catalog)
            return
        print("| Catalog | Interrupted | Time | Peak memory | PostgreSQL's largest process |")
        print("|---|---|--:|--:|--:|", flush=True)
        for catalog in catalogs:
            upgrades.append(done := _upgrade(databases, catalog, options.interrupt_after))
            outcome = "Yes, and the release opened it whole" if done.interrupted else "No, it ended too soon"
            print(
                f"| {catalog} | {outcome} | {done.seconds:.1f} s | {done.peak_bytes / MEGABYTE:.0f} MB "
                f"| {done.database_peak_bytes / MEGABYTE:.0f} MB |",
                flush=True,
            )
    small, large = upgrades
    figures = {
        "interrupted": large.interrupted,
        "seconds": round(large.seconds, 1),
        "megabytes": round(large.peak_bytes / MEGABYTE),
        "memory_growth": round(large.peak_bytes / small.peak_bytes, 2),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
