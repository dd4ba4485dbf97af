"""Writing everything public as lines of `{table, row}`, which an import reads back."""

from collections import Counter
from collections.abc import Callable

import orjson

from ..db.connections.pool import Pool
from ..db.reads import exporting
from .formats.export import FORMAT_VERSION

_JSON_COLUMNS = ("manifest", "policy")


def _line(table: str, row: dict[str, object]) -> bytes:
    return orjson.dumps({"table": table, "row": row}, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z)


async def export_catalog(pool: Pool, write: Callable[[bytes], object]) -> Counter[str]:
    """Returns the number of rows of each table. The last line counts them, so truncation is noticed."""
    counts: Counter[str] = Counter()
    async with exporting.snapshot(pool) as connection:
        write(_line("kernelrank_start", {"version": FORMAT_VERSION}))
        for table, statement in exporting.TABLES.items():
            async for row in exporting.rows_of(connection, statement):
                columns = {
                    name: orjson.Fragment(value) if value and name in _JSON_COLUMNS else value
                    for name, value in row.items()
                }
                write(_line(table, columns))
                counts[table] += 1
        write(_line("kernelrank_end", {"rows": counts.total()}))
    return counts
