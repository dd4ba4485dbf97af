"""The event log, written in the transaction of each change."""

from collections.abc import Hashable

from ..catalog.events import EventKind
from .paging import Key, Listing
from .parameters import Parameters
from .session import Session
from .standings import TODAYS_BOARD
from .writes import Write

LIST_NAME = "events"


async def announce(write: Write, kind: EventKind, run_ids: str, *arguments: Hashable) -> None:
    """One event for each group of the runs that the query `run_ids` selects, naming the best of them."""
    bind = Parameters(arguments)
    await write.connection.execute(
        f"""
        INSERT INTO events (at, kind, group_id, run_id)
        SELECT DISTINCT ON (group_id) {bind(write.at, "timestamptz")}, {bind(kind.value, "text")}, group_id, id
        FROM runs WHERE id IN ({run_ids})
        ORDER BY group_id, sort_value, id
        """,
        *bind.values,
    )


async def settle_groups(write: Write) -> None:
    """Tally the groups that this write announced a change in, and announce their new leaders."""
    await write.connection.execute(
        f"""
        WITH settled AS (
            SELECT g.id, g.announced_leader_id AS previous, {TODAYS_BOARD.first("e.id")} AS leader, tally.*
            FROM groups g, LATERAL (
                SELECT count(*) AS run_count, count(*) FILTER (WHERE ranked) AS ranked_count,
                       array_agg(DISTINCT source_id) AS source_ids, bool_or(source_native) AS source_native,
                       bool_or(low <= high) AS has_intervals, max(observed_at) AS last_observed_at
                FROM runs WHERE group_id = g.id
            ) tally
            WHERE g.id IN (SELECT group_id FROM events WHERE at = $1)
        ), tallied AS (
            UPDATE groups g
            SET run_count = s.run_count, ranked_count = s.ranked_count, source_ids = s.source_ids,
                source_native = s.source_native, has_intervals = s.has_intervals,
                last_observed_at = s.last_observed_at, announced_leader_id = s.leader
            FROM settled s WHERE g.id = s.id
        )
        INSERT INTO events (at, kind, group_id, run_id, previous_leader_id)
        SELECT $1, 'leader_changed', id, leader, previous FROM settled
        WHERE leader IS DISTINCT FROM previous
        ORDER BY id
        """,
        write.at,
    )


def listing(kinds: tuple[EventKind, ...] | None, group_id: int | None, project_id: int | None) -> Listing:
    bind, conditions = Parameters(), []
    if kinds is not None:
        conditions.append(f"e.kind = ANY({bind(tuple(kind.value for kind in kinds), 'text[]')})")
    if group_id is not None:
        conditions.append(f"e.group_id = {bind(group_id, 'integer')}")
    if project_id is not None:
        project = bind(project_id, "integer")
        conditions.append(
            f"EXISTS (SELECT FROM runs WHERE id IN (e.run_id, e.previous_leader_id) AND project_id = {project})"
        )
    columns = """
        e.at, e.kind,
        (SELECT digest FROM groups WHERE id = e.group_id) AS group,
        (SELECT digest FROM runs WHERE id = e.run_id) AS run,
        (SELECT digest FROM runs WHERE id = e.previous_leader_id) AS previous_leader,
        (SELECT uuid FROM attestations WHERE id = e.attestation_id) AS attestation"""
    return Listing(
        LIST_NAME, columns, "events e", (Key("e.id", "bigint"),), tuple(conditions), tuple(bind.values)
    )


async def latest_id(session: Session) -> int:
    latest: int = (await session.fetch("SELECT coalesce(max(id), 0) FROM events"))[0][0]
    return latest
