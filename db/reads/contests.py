"""Projects against each other. They meet only inside groups: no value is ever averaged across two."""

from math import inf
from typing import NamedTuple

from ...catalog.boards import BoardOptions
from ...catalog.filters import GroupFilter
from ..connections.session import Session
from ..parameters import Parameters, all_of
from .board import ORDER_SQL, current_entries, first_run, on_mainline
from .filters import ScopeIds, group_conditions
from .paging import Key, Listing
from .standings import fetch_ladders

PODIUM = 3


class BestValues(NamedTuple):
    """The best sort values of two projects in one group."""

    group: int
    metric: str
    unit: str
    has_intervals: bool
    ours: float
    theirs: float


def shared_groups(
    project_id: int, rival_id: int, wanted: GroupFilter, ids: ScopeIds, options: BoardOptions
) -> Listing:
    """The groups where both projects have a ranked run, with the digest of each one's best."""
    bind = Parameters()
    best = "SELECT group_id, min(sort_value) AS best FROM runs WHERE project_id = {:d} AND ranked GROUP BY group_id"
    source, digests = "groups g", []
    for side, project in (("ours", project_id), ("theirs", rival_id)):
        source += f" JOIN ({best.format(project)}) {side}_ever ON {side}_ever.group_id = g.id"
        if options.current:
            entries = current_entries(on_mainline(options.mainline, bind), f"s.project_id = {project:d}")
            first = f"SELECT value AS best, digest FROM ({entries}) e ORDER BY {ORDER_SQL} LIMIT 1"
            source += f" JOIN LATERAL ({first}) {side} ON true"
            digests.append(f"{side}.digest AS {side}")
        else:
            source += f" JOIN LATERAL (SELECT {side}_ever.best) {side} ON true"
            first = first_run("g.id", f"e.value = {side}.best AND e.project_id = {project:d}")
            digests.append(f"(SELECT digest FROM ({first}) r) AS {side}")
    columns = ", ".join(digests)
    conditions = tuple(group_conditions(wanted, ids, bind))
    # Released cursors carry this list's name.
    return Listing("meetings", columns, source, (Key("g.id", "integer"),), conditions, tuple(bind.values))


async def fetch_best_values(session: Session, shared: Listing) -> list[BestValues]:
    rows = await session.fetch(
        f"""
        SELECT g.id, g.metric, g.unit, g.has_intervals, ours.best, theirs.best
        FROM {shared.source} WHERE {all_of(shared.conditions)}
        """,
        *shared.arguments,
    )
    return [BestValues(*row) for row in rows]


async def project_standings(
    session: Session, wanted: GroupFilter, ids: ScopeIds, options: BoardOptions
) -> Listing:
    """Most groups led first, then most podiums, then most groups entered.

    Without intervals, a podium ends at the fourth distinct value. That repeats the rule of dense ranks, to
    spare reading every ladder, and a property test holds the two together.
    """
    bind = Parameters()
    in_scope = all_of(group_conditions(wanted, ids, bind))
    rows = await session.fetch(
        f"SELECT g.id FROM groups g WHERE {in_scope} AND g.has_intervals", *bind.values
    )
    ladders = await fetch_ladders(session, {row[0]: inf for row in rows}, options) if rows else {}
    ends = [(group, ladder.start_of(PODIUM + 1)) for group, ladder in ladders.items()]
    tied = f"{bind.rows(ends, 'integer', 'float8')} AS tied (id, podium_end)"
    tally = (
        _current_tally(in_scope, tied, on_mainline(options.mainline, bind))
        if options.current
        else _tally(in_scope, tied)
    )
    keys = (*(Key(count, "bigint") for count in ("led", "podiums", "entered")), Key("-project_id", "integer"))
    columns = "(SELECT slug FROM projects WHERE id = project_id) AS slug, entered, led, podiums"
    return Listing(
        "project_standings", columns, f"({tally}) tally", keys, (), tuple(bind.values), descending=True
    )


def _tally(in_scope: str, tied: str) -> str:
    return f"""
        WITH contested AS MATERIALIZED (
            SELECT g.id, (SELECT project_id FROM ({first_run("g.id")}) r) AS leader, coalesce(tied.podium_end, (
                SELECT DISTINCT sort_value FROM runs WHERE group_id = g.id AND ranked
                ORDER BY sort_value OFFSET {PODIUM} LIMIT 1
            ), 'Infinity') AS podium_end
            FROM groups g LEFT JOIN {tied} USING (id)
            WHERE {in_scope}
        )
        SELECT project_id, count(*) AS entered, count(*) FILTER (WHERE leader = project_id) AS led,
               count(*) FILTER (WHERE best < podium_end) AS podiums
        FROM (
            SELECT project_id, group_id, min(sort_value) AS best FROM runs
            WHERE ranked AND project_id IS NOT NULL
              AND {"true" if in_scope == "true" else "group_id IN (SELECT id FROM contested)"}
            GROUP BY project_id, group_id
        ) entries JOIN contested ON contested.id = group_id
        GROUP BY project_id"""


def _current_tally(in_scope: str, tied: str, mainline: str) -> str:
    return f"""
        SELECT project_id, count(DISTINCT g.id) AS entered, count(*) FILTER (WHERE line = 1) AS led,
               count(DISTINCT g.id) FILTER (WHERE coalesce(value < podium_end, rank <= {PODIUM})) AS podiums
        FROM groups g LEFT JOIN {tied} USING (id), LATERAL (
            SELECT project_id, value, dense_rank() OVER (ORDER BY value) AS rank,
                   row_number() OVER (ORDER BY {ORDER_SQL}) AS line
            FROM ({current_entries(mainline)}) e
        ) entries
        WHERE {in_scope} AND project_id IS NOT NULL
        GROUP BY project_id"""
