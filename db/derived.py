"""The columns that `catalog.columns` derives from manifests: naming them in statements, and filling them."""

from collections.abc import Callable

from ..catalog.columns import DERIVED
from ..catalog.manifests import stored_manifest
from .connections.opening import Connection

_BATCH = 5000


def names(table: str, prefix: str = "") -> str:
    return ", ".join(prefix + name for name in DERIVED[table].types)


def definitions(table: str) -> str:
    return ", ".join(f"{name} {sql_type}" for name, sql_type in DERIVED[table].types.items())


async def fill(connection: Connection, table: str, report: Callable[[str], None]) -> None:
    """Derive the columns of every row from its manifest, a batch at a time, in the open transaction."""
    source, key = ("run_manifests", "run_id") if table == "run_details" else (table, "id")
    total = await connection.fetchval(f"SELECT count(*) FROM {source} WHERE manifest IS NOT NULL")
    columns = f"({names(table)}) = ROW({names(table, 'd.')})"
    store = f"UPDATE {table} t SET {columns} FROM derived_{table} d WHERE d.id = t.{key}"
    if table != source:
        # A catalog of the first release has no details yet.
        store += f"; INSERT INTO {table} ({key}, {names(table)}) TABLE derived_{table} ON CONFLICT DO NOTHING"
    await connection.execute(
        f"""
        CREATE TEMP TABLE derived_{table} (id bigint, {definitions(table)});
        ALTER TABLE {table} DISABLE TRIGGER append_only;
        DECLARE of_{table} CURSOR FOR SELECT {key}, manifest FROM {source} WHERE manifest IS NOT NULL
        """
    )
    done = 0
    while rows := await connection.fetch(f"FETCH {_BATCH} FROM of_{table}"):
        records = [(key, *DERIVED[table].of(stored_manifest(text))) for key, text in rows]
        await connection.copy_records_to_table(f"derived_{table}", records=records)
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
