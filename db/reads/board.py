"""Which runs stand on a group's board, and in what order. Every ranking statement starts from here.

SQL finds the values. `catalog.ranking.Ladder` turns them into ranks.
"""

from typing import NamedTuple

from asyncpg import Record

from ...catalog.boards import TODAY, AsOf, BoardOptions, Clock, metric_lower_is_better
from ...catalog.ranking import Ladder
from ..parameters import Parameters, all_of
from .paging import Key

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


class Moment(NamedTuple):
    """SQL for what holds of run `r` of group `g`, now or at some instant."""

    ranked: str = "r.ranked"
    evidence: str = "r.evidence"
    project: str = "r.project_id"
    source_native: str = "g.source_native"


def moment_at(as_of: AsOf | None, bind: Parameters) -> Moment:
    if as_of is None:
        return Moment()
    at, recorded = bind(as_of.at, "timestamptz"), as_of.clock is Clock.RECORDED
    arrived, made, lifted = (
        ("recorded_at", "recorded_at", "lift_recorded_at")
        if recorded
        else ("observed_at", "made_at", "lifted_at")
    )
    # A run's manifests describe it from the day that it ran, whenever this catalog got them.
    described_by = at if recorded else "'infinity'"
    return Moment(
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
        moment = moment_at(options.as_of, bind)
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
