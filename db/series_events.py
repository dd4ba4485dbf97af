"""The events that follow from series: another project's taking the current lead, and a new step."""

import asyncio
from collections.abc import Sequence
from typing import cast

from asyncpg import Record

from ..catalog import steps
from ..catalog.boards import BoardOptions
from ..catalog.series import DEFAULT_MAINLINE
from ..catalog.trends import Point
from .connections.opening import Connection
from .connections.session import Session
from .parameters import Parameters
from .reads.board import Board, current_leader
from .reads.series import in_series, latest_points, points_in
from .reads.standings import fetch_ladders
from .writes import Write

_BATCH = 2000
_ENTRANT = "(SELECT coalesce(project_id, -implementation_id) FROM runs WHERE id = {})"


async def note_current_leaders(connection: Connection) -> None:
    """For a catalog that is being upgraded. It announces nothing."""
    bind = Parameters()
    leader = current_leader(DEFAULT_MAINLINE, bind)
    await connection.execute(f"UPDATE groups g SET announced_current_leader_id = {leader}", *bind.values)


async def announce_overtakings(write: Write, runs_added_after: int | None) -> None:
    """A project that still shares rank 1 has not been overtaken."""
    options = BoardOptions(current=True, mainline=write.mainline)
    bind = Parameters([write.at, runs_added_after])
    contested = await write.connection.fetch(
        f"""
        WITH touched AS (
            SELECT workload_id, protocol_id, environment_id FROM runs WHERE id > $2::bigint
            UNION
            SELECT workload_id, protocol_id, environment_id FROM runs WHERE id IN (
                SELECT run_id FROM withdrawals WHERE $1::timestamptz IN (recorded_at, lift_recorded_at)
            )
        ), led AS MATERIALIZED (
            SELECT g.id, g.announced_current_leader_id AS previous, {current_leader(write.mainline, bind)} AS leader
            FROM groups g JOIN touched USING (workload_id, protocol_id, environment_id)
        ), changed AS (
            SELECT *, {_ENTRANT.format("previous")} <> {_ENTRANT.format("leader")} AS by_another
            FROM led WHERE leader IS NOT NULL AND leader IS DISTINCT FROM previous
        ), kept AS (
            UPDATE groups g SET announced_current_leader_id = leader
            FROM changed WHERE g.id = changed.id AND by_another IS NOT TRUE
        )
        SELECT g.id, previous, leader, best.id AS rival, best.value
        FROM changed JOIN groups g USING (id) LEFT JOIN LATERAL (
            SELECT id, value FROM ({Board(options, bind).entries}) e
            WHERE entrant = {_ENTRANT.format("previous")} ORDER BY value LIMIT 1
        ) best ON true
        WHERE by_another ORDER BY g.id
        """,
        *bind.values,
    )
    if not contested:
        return
    reach = {row["id"]: row["value"] for row in contested if row["rival"]}
    ladders = await fetch_ladders(cast(Session, write.connection), reach, options)
    tied = {group for group, value in reach.items() if ladders[group].rank(value) == 1}
    await write.connection.execute(
        """
        WITH settled (id, previous, leader, overtaken) AS (
            SELECT * FROM unnest($2::int[], $3::bigint[], $4::bigint[], $5::bool[])
        ), noted AS (
            UPDATE groups g SET announced_current_leader_id = leader FROM settled WHERE g.id = settled.id
        )
        INSERT INTO events (at, kind, group_id, run_id, previous_leader_id)
        SELECT $1, 'overtaken', id, leader, previous FROM settled WHERE overtaken
        """,
        write.at,
        [row["id"] for row in contested],
        [row["previous"] for row in contested],
        [row["rival" if row["id"] in tied else "leader"] for row in contested],
        [row["id"] not in tied for row in contested],
    )


async def announce_steps(write: Write, runs_added_after: int) -> None:
    """Looks at the new points of each series that has some, and at the recent ones before them."""
    bind = Parameters([runs_added_after])
    passed = "p.sort_value IS NOT NULL"
    of_series = f"{in_series('grown.id', write.mainline, bind)} AND {passed}"
    cursor = await write.connection.cursor(
        f"""
        SELECT grown.id, grown.runs, date_part('epoch', s.announced_step_at) AS announced,
               {latest_points(of_series, f"{steps.RECENT_POINTS:d} + grown.runs - 1")} AS points
        FROM (
            SELECT series_id AS id, count(*) AS runs FROM series_runs p
            WHERE run_id > $1::bigint AND {in_series("series_id", write.mainline, bind)} AND {passed}
            GROUP BY series_id
        ) grown JOIN series s USING (id)
        WHERE EXISTS (SELECT FROM series_runs WHERE series_id = grown.id OFFSET {steps.FEWEST_POINTS - 1:d})
        """,
        *bind.values,
    )
    found: list[tuple[int, int]] = []
    while rows := await cursor.fetch(_BATCH):
        found += await asyncio.to_thread(_new_steps, rows)
    if found:
        await write.connection.execute(
            """
            WITH found AS (
                SELECT series_id, r.id, r.group_id, r.observed_at
                FROM unnest($2::int[], $3::bigint[]) f (series_id, run_id) JOIN runs r ON r.id = run_id
            ), noted AS (
                UPDATE series s SET announced_step_at = latest.at
                FROM (SELECT series_id, max(observed_at) AS at FROM found GROUP BY series_id) latest
                WHERE s.id = latest.series_id
            )
            INSERT INTO events (at, kind, group_id, run_id)
            SELECT $1, 'step_found', group_id, id FROM found ORDER BY series_id, observed_at
            """,
            write.at,
            *zip(*found, strict=True),
        )


def _new_steps(rows: Sequence[Record]) -> list[tuple[int, int]]:
    """Pairs of a series, and the first run at its new level."""
    return [
        (series, point.run)
        for series, new_runs, announced, packed in rows
        for point in _unannounced(points_in(packed), new_runs, announced)
    ]


def _unannounced(points: list[Point], new_runs: int, announced: float | None) -> list[Point]:
    values = [point.value for point in points if point.value]
    if new_runs == 1 and not steps.may_end_in_step(values[-steps.GLANCE_POINTS :]):
        return []
    # Earlier steps were confirmed before. At the start of these points they would also lack their context.
    earliest = len(points) - new_runs - steps.CONFIRMING_POINTS + 1
    return [
        points[step.index]
        for step in steps.find_steps(values)
        if step.index >= earliest and (announced is None or points[step.index].at > announced)
    ]
