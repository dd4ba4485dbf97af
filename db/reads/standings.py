"""Reading boards: their ladders, pages, counts and neighbours. Groups are named by the ids of their rows."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from asyncpg import Record

from ...catalog.boards import TODAY, AsOf, BoardOptions
from ...catalog.ranking import Ladder
from ...catalog.series import Mainline
from ..connections.session import Session
from ..parameters import Parameters, all_of
from .board import LADDER_COLUMNS, ORDER, Board, current_leader, first_run, ladder_from, moment_at
from .paging import Page, Window, page_of, window_clauses
from .projection import Projection


async def fetch_ladders(
    session: Session, reach: Mapping[int, float], options: BoardOptions = TODAY
) -> dict[int, Ladder]:
    """For each group, its ladder as far down as the value given."""
    bind = Parameters()
    board = Board(options, bind)
    rows = await session.fetch(
        f"""
        SELECT g.id, ladder.*
        FROM {bind.rows(list(reach.items()), "integer", "float8")} AS wanted (id, reach)
        JOIN groups g USING (id),
        LATERAL ({board.with_entries} {board.ladder("wanted.reach")}) ladder
        """,
        *bind.values,
    )
    return {group: ladder_from(*ladder) for group, *ladder in rows}


# Where a row of a page of standings has its group's id, and its entry's value and evidence level.
_GROUP, VALUE, LEVEL = -1, -2, -3
_LADDER = slice(LEVEL - len(LADDER_COLUMNS), LEVEL)


class Standings(NamedTuple):
    """Each row starts with the columns of its run."""

    page: Page[Record]
    ladder: Ladder


async def fetch_standings(
    session: Session, groups: Sequence[int], options: BoardOptions, window: Window, runs: Projection
) -> dict[int, Standings]:
    page, arguments = _page(options, window, runs)
    bind = Parameters(arguments)
    wanted = bind.rows([(group,) for group in groups], "integer")
    rows = await session.fetch(
        f"SELECT {runs.columns}, {_ENTRY} FROM {wanted} AS wanted (id) JOIN groups g USING (id) {page}",
        *bind.values,
    )
    return {group: _standings(list(its), window) for group, its in groupby(rows, itemgetter(_GROUP))}


async def fetch_group_with_standings(
    session: Session, key: str, group: Projection, window: Window, runs: Projection
) -> tuple[Sequence[object], Standings] | None:
    """The columns of the group with this digest or comparison key, and a page of today's board."""
    page, arguments = _page(TODAY, window, runs)
    rows = await session.fetch(
        f"""
        SELECT {runs.columns}, {group.columns}, {_ENTRY}
        FROM (SELECT ${len(arguments) + 1}::text) AS wanted (key)
        JOIN LATERAL ({group.table.by_key} LIMIT 1) g ON true
        {group.joins}
        {page}
        """,
        *arguments,
        key,
    )
    return (rows[0][len(runs.expressions) :], _standings(rows, window)) if rows else None


_ENTRY = f"r.{', r.'.join(LADDER_COLUMNS)}, r.level, r.value, g.id"


def _page(options: BoardOptions, window: Window, runs: Projection) -> tuple[str, list[Hashable]]:
    """The joins that give group `g` a row `r` for each entry of the page, and their arguments."""
    bind = Parameters()
    board = Board(options, bind)
    bounds, order_and_limit = window_clauses(ORDER, False, window, bind)
    # The index orders by value alone. Reading the page's values first keeps a large group from being sorted whole.
    # The count is hidden in a subquery, because a planner that expects a smaller group would skip the index.
    by_value = f"""
        SELECT * FROM entries e WHERE {all_of(bounds)}
        ORDER BY value {"DESC" * window.from_end} FETCH FIRST (SELECT {window.size + 1:d}) ROWS WITH TIES"""
    entries = by_order = f"SELECT * FROM ({by_value}) e {order_and_limit}"
    if not board.is_todays:
        entries = f"""
            SELECT r.*, e.value, e.level FROM ({entries}) e, LATERAL (SELECT * FROM runs WHERE id = e.id OFFSET 0) r"""
        entries = runs.rows(entries, window.size, order_and_limit)
    # The values of a first page are its ladder, unless intervals may tie.
    needs_ladder = board.has_intervals if window == Window(window.size) else "true"
    # Only the last entry reads the ladder, and sends it.
    sql = f"""
        LEFT JOIN LATERAL (
            {board.with_entries}
            SELECT page.*, ladder.*
            FROM ({entries}) page LEFT JOIN LATERAL (
                SELECT * FROM ({board.ladder("page.value")} OFFSET 0) ladder
                WHERE {needs_ladder} AND page.id = (SELECT id FROM ({by_order}) e ORDER BY value DESC LIMIT 1)
                OFFSET 0
            ) ladder ON true
        ) r ON true
        {runs.joins}"""
    return sql, bind.values


def _standings(rows: list[Record], window: Window) -> Standings:
    if rows[0][VALUE] is None:
        return Standings(Page([], False), Ladder(()))
    ladder = next((ladder_from(*row[_LADDER]) for row in rows if row[_LADDER.start]), None)
    return Standings(page_of(rows, window), ladder or Ladder([row[VALUE] for row in rows]))


async def count_standings(session: Session, groups: Sequence[int], options: BoardOptions) -> dict[int, int]:
    bind = Parameters([tuple(groups)])
    board = Board(options, bind)
    count = "g.ranked_count" if board.is_todays else f"(SELECT count(*) FROM ({board.entries}) e)"
    rows = await session.fetch(
        f"SELECT g.id, {count} FROM groups g WHERE g.id = ANY($1::int[])", *bind.values
    )
    return {row[0]: row[1] for row in rows}


async def fetch_whole_boards(
    session: Session, groups: Sequence[int], options: BoardOptions
) -> dict[int, list[tuple[int, str]]]:
    """Every (rank, run digest) of each group."""
    bind = Parameters([tuple(groups)])
    board = Board(options, bind)
    rows = await session.fetch(
        f"""
        SELECT g.id, board.*
        FROM groups g, LATERAL (
            {board.with_entries}
            SELECT ARRAY(SELECT digest::text FROM entries ORDER BY value), ladder.*
            FROM ({board.ladder("'Infinity'")}) ladder
        ) board
        WHERE g.id = ANY($1::int[])
        """,
        *bind.values,
    )
    boards = ((group, runs, ladder_from(*ladder)) for group, runs, *ladder in rows)
    return {
        group: list(zip(ladder.ranks(ladder.values), runs, strict=True)) for group, runs, ladder in boards
    }


async def fetch_current_leaders(
    session: Session, groups: Sequence[int], mainline: Mainline
) -> dict[int, str]:
    bind = Parameters([tuple(groups)])
    rows = await session.fetch(
        f"""
        SELECT g.id, (SELECT digest FROM runs WHERE id = {current_leader(mainline, bind)})
        FROM groups g WHERE g.id = ANY($1::int[])
        """,
        *bind.values,
    )
    return {row[0]: row[1] for row in rows}


async def ranked_as_of(session: Session, runs: Sequence[str], as_of: AsOf) -> dict[str, bool]:
    bind = Parameters([tuple(runs)])
    rows = await session.fetch(
        f"SELECT r.digest, {moment_at(as_of, bind).ranked} FROM runs r WHERE r.digest = ANY($1::text[])",
        *bind.values,
    )
    return {row[0]: row[1] for row in rows}


async def fetch_neighbours(
    session: Session, values: Sequence[tuple[int, float]]
) -> dict[tuple[int, float], tuple[str | None, str | None]]:
    """For each group and value: the first run of the nearest better value, and of the nearest worse one."""
    bind = Parameters()
    better = "(SELECT max(sort_value) FROM runs WHERE group_id = wanted.id AND ranked AND sort_value < wanted.value)"
    rows = await session.fetch(
        f"""
        SELECT wanted.id, wanted.value,
               (SELECT digest FROM ({first_run("wanted.id", f"e.value = {better}")}) r),
               (SELECT digest FROM ({first_run("wanted.id", "e.value > wanted.value")}) r)
        FROM {bind.rows(values, "integer", "float8")} AS wanted (id, value)
        """,
        *bind.values,
    )
    return {(group, value): (better, worse) for group, value, better, worse in rows}


async def source_metric_names(session: Session) -> list[str]:
    return [row[0] for row in await session.fetch("SELECT name FROM source_metrics")]


async def metric_names_by_group(session: Session, groups: Sequence[int]) -> dict[int, list[str]]:
    rows = await session.fetch(
        """
        SELECT g.id, ARRAY(
            SELECT DISTINCT jsonb_object_keys(d.metrics)
            FROM runs r JOIN run_details d ON d.run_id = r.id WHERE r.group_id = g.id AND r.ranked
        )
        FROM unnest($1::int[]) g (id)
        """,
        groups,
    )
    return {row[0]: row[1] for row in rows}
