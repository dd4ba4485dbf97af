"""Reading boards: their ladders, pages, counts and neighbours. Groups are named by the ids of their rows."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from asyncpg import Record

from ...catalog.boards import TODAY, AsOf, BoardOptions
from ...catalog.ranking import Ladder
from ..connections.session import Session
from ..parameters import Parameters, all_of
from .board import LADDER_COLUMNS, ORDER, Board, first_run, ladder_from, moment_at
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


# The ladder is sent with the first row only.
_ENTRY = ", ".join(
    [
        *(f"CASE WHEN r.line = 1 THEN r.board_{name} END" for name in LADDER_COLUMNS),
        "r.level",
        "r.value",
        "g.id",
    ]
)


def _page(options: BoardOptions, window: Window, runs: Projection) -> tuple[str, list[Hashable]]:
    """The joins that give group `g` a row `r` for each entry of the page, and their arguments."""
    bind = Parameters()
    board = Board(options, bind)
    bounds, order_and_limit = window_clauses(ORDER, False, window, bind)
    # The page's last value is found first. A kept plan expects a small group, and would otherwise sort it all.
    side, direction, end = (">=", "DESC", "-Infinity") if window.from_end else ("<=", "", "Infinity")
    last_value = f"""coalesce((
        SELECT value FROM entries e WHERE {all_of(bounds)} ORDER BY value {direction} OFFSET {window.size:d} LIMIT 1
    ), '{end}')"""
    reach = "last.value"
    if window.from_end:
        reach = bind(window.before[0], "float8") if window.before else "'Infinity'"
    # The values of a first page are its ladder, unless intervals may tie.
    needs_ladder = board.has_intervals if window == Window(window.size) else "true"
    entries = (
        f"SELECT * FROM entries e WHERE {all_of(bounds)} AND e.value {side} last.value {order_and_limit}"
    )
    if not board.is_todays:
        entries = f"""
            SELECT r.*, e.value, e.level FROM ({entries}) e, LATERAL (SELECT * FROM runs WHERE id = e.id OFFSET 0) r"""
    # The page refers to the ladder only so that the ladder is read first, and once.
    sql = f"""
        LEFT JOIN LATERAL (
            {board.with_entries}
            SELECT page.*, {", ".join(f"ladder.{name} AS board_{name}" for name in LADDER_COLUMNS)}
            FROM (SELECT {last_value} AS value OFFSET 0) last,
            LATERAL ({board.ladder(reach, needs_ladder)}) ladder,
            LATERAL (SELECT *, row_number() OVER (ROWS CURRENT ROW) AS line FROM ({entries}) e
                     WHERE ladder.source_native IS NOT NULL) page
        ) r ON true
        {runs.joins}"""
    return sql, bind.values


def _standings(rows: list[Record], window: Window) -> Standings:
    if rows[0][VALUE] is None:
        return Standings(Page([], False), Ladder(()))
    values, *rest = rows[0][_LADDER]
    return Standings(page_of(rows, window), ladder_from(values or [row[VALUE] for row in rows], *rest))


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
        group: list(zip(map(ladder.rank, ladder.values), runs, strict=True)) for group, runs, ladder in boards
    }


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
