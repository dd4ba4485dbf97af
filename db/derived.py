"""The columns that `catalog.columns` derives from manifests: naming them in statements, and filling them."""

from collections.abc import Callable
from typing import get_args, get_origin, get_type_hints

from asyncpg import Record

from ..catalog.columns import DERIVED, JsonText, SearchedJson
from ..catalog.manifests import stored_manifest
from .connections.pool import Connection

_BATCH = 5000
_SQL_TYPES = {
    str: "text",
    int: "integer",
    float: "float8",
    bool: "bool",
    JsonText: "json",
    SearchedJson: "jsonb",
}


def names(table: str, prefix: str = "") -> str:
    return ", ".join(prefix + name for name in DERIVED[table].columns._fields)


def sql_types(table: str) -> dict[str, str]:
    return {
        name: "text[]" if get_origin(hint) is list else _SQL_TYPES[(get_args(hint) or [hint])[0]]
        for name, hint in get_type_hints(DERIVED[table].columns).items()
    }


def definitions(table: str) -> str:
    return ", ".join(f"{name} {sql_type}" for name, sql_type in sql_types(table).items())


async def fill(connection: Connection, table: str, report: Callable[[str], None]) -> None:
    """Derive the columns of every row from its manifest, a batch at a time, in the open transaction."""
    source, key = ("run_manifests", "run_id") if table == "run_details" else (table, "id")
    total = await connection.fetchval(f"SELECT count(*) FROM {source} WHERE manifest IS NOT NULL")
    store = f"INSERT INTO run_details (run_id, {names(table)}) TABLE derived_{table}"
    if table == source:
        columns = f"({names(table)}) = ({names(table, 'd.')})"
        store = f"UPDATE {table} t SET {columns} FROM derived_{table} d WHERE d.id = t.id"
    await connection.execute(
        f"""
        CREATE TEMP TABLE derived_{table} (id bigint, {definitions(table)});
        ALTER TABLE {table} DISABLE TRIGGER append_only;
        DECLARE of_{table} CURSOR FOR SELECT {key}, manifest FROM {source} WHERE manifest IS NOT NULL
        """
    )
    done = 0
    while rows := await connection.fetch(f"FETCH {_BATCH} FROM of_{table}"):
        await connection.copy_records_to_table(
            f"derived_{table}", records=[_derived(table, row) for row in rows]
        )
        await connection.execute(f"ANALYZE derived_{table} (id); {store}; TRUNCATE derived_{table}")
        done += len(rows)
        report(f"Upgrading the catalog: {done:,} of {total:,} rows of {table}")
    await connection.execute(
        f"""
        CLOSE of_{table};
        DROP TABLE derived_{table};
        ALTER TABLE {table} ENABLE TRIGGER append_only;
        ANALYZE {table}
        """
    )


def _derived(table: str, row: Record) -> tuple[object, ...]:
    return row[0], *DERIVED[table].of(stored_manifest(row[1]))
