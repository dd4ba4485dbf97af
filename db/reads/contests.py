"""Projects against each other. They meet only inside groups: no value is ever averaged across two."""

from math import inf
from typing import NamedTuple

from ...catalog.boards import BoardOptions
from ...catalog.filters import GroupFilter
from ..connections.session import Session
from ..parameters import Parameters, all_of
from .board import ORDER_SQL, current_entries, first_run, on_mainline, todays_entries
from .filters import ScopeIds, group_conditions
from .paging import Key, Listing
from .standings import fetch_ladders

PODIUM = 3
# Over a row for each project in each group: groups entered, groups led, and podiums.
_COUNTS = """
    project_id, count(*), count(*) FILTER (WHERE leader = project_id), count(*) FILTER (WHERE best < podium_end)"""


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
            entries = current_entries(on_mainline(options.mainline, bind), project)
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
    [(with_intervals, has_most_runs)] = await session.fetch(
        f"""
        SELECT array_agg(g.id) FILTER (WHERE g.has_intervals), sum(g.run_count) > (SELECT max(id) / 2 FROM runs)
        FROM groups g WHERE {in_scope}
        """,
        *bind.values,
    )
    ladders = (
        await fetch_ladders(session, dict.fromkeys(with_intervals, inf), options) if with_intervals else {}
    )
    ends = [(group, ladder.start_of(PODIUM + 1)) for group, ladder in ladders.items()]
    tied = f"{bind.rows(ends, 'integer', 'float8')} AS tied (id, ends_at)"
    if options.current:
        tally = _tally_by_group(current_entries(on_mainline(options.mainline, bind)), in_scope, tied)
    elif has_most_runs:
        tally = _tally_by_project(in_scope, tied)
    else:
        tally = _tally_by_group(todays_entries("g.id"), in_scope, tied)
    # The list is made of the counts, so that a page and `totalCount` don't each work them out.
    counts, bind = await session.fetch(tally, *bind.values), Parameters()
    rows = bind.rows(list(map(tuple, counts)), "integer", "bigint", "bigint", "bigint")
    source = f"{rows} AS tally (project_id, entered, led, podiums)"
    keys = (*(Key(count, "bigint") for count in ("led", "podiums", "entered")), Key("-project_id", "integer"))
    columns = "(SELECT slug FROM projects WHERE id = project_id) AS slug, entered, led, podiums"
    return Listing("project_standings", columns, source, keys, (), tuple(bind.values), descending=True)


def _podium_end(entries: str) -> str:
    return f"""coalesce(
        tied.ends_at, (SELECT DISTINCT value FROM {entries} e ORDER BY value OFFSET {PODIUM} LIMIT 1), 'Infinity'
    )"""


def _tally_by_group(entries: str, in_scope: str, tied: str) -> str:
    return f"""
        SELECT {_COUNTS} FROM groups g LEFT JOIN {tied} USING (id), LATERAL (
            WITH entries AS MATERIALIZED (SELECT project_id, value, level, observed_at, digest FROM ({entries}) e)
            SELECT project_id, min(value) AS best, {_podium_end("entries")} AS podium_end,
                   (SELECT project_id FROM entries e ORDER BY {ORDER_SQL} LIMIT 1) AS leader
            FROM entries WHERE project_id IS NOT NULL GROUP BY project_id
        ) entrants
        WHERE {in_scope}
        GROUP BY project_id"""


def _tally_by_project(in_scope: str, tied: str) -> str:
    """For today's boards. It reads one index of all runs, which is quicker than reading most of the runs themselves."""
    return f"""
        WITH contested AS MATERIALIZED (
            SELECT g.id, (SELECT project_id FROM ({first_run("g.id")}) r) AS leader,
                   {_podium_end(f"({todays_entries('g.id')})")} AS podium_end
            FROM groups g LEFT JOIN {tied} USING (id) WHERE {in_scope}
        )
        SELECT {_COUNTS} FROM (
            SELECT project_id, group_id, min(sort_value) AS best FROM runs
            WHERE ranked AND project_id IS NOT NULL GROUP BY project_id, group_id
        ) entrants JOIN contested ON contested.id = group_id
        GROUP BY project_id"""
