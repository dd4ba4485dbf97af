"""Projects against each other. They meet only inside groups: no value is ever averaged across two."""

from typing import NamedTuple

from ...catalog.boards import TODAY
from ...catalog.filters import GroupFilter
from ..connections.session import Session
from ..parameters import Parameters, all_of
from .board import ENTRY_STATE, TODAYS_BOARD
from .filters import ScopeIds, group_conditions
from .paging import Key, Listing
from .standings import fetch_ladders

PODIUM = 3


class Meeting(NamedTuple):
    """The best sort values of two projects in one group."""

    group: str
    unit: str
    overlaps_tie: bool
    ours: float
    theirs: float


def meetings(project_id: int, rival_id: int, wanted: GroupFilter, ids: ScopeIds) -> Listing:
    bind = Parameters()
    projects = {"ours": f"{project_id:d}", "theirs": f"{rival_id:d}"}
    source = "groups g" + "".join(
        f"""
        JOIN (
            SELECT group_id, min(sort_value) AS best FROM runs WHERE project_id = {project} AND ranked GROUP BY group_id
        ) {side} ON {side}.group_id = g.id"""
        for side, project in projects.items()
    )
    columns = ", ".join(
        f"{TODAYS_BOARD.first(ENTRY_STATE, f'e.sort_value = {side}.best AND e.entrant = {project}')} AS {side}"
        for side, project in projects.items()
    )
    conditions = tuple(group_conditions(wanted, ids, bind))
    return Listing("meetings", columns, source, (Key("g.id", "integer"),), conditions, tuple(bind.values))


async def fetch_meetings(session: Session, met: Listing) -> list[Meeting]:
    rows = await session.fetch(
        f"""
        SELECT g.digest, g.unit, {TODAYS_BOARD.overlaps_tie}, ours.best, theirs.best
        FROM {met.source} WHERE {all_of(met.conditions)}
        """,
        *met.arguments,
    )
    return [Meeting(*row) for row in rows]


async def project_standings(session: Session, wanted: GroupFilter, ids: ScopeIds) -> Listing:
    """Most groups led first, then most podiums, then most groups entered."""
    bind = Parameters()
    in_scope = all_of(group_conditions(wanted, ids, bind))
    rows = await session.fetch(
        f"SELECT g.digest FROM groups g WHERE {in_scope} AND {TODAYS_BOARD.overlaps_tie}", *bind.values
    )
    ladders = await fetch_ladders(session, {row[0]: float("inf") for row in rows}, TODAY) if rows else {}
    # Where only equal values tie, the podium ends at the fourth distinct one. Elsewhere the ladder says where.
    ends = [(group, ladder.start_of(PODIUM + 1)) for group, ladder in ladders.items()]
    source = f"""(
        WITH contested AS MATERIALIZED (
            SELECT g.id, {TODAYS_BOARD.first("e.entrant")} AS leader, coalesce(tied.podium_end, (
                SELECT DISTINCT sort_value FROM ({TODAYS_BOARD.entries}) e ORDER BY sort_value OFFSET {PODIUM} LIMIT 1
            ), 'Infinity') AS podium_end
            FROM groups g LEFT JOIN {bind.rows(ends, "text", "float8")} AS tied (key, podium_end) ON tied.key = g.digest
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
        GROUP BY project_id
    ) tally"""
    keys = (*(Key(count, "bigint") for count in ("led", "podiums", "entered")), Key("-project_id", "integer"))
    columns = "(SELECT slug FROM projects WHERE id = project_id) AS key, entered, led, podiums"
    return Listing("project_standings", columns, source, keys, (), tuple(bind.values), descending=True)
