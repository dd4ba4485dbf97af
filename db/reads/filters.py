"""Filters as conditions on a run `r` or a group `g`.

Ids and enums are written into the text. As parameters they would share one kept plan, and the plan that
suits a source with half of the runs walks the whole table for a source with few.
"""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

import orjson

from ...catalog.filters import GroupFilter, RunFilter
from ...catalog.names import gpu_words
from ...catalog.refs import Kind, parse_ref
from ...catalog.series import SHORTEST_COMMIT, is_commit
from ..connections.session import Session
from ..parameters import Parameters, all_of

# No row has this id, so a reference that matched nothing filters out everything.
NOTHING = 0


class ScopeIds(NamedTuple):
    """A filter's references as ids, which the planner has statistics for."""

    source: int | None = None
    operations: tuple[int, ...] | None = None
    project: int | None = None
    protocol: int | None = None
    environments: tuple[int, ...] | None = None
    group: int | None = None
    upload: int | None = None


def gpu_condition(gpu: str, bind: Parameters) -> str:
    return f"gpu_words @> {bind(tuple(gpu_words(gpu)), 'text[]')}" if gpu_words(gpu) else "false"


async def environments_with_gpu(session: Session, gpu: str) -> tuple[int, ...]:
    # A write may add an environment together with its runs, so the two must be read in one state.
    session.snapshot, bind = True, Parameters()
    rows = await session.fetch(f"SELECT id FROM environments WHERE {gpu_condition(gpu, bind)}", *bind.values)
    return tuple(row[0] for row in rows)


async def source_named(session: Session, name: str) -> int:
    rows = await session.fetch(
        "SELECT id FROM sources WHERE lower($1) IN (slug, lower(name)) ORDER BY slug = lower($1) DESC",
        name.strip(),
    )
    return rows[0][0] if rows else NOTHING


async def upload_id(session: Session, uuid: UUID | None) -> int:
    session.snapshot = True
    rows = await session.fetch("SELECT id FROM uploads WHERE uuid = $1", uuid)
    return rows[0][0] if rows else NOTHING


def revision_condition(revision: str, bind: Parameters) -> str:
    """On an implementation `i`. Either side may have the shorter form of a commit."""
    if not is_commit(commit := revision.strip().lower()):
        return f"i.revision = {bind(revision.strip(), 'text')}"
    shorter = (revision.strip(), *(commit[:length] for length in range(SHORTEST_COMMIT, len(commit))))
    return f"""(
        i.revision = ANY({bind(shorter, "text[]")})
        OR (i.revision ~>=~ {bind(commit, "text")} AND i.revision ~<~ {bind(commit + "g", "text")}
            AND i.revision ~ '^[0-9a-f]+$')
    )"""


def _implementation_conditions(wanted: RunFilter, bind: Parameters) -> list[str]:
    conditions = [] if wanted.revision is None else [revision_condition(wanted.revision, bind)]
    if (name := wanted.implementation) is not None:
        digest = bind(parse_ref(name, Kind.IMPLEMENTATION).whole_digest, "text")
        conditions.append(f"(lower(i.name) = lower({bind(name.strip(), 'text')}) OR i.digest = {digest})")
    return conditions


def _one_of(column: str, literals: Sequence[str]) -> str:
    return f"{column} IN ({', '.join(sorted(set(literals)))})" if literals else "false"


def id_among(column: str, ids: Sequence[int]) -> str:
    return _one_of(column, [f"{each:d}" for each in ids])


def _conditions_of_measuring(alias: str, ids: ScopeIds) -> list[str]:
    conditions = []
    if ids.protocol is not None:
        conditions.append(f"{alias}.protocol_id = {ids.protocol:d}")
    if ids.environments is not None:
        conditions.append(id_among(f"{alias}.environment_id", ids.environments))
    return conditions


def run_conditions(wanted: RunFilter, ids: ScopeIds, bind: Parameters) -> list[str]:
    conditions = _conditions_of_measuring("r", ids)
    if ids.source is not None:
        conditions.append(f"r.source_id = {ids.source:d}")
    if ids.project is not None:
        conditions.append(f"r.project_id = {ids.project:d}")
    if ids.operations is not None:
        conditions.append(
            f"""r.workload_id IN (
                SELECT w.id FROM workloads w JOIN operations o ON o.digest = w.operation_digest
                WHERE {id_among("o.id", ids.operations)}
            )"""
        )
    if of_implementation := _implementation_conditions(wanted, bind):
        conditions.append(
            f"r.implementation_id IN (SELECT id FROM implementations i WHERE {all_of(of_implementation)})"
        )
    if ids.group is not None:
        conditions.append(f"r.group_id = {ids.group:d}")
    if ids.upload is not None:
        conditions.append(f"r.upload_id = {ids.upload:d}")
    if wanted.branch is not None:
        conditions.append(f"r.branch = {bind(wanted.branch, 'text')}")
    if wanted.status is not None:
        conditions.append(_one_of("r.status", [f"'{status.value}'" for status in wanted.status]))
    if wanted.evidence_at_least:
        conditions.append(f"r.evidence >= {wanted.evidence_at_least:d}")
    if wanted.observed_after is not None:
        conditions.append(f"r.observed_at >= {bind(wanted.observed_after, 'timestamptz')}")
    if wanted.observed_before is not None:
        conditions.append(f"r.observed_at < {bind(wanted.observed_before, 'timestamptz')}")
    return conditions


def group_conditions(wanted: GroupFilter, ids: ScopeIds, bind: Parameters) -> list[str]:
    conditions = _conditions_of_measuring("g", ids)
    if ids.source is not None:
        conditions.append(f"g.source_ids @> ARRAY[{ids.source:d}]")
    if ids.project is not None:
        conditions.append(f"g.id IN (SELECT group_id FROM runs WHERE project_id = {ids.project:d})")
    if ids.operations is not None:
        conditions.append(id_among("g.operation_id", ids.operations))
    if wanted.family is not None:
        family = bind(wanted.family.lower(), "text")
        conditions.append(f"g.operation_id IN (SELECT id FROM operations WHERE family = {family})")
    if wanted.metric is not None:
        conditions.append(f"g.metric = {bind(wanted.metric.lower(), 'text')}")
    if wanted.min_ranked_runs is not None:
        conditions.append(f"g.ranked_count >= {bind(wanted.min_ranked_runs, 'integer')}")
    if wanted.dtype is not None:
        dtype = bind(wanted.dtype.lower(), "text")
        # `fp8` finds `fp8_e4m3`. A suite has the dtypes of its operation.
        conditions.append(
            f"""EXISTS (
                SELECT FROM workloads w LEFT JOIN operations o ON o.digest = w.operation_digest,
                            unnest(coalesce(nullif(w.dtypes, '{{}}'), o.dtypes)) dtype
                WHERE w.id = g.workload_id AND {dtype} IN (dtype, split_part(dtype, '_', 1))
            )"""
        )
    for name, size in wanted.axes:
        axis = bind(orjson.dumps({name: size}).decode(), "jsonb")
        conditions.append(
            f"""(g.workload_id IN (SELECT id FROM workloads WHERE cases @> jsonb_build_array({axis}))
                 OR g.operation_id IN (SELECT id FROM operations WHERE constants @> {axis}))"""
        )
    return conditions
