"""Which runs stand on a group's board, and in what order. Every ranking query starts from here.

SQL finds the values. `catalog.ranking.Ladder` turns them into ranks.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import repeat
from typing import NamedTuple

from asyncpg import Record

from ..catalog.boards import TODAY, AsOf, BoardOptions, Clock, metric_lower_is_better
from ..catalog.ranking import Ladder
from .paging import Key, Window, page_of, window_clauses
from .parameters import Parameters, all_of
from .session import Session

# What can change about a run: (digest, evidence level, withdrawn, revision of the sources).
RunState = tuple[str, int, bool, int]

ORDER = (
    Key("e.sort_value", "float8"),
    Key("-e.evidence", "smallint"),
    Key("e.observed_at", "timestamptz"),
    Key("e.digest", "text"),
)
IN_ORDER = "ORDER BY " + ", ".join(key.sql for key in ORDER)


def run_state(run: str, evidence: str = "evidence") -> str:
    return f"ROW({run}.digest::text, {run}.{evidence}, {run}.withdrawn, (SELECT sum(revision) FROM sources))"


class _Moment(NamedTuple):
    """SQL for what holds of run `r` of group `g`, now or at some instant."""

    ranked: str = "r.ranked"
    evidence: str = "r.evidence"
    project: str = "r.project_id"
    source_native: str = "g.source_native"


def _moment(as_of: AsOf | None, bind: Parameters) -> _Moment:
    if as_of is None:
        return _Moment()
    at, recorded = bind(as_of.at, "timestamptz"), as_of.clock is Clock.RECORDED
    arrived, made, lifted = (
        ("recorded_at", "recorded_at", "lift_recorded_at")
        if recorded
        else ("observed_at", "made_at", "lifted_at")
    )
    # A run's manifests describe it from the day that it ran, whenever this catalog got them.
    described_by = at if recorded else "'infinity'"
    return _Moment(
        ranked=f"""
            r.sort_value IS NOT NULL AND r.{arrived} <= {at} AND NOT EXISTS (
                SELECT FROM withdrawals w
                WHERE w.run_id = r.id AND w.{made} <= {at} AND coalesce(w.{lifted} > {at}, true)
            )""",
        evidence=f"""
            evidence_level(r.reproducible_at <= {described_by}, CASE WHEN r.confirmations > 0 THEN (
                SELECT count(DISTINCT account_id) FROM reruns WHERE run_id = r.id AND confirms AND {made} <= {at}
            ) END)""",
        project=f"CASE WHEN r.attributed_at <= {described_by} THEN r.project_id END",
        source_native=f"""
            (g.source_native AND EXISTS (
                SELECT FROM runs WHERE group_id = g.id AND source_native AND {arrived} <= {at}
            ))""",
    )


class Board:
    """The SQL of one set of options, for a statement in which `g` is the group."""

    def __init__(self, options: BoardOptions, bind: Parameters) -> None:
        moment = _moment(options.as_of, bind)
        source, value, conditions = "runs r", "r.sort_value", ["r.group_id = g.id", moment.ranked]
        self.overlaps_tie = f"(g.has_intervals AND NOT {moment.source_native})"
        if options.by is not None:
            source += " JOIN run_manifests m ON m.run_id = r.id"
            metric = f"(m.metrics -> {bind(options.by, 'text')})::float8"
            lower = metric_lower_is_better(options.by)
            value = metric if lower else f"-{metric}"
            conditions.append(f"{metric} > 0" if lower else f"{metric} IS NOT NULL")
            self.overlaps_tie = "false"
        if options.evidence_at_least is not None:
            conditions.append(f"{moment.evidence} >= {bind(int(options.evidence_at_least), 'smallint')}")
        self.entries = f"""
            SELECT {value} AS sort_value, {moment.evidence} AS evidence, r.observed_at, r.digest, r.low, r.high,
                   r.id, r.evidence AS evidence_now, r.withdrawn,
                   coalesce({moment.project}, -r.implementation_id) AS entrant
            FROM {source}
            WHERE {all_of(conditions)}"""
        if options.best_per_project:
            self.entries = f"""
                SELECT DISTINCT ON (e.entrant) e.* FROM ({self.entries}) e
                ORDER BY e.entrant, {IN_ORDER.removeprefix("ORDER BY")}"""
        # Today's board is read straight from its index. Any other is worked out once for each group.
        self.with_entries = f"WITH entries AS {'NOT ' * (options == TODAY)}MATERIALIZED ({self.entries})"

    def ladder(self, reach: str, when: str = "true") -> str:
        """The values down to `reach`, and the next ones too if they might tie with it. Needs `entries`."""
        return f"""
            SELECT array_agg(sort_value) AS ladder,
                   array_agg(low) FILTER (WHERE rule.overlaps_tie) AS lows,
                   array_agg(high) FILTER (WHERE rule.overlaps_tie) AS highs
            FROM (SELECT {self.overlaps_tie} AS overlaps_tie OFFSET 0) rule, LATERAL (
                SELECT sort_value, low, high FROM entries
                WHERE {when} AND sort_value <= coalesce(
                    (SELECT min(sort_value) FROM entries WHERE rule.overlaps_tie AND sort_value > {reach}), {reach}
                )
                ORDER BY sort_value
            ) rungs"""

    def first(self, columns: str, condition: str = "true") -> str:
        return f"(SELECT {columns} FROM ({self.entries}) e WHERE {condition} {IN_ORDER} LIMIT 1)"


TODAYS_BOARD = Board(TODAY, Parameters())
ENTRY_STATE = run_state("e", "evidence_now")


def ladder_in(row: Record) -> Ladder:
    return Ladder(row["ladder"] or (), (row["lows"], row["highs"]) if row["lows"] else None)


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
        f"SELECT r.digest, {_moment(as_of, bind).ranked} FROM runs r WHERE r.digest = ANY($1::text[])",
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


async def last_change(session: Session) -> datetime:
    """Nothing can be recorded at or before this instant any more."""
    changed_at: datetime = (await session.fetch("SELECT changed_at FROM catalog_state"))[0][0]
    return changed_at
