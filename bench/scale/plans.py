"""The plans that the server's own statements ran with, as PostgreSQL's auto_explain logs them."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..databases import sql
from .subject import Subject

# A table with fewer rows than this is read whole in about a millisecond.
_BIG = 10_000
_SEQUENTIAL_SCAN = re.compile(
    r"Seq Scan on (\w+).*actual rows=([\d.]+) loops=(\d+)\)(?:\n\s+Filter: .*\n\s+Rows Removed by Filter: (\d+))?"
)
_BUFFERS = re.compile(r"Buffers: shared(?: hit=(\d+))?(?: read=(\d+))?")
_SETTINGS = {
    "session_preload_libraries": "auto_explain",
    "auto_explain.log_analyze": "on",
    "auto_explain.log_buffers": "on",
    "auto_explain.log_timing": "off",
}
_THRESHOLD = "auto_explain.log_min_duration"
_EVERY_STATEMENT, _NO_STATEMENT = "0", "-1"


@dataclass(frozen=True)
class Plans:
    text: str

    @property
    def pages(self) -> int:
        """A plan's first count of buffers includes all those below it."""
        totals = (_BUFFERS.search(plan) for plan in self.text.split("Query Text:"))
        return sum(int(count) for total in totals if total for count in total.groups("0"))

    @property
    def big_tables_scanned(self) -> list[str]:
        scans = _SEQUENTIAL_SCAN.findall(self.text)
        return sorted(
            {
                table
                for table, kept, loops, removed in scans
                if (float(kept) + int(removed or 0)) * int(loops) >= _BIG
            }
        )


@contextmanager
def explainable(database_url: str) -> Iterator[None]:
    """Sessions that start in this block load auto_explain, which does nothing until `plans_of` turns it on."""
    [(database,)] = sql(database_url, "SELECT quote_ident(current_database())")
    try:
        for name, value in _SETTINGS.items():
            sql(database_url, f"ALTER DATABASE {database} SET {name} = '{value}'")
        yield
    finally:
        for name in _SETTINGS:
            sql(database_url, f"ALTER DATABASE {database} RESET {name}")


def plans_of(work: Callable[[], object], subject: Subject, log: Path) -> Plans:
    _explain(subject, _EVERY_STATEMENT)
    start = log.stat().st_size
    try:
        work()
        with log.open(errors="replace") as file:
            file.seek(start)
            return Plans(file.read())
    finally:
        _explain(subject, _NO_STATEMENT)


def _explain(subject: Subject, threshold: str) -> None:
    """Open sessions take this up, and keep their prepared statements."""
    subject.sql(f"ALTER SYSTEM SET {_THRESHOLD} = {threshold}")
    subject.sql("SELECT pg_reload_conf()")
    while subject.column(f"SHOW {_THRESHOLD}") != [threshold]:
        time.sleep(0.001)
