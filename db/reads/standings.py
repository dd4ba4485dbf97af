"""Reading boards: their ladders, pages, counts and neighbours."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

from asyncpg import Record

from ...catalog.boards import TODAY, AsOf, BoardOptions
from ...catalog.ranking import Ladder
from ..connections.session import Session
from ..parameters import Parameters, all_of
from .board import ENTRY_STATE, ORDER, TODAYS_BOARD, Board, RunState, ladder_in, moment_at
from .paging import Window, page_of, window_clauses


async def fetch_ladders(
    session: Session, reach: Mapping[str, float], options: BoardOptions
) -> dict[str, Ladder]:
    """For each group, its ladder as far down as the value given."""
    bind = Parameters()
    board = Board(options, bind)
    rows = await session.fetch(
        f"""
        SELECT g.digest, board.*
        FROM {bind.rows(list(reach.items()), "text", "float8")} AS wanted (key, reach)
        JOIN groups g ON g.digest = wanted.key,
        LATERAL ({board.with_entries} {board.ladder("wanted.reach")}) board
        """,
        *bind.values,
    )
    return {row["digest"]: ladder_in(row) for row in rows}


class Standings(NamedTuple):
    """One page, in columns, which are several times quicker to decode than rows are."""

    values: list[float]
    evidence: list[int]
    runs: list[RunState]
    has_more: bool
    ladder: Ladder


async def fetch_standings(
    session: Session, groups: Sequence[str], options: BoardOptions, window: Window
) -> dict[str, Standings]:
    bind = Parameters()
    board = Board(options, bind)
    bounds, order_and_limit = window_clauses(ORDER, False, window, bind)
    if options == TODAY:
        bounds.append(_within_reach(bounds, window))
    sql = f"""
        SELECT g.digest, board.*, (SELECT sum(revision) FROM sources) AS sources_revision
        FROM {bind.each(groups)} AS wanted (key)
        JOIN groups g ON g.digest = wanted.key,
        LATERAL (
            {board.with_entries}
            SELECT page.*, ladder.*
            FROM (
                SELECT max(sort_value) AS reach, array_agg(sort_value) AS values,
                       array_agg(evidence) AS evidence, array_agg(digest::text) AS runs,
                       array_agg(evidence_now) AS evidence_now, array_agg(withdrawn) AS withdrawn
                FROM (SELECT * FROM entries e WHERE {all_of(bounds)} {order_and_limit}) e
            ) page, LATERAL ({board.ladder("page.reach")}) ladder
        ) board
        """
    # Only today's first page of one group is sure to be quick, and so may share a trip.
    shared = options == TODAY and len(groups) == 1 and window == Window(window.size)
    rows = await (session.look_up(sql, groups[0]) if shared else session.fetch(sql, *bind.values))
    return {row["digest"]: _standings_in(row, window) for row in rows if row["runs"]}


def _within_reach(bounds: list[str], window: Window) -> str:
    """The index tells at which value the page ends. A kept plan expects a small group, and would sort it all."""
    side, order, end = (">=", "DESC", "-Infinity") if window.from_end else ("<=", "", "Infinity")
    return f"""
        e.sort_value {side} coalesce((
            SELECT sort_value FROM entries e WHERE {all_of(bounds)}
            ORDER BY sort_value {order} OFFSET {window.size:d} LIMIT 1
        ), '{end}')"""


def _standings_in(row: Record, window: Window) -> Standings:
    page = page_of(row["values"], window)
    evidence, *state = (
        page_of(row[name], window).items for name in ("evidence", "runs", "evidence_now", "withdrawn")
    )
    runs = list(zip(*state, repeat(row["sources_revision"])))
    return Standings(page.items, evidence, runs, page.has_more, ladder_in(row))


async def count_standings(session: Session, groups: Sequence[str], options: BoardOptions) -> dict[str, int]:
    bind = Parameters()
    count = (
        "g.ranked_count" if options == TODAY else f"(SELECT count(*) FROM ({Board(options, bind).entries}) e)"
    )
    rows = await session.fetch(
        f"SELECT g.digest, {count} FROM groups g WHERE g.digest = ANY({bind(tuple(groups), 'text[]')})",
        *bind.values,
    )
    return {row[0]: row[1] for row in rows}


async def fetch_whole_boards(
    session: Session, groups: Sequence[str], options: BoardOptions
) -> dict[str, list[tuple[int, str]]]:
    """Every (rank, run digest) of each group."""
    bind = Parameters()
    board = Board(options, bind)
    rows = await session.fetch(
        f"""
        SELECT g.digest, board.*
        FROM groups g, LATERAL (
            {board.with_entries}
            SELECT ARRAY(SELECT digest::text FROM entries ORDER BY sort_value) AS runs, ladder.*
            FROM ({board.ladder("'Infinity'")}) ladder
        ) board
        WHERE g.digest = ANY({bind(tuple(groups), "text[]")})
        """,
        *bind.values,
    )
    ladders = ((row, ladder_in(row)) for row in rows)
    return {
        row["digest"]: list(zip(map(ladder.rank, ladder.values), row["runs"], strict=True))
        for row, ladder in ladders
    }


async def ranked_as_of(session: Session, runs: Sequence[str], as_of: AsOf) -> dict[str, bool]:
    bind = Parameters([tuple(runs)])
    rows = await session.fetch(
        f"SELECT r.digest, {moment_at(as_of, bind).ranked} FROM runs r WHERE r.digest = ANY($1::text[])",
        *bind.values,
    )
    return {row[0]: row[1] for row in rows}


async def fetch_neighbours(
    session: Session, places: Sequence[tuple[str, float]]
) -> dict[tuple[str, float], tuple[RunState | None, RunState | None]]:
    """For each group and value: the first run of the nearest better value, and of the nearest worse one."""
    bind = Parameters()
    nearest_better = (
        f"(SELECT max(sort_value) FROM ({TODAYS_BOARD.entries}) e WHERE sort_value < wanted.value)"
    )
    rows = await session.fetch(
        f"""
        SELECT wanted.key, wanted.value,
               {TODAYS_BOARD.first(ENTRY_STATE, f"e.sort_value = {nearest_better}")} AS better,
               {TODAYS_BOARD.first(ENTRY_STATE, "e.sort_value > wanted.value")} AS worse
        FROM {bind.rows(places, "text", "float8")} AS wanted (key, value)
        JOIN groups g ON g.digest = wanted.key
        """,
        *bind.values,
    )
    return {(row["key"], row["value"]): (row["better"], row["worse"]) for row in rows}


async def source_metric_names(session: Session) -> list[str]:
    return [row[0] for row in await session.fetch("SELECT name FROM source_metrics")]


async def metric_names_by_group(session: Session, groups: Sequence[str]) -> dict[str, list[str]]:
    rows = await session.fetch(
        """
        SELECT g.digest, ARRAY(
            SELECT DISTINCT jsonb_object_keys(m.metrics)
            FROM runs r JOIN run_manifests m ON m.run_id = r.id WHERE r.group_id = g.id AND r.ranked
        )
        FROM groups g WHERE g.digest = ANY($1::text[])
        """,
        groups,
    )
    return {row[0]: row[1] for row in rows}
