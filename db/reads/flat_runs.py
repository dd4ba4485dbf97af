"""Runs as flat rows, a batch at a time. No connection is kept between batches."""

from typing import NamedTuple

from asyncpg import Record

from ...catalog.errors import Invalid
from ...catalog.filters import RunFilter
from ..connections.pool import Pool
from ..connections.session import Session
from ..parameters import Parameters, all_of
from .filters import DTYPES, ScopeIds, run_conditions
from .projection import joined

MOST_AXIS_COLUMNS = 2000


def _each(table: str, alias: str, column: str) -> str:
    return joined(f"SELECT * FROM {table} WHERE id = {column}", alias)


# What a run or a group `r` measures, and where.
CONDITIONS = {
    "operation": "o.name",
    "settings": "o.settings",
    "dtype": f"array_to_string(array_remove({DTYPES}, 'unknown'), ' ')",
    "cases": "w.case_count",
    "gpu": "e.gpu",
    "driver": "e.driver",
    "cuda": "e.cuda_toolkit",
    "protocol": "p.name",
}
_AXES = "coalesce(o.constants, '{}') || coalesce(w.axes::jsonb, '{}')"
_OPERATION = joined("SELECT * FROM operations WHERE digest = w.operation_digest", "o")
_CONDITION_JOINS = f"""
    {_each("workloads", "w", "r.workload_id")} {_OPERATION}
    {_each("environments", "e", "r.environment_id")} {_each("protocols", "p", "r.protocol_id")}"""
COLUMNS = {
    **CONDITIONS,
    "project": "owner.name",
    "implementation": "coalesce(i.name, i.digest)",
    "revision": "nullif(i.revision, 'unknown')",
    "branch": "r.branch",
    "license": "i.license",
    "status": "r.status::text",
    "metric": "d.metric",
    "statistic": "d.statistic",
    "unit": "d.unit",
    "value": "d.value",
    "low": "nullif(r.low, 'Infinity')",
    "high": "nullif(r.high, '-Infinity')",
    "observed_at": """to_char(r.observed_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')""",
    "ranked": "r.ranked",
    "withdrawn": "(r.withdrawn AND is_corrected(r.id))",
    "source": "coalesce(s.attribution, s.name)",
    "source_license": "s.license",
    "illustrative": "s.illustrative",
    "group_id": "'grp_' || substr(g.digest, 8)",
    "group": "g.label",
    "digest": "r.digest",
}


class Selection(NamedTuple):
    """The runs that meet `condition`, of those that were stored when it was made, and the names of their axes."""

    condition: str
    arguments: tuple[object, ...]
    last_id: int
    axes: list[str]


async def select(session: Session, wanted: RunFilter, ids: ScopeIds) -> Selection:
    bind = Parameters()
    condition = all_of(run_conditions(wanted, ids, bind))
    [(last_id, axes)] = await session.fetch(
        f"""
        SELECT (SELECT coalesce(max(id), 0) FROM runs), ARRAY(
            SELECT DISTINCT axis COLLATE "C" FROM workloads w
            LEFT JOIN operations o ON o.digest = w.operation_digest, jsonb_object_keys({_AXES}) axis
            WHERE w.id IN (SELECT workload_id FROM runs r WHERE {condition})
            ORDER BY 1 LIMIT {MOST_AXIS_COLUMNS + 1}
        )
        """,
        *bind.values,
    )
    if len(axes) > MOST_AXIS_COLUMNS:
        raise Invalid(
            f"These runs have more than {MOST_AXIS_COLUMNS:,} axes, each of which is a column. Narrow the filter."
        )
    return Selection(condition, tuple(bind.values), last_id, axes)


async def fetch_batch(pool: Pool, selection: Selection, after_id: int, size: int) -> list[Record]:
    """Each row has the `COLUMNS`, its axes as JSON, and its id."""
    count = len(selection.arguments)
    return await pool.fetch(
        f"""
        SELECT {", ".join(COLUMNS.values())}, {_AXES}, r.id
        FROM (
            SELECT * FROM runs r
            WHERE {selection.condition} AND r.id > ${count + 1}::bigint AND r.id <= ${count + 2}::bigint
            ORDER BY r.id LIMIT {size:d}
        ) r
        {_CONDITION_JOINS}
        {_each("implementations", "i", "r.implementation_id")} {_each("projects", "owner", "r.project_id")}
        {_each("sources", "s", "r.source_id")} {_each("groups", "g", "r.group_id")}
        {joined("SELECT * FROM run_details WHERE run_id = r.id", "d")}
        ORDER BY r.id
        """,
        *selection.arguments,
        after_id,
        selection.last_id,
    )


async def fetch_conditions(pool: Pool, group_digest: str) -> Record:
    """A group's `CONDITIONS`, and then its axes as JSON."""
    [row] = await pool.fetch(
        f"SELECT {', '.join(CONDITIONS.values())}, {_AXES} FROM groups r {_CONDITION_JOINS} WHERE r.digest = $1",
        group_digest,
    )
    return row
