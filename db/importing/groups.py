"""Giving groups their key and title, as soon as the manifests that these come from are known."""

import orjson
from asyncpg import Record

from ...catalog.digests import abbreviated
from ...catalog.grouping import comparison_key
from ...catalog.names import group_title
from ..connections.pool import Connection
from .outcome import Outcome

_BATCH = 2000
_KEY_PARTS = """
    w.operation_digest AS operation, w.digest AS workload, w.correctness_key AS correctness,
    coalesce(g.metric || ':' || g.statistic || ':' || g.unit, 'none') AS metric"""


def _key(row: Record) -> str | None:
    if row["operation"] is None:
        return None
    parts = ("operation", "workload", "protocol", "environment", "correctness", "metric")
    return comparison_key(**{part: row[part] for part in parts})


def _title(row: Record) -> str:
    subject = row["subject"] or f"Workload {abbreviated(row['workload'], 8)}"
    return group_title(subject, orjson.loads(row["axes"] or "{}"), row["gpu"])


async def describe_groups(connection: Connection) -> None:
    cursor = await connection.cursor(
        f"""
        SELECT g.id, o.id AS operation_id, coalesce(o.name, g.subject) AS subject, e.gpu,
               CASE WHEN w.manifest ->> 'kind' = 'WorkloadCase'
                    THEN (w.cases -> 0) - ARRAY(SELECT jsonb_object_keys(o.constants)) END AS axes,
               p.digest AS protocol, e.digest AS environment, {_KEY_PARTS}
        FROM groups g
        JOIN workloads w ON w.id = g.workload_id
        JOIN protocols p ON p.id = g.protocol_id
        JOIN environments e ON e.id = g.environment_id
        LEFT JOIN operations o ON o.digest = w.operation_digest
        WHERE g.operation_id IS NULL
          AND (g.title = '' OR o.id IS NOT NULL OR (g.key IS NULL AND w.manifest IS NOT NULL))
        """
    )
    while rows := await cursor.fetch(_BATCH):
        await connection.execute(
            """
            UPDATE groups g SET operation_id = d.operation_id, key = d.key, title = d.title
            FROM unnest($1::int[], $2::int[], $3::text[], $4::text[]) d (id, operation_id, key, title) WHERE g.id = d.id
            """,
            *zip(*((row["id"], row["operation_id"], _key(row), _title(row)) for row in rows), strict=True),
        )


async def check_claimed_keys(connection: Connection, outcome: Outcome) -> None:
    """Runs with no measurement have a key and no group, so theirs are always worked out here."""
    differing, first = 0, None
    async for row in connection.cursor(
        f"""
        SELECT s.place, s.claimed_key, s.protocol, s.environment, {_KEY_PARTS}
        FROM staged_runs s
        JOIN workloads w ON w.digest = s.workload AND w.manifest IS NOT NULL
        LEFT JOIN groups g ON g.digest = s.group_digest
        WHERE s.claimed_key IS NOT NULL AND (s.group_digest IS NULL OR s.claimed_key <> g.key)
        ORDER BY s.seq
        """,
        prefetch=_BATCH,
    ):
        if _key(row) != row["claimed_key"]:
            differing, first = differing + 1, first or row["place"]
    if differing:
        outcome.warnings.append(
            f"{differing} of the runs came with a comparison key that differs from the computed one, "
            f"which is used. The first is at {first}."
        )
