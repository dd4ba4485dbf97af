"""Which runs stand on a group's board, and in what order. Every ranking statement starts from here.

SQL finds the values. `catalog.ranking` decides which of them tie, and turns them into ranks.
"""

from typing import NamedTuple

from ...catalog.boards import TODAY, AsOf, BoardOptions, Clock, metric_lower_is_better
from ...catalog.ranking import Ladder, intervals_tie
from ...catalog.series import Mainline
from ..parameters import Parameters, all_of
from .paging import Key

# An entry `e` of a board has the `value` that it is ranked by, and its evidence `level` at the board's instant.
ORDER = (
    Key("e.value", "float8"),
    Key("-e.level", "smallint"),
    Key("e.observed_at", "timestamptz"),
    Key("e.digest", "text"),
)
ORDER_SQL = ", ".join(key.sql for key in ORDER)

LADDER_COLUMNS = ("sort_values", "lows", "highs", "group_source_native")

# Searching a series for its latest run takes about as long as passing over this many runs of a group.
_RUNS_PER_SEARCH = 8


class Moment(NamedTuple):
    """SQL for what holds of run `r` of group `g`, now or at some instant."""

    ranked: str = "r.ranked"
    # Of a row `p` of `series_runs`: that its run had arrived, and was neither retracted nor superseded.
    present: str = "NOT p.withdrawn"
    revision_order: str = "p.revision_order"
    evidence: str = "r.evidence"
    project: str = "r.project_id"
    source_native: str = "g.source_native"


NOW = Moment()


def todays_entries(group_id: str) -> str:
    return (
        f"SELECT *, sort_value AS value, evidence AS level FROM runs WHERE group_id = {group_id} AND ranked"
    )


def todays_source_native(group_id: str) -> str:
    """Whether the group's profile is SOURCE_NATIVE. Its ranked runs decide, or with none, all of its runs."""
    runs = f"SELECT FROM runs WHERE group_id = {group_id}"
    return f"""CASE WHEN EXISTS ({runs} AND ranked) THEN EXISTS ({runs} AND ranked AND source_native)
                    ELSE EXISTS ({runs} AND source_native) END"""


def first_run(group_id: str, condition: str = "true") -> str:
    """The first entry `e` of today's board that meets the condition."""
    best = f"SELECT * FROM ({todays_entries(group_id)}) e WHERE {condition} ORDER BY value FETCH FIRST ROW WITH TIES"
    return f"SELECT * FROM ({best}) e ORDER BY {ORDER_SQL} LIMIT 1"


def on_mainline(mainline: Mainline, bind: Parameters, alias: str = "p") -> str:
    """Of a row of `series_runs` or of `runs`."""
    return f"({alias}.branch IS NULL OR {alias}.branch = ANY({bind(mainline, 'text[]')}))"


def on_stored_mainline(alias: str) -> str:
    return f"({alias}.branch IS NULL OR {alias}.branch = ANY((SELECT mainline FROM catalog_state)::text[]))"


def current_run(series_id: str, environment_id: str, mainline: str, moment: Moment = NOW) -> str:
    """The id of a kernel's current run, or no row if its latest observation failed.

    This repeats `catalog.series.median_repeat`, and a property test holds the two together.
    """
    return f"""
        SELECT (array_agg(run_id ORDER BY sort_value, run_id))[count(*) / 2 + 1] AS id FROM (
            SELECT run_id, sort_value FROM series_runs p
            WHERE p.series_id = {series_id} AND p.environment_id = {environment_id} AND {mainline} AND {moment.present}
            ORDER BY observed_at DESC, {moment.revision_order} DESC FETCH FIRST ROW WITH TIES
        ) repeats
        HAVING count(*) = count(sort_value) AND count(*) > 0"""


def is_current(run_id: str, mainline: str) -> str:
    """Whether a ranked run of group `g` is its kernel's current run."""
    its_series = f"(SELECT series_id FROM series_runs WHERE run_id = {run_id})"
    return f"{run_id} = ({current_run(its_series, 'g.environment_id', mainline)})"


def current_runs(mainline: str, moment: Moment = NOW, project_id: int | None = None) -> str:
    """The whole rows of the current runs of group `g`.

    A kernel that was measured repeatedly takes one search, however many runs it has. The others need no search:
    where they are many, one pass over the group's runs finds them all.
    """
    series = """
        SELECT id FROM series
        WHERE (workload_id, protocol_id, metric, statistic, unit)
            = (g.workload_id, g.protocol_id, g.metric, g.statistic, g.unit)
          AND gpu = (SELECT gpu FROM environments WHERE id = g.environment_id)"""
    of_project = "true" if project_id is None else f"project_id = {project_id:d}"
    repeated = f"{series} AND repeated AND {of_project}"
    # The planner expects few rows of `unnest`, so it hashes them. It would scan a large subquery for each run.
    runs_of_repeated = f"""
        SELECT unnest(ARRAY(
            SELECT run_id FROM ({repeated}) s,
            LATERAL (SELECT run_id FROM series_runs WHERE series_id = s.id OFFSET 0) p
        ))"""
    return f"""
        SELECT r.* FROM (
            SELECT EXISTS ({series} AND NOT repeated OFFSET g.run_count / {_RUNS_PER_SEARCH}) AS in_one_pass OFFSET 0
        ) way, LATERAL ((
            SELECT * FROM (SELECT * FROM runs r WHERE group_id = g.id AND {moment.ranked} AND {of_project}) p
            WHERE in_one_pass AND {mainline} AND id NOT IN ({runs_of_repeated}) OFFSET 0
        ) UNION ALL (
            SELECT r.*
            FROM ({repeated} UNION ALL {series} AND NOT repeated AND {of_project} AND NOT in_one_pass) s,
            LATERAL ({current_run("s.id", "g.environment_id", mainline, moment)}) latest,
            LATERAL (SELECT * FROM runs WHERE id = latest.id OFFSET 0) r
        )) r"""


def current_entries(mainline: str, project_id: int | None = None) -> str:
    return (
        f"SELECT *, sort_value AS value, evidence AS level FROM ({current_runs(mainline, NOW, project_id)}) r"
    )


def current_leader(mainline: Mainline, bind: Parameters) -> str:
    """The id of the first current run of group `g`. In a group of very many kernels, that is mostly the all-time #1."""
    condition = on_mainline(mainline, bind)
    return f"""coalesce(
        (SELECT id FROM ({first_run("g.id")}) best WHERE {is_current("best.id", condition)}),
        (SELECT id FROM ({current_entries(condition)}) e ORDER BY {ORDER_SQL} LIMIT 1)
    )"""


def _ladder(entries: str, reach: str, next_value: str, has_intervals: str, source_native: str) -> str:
    """The values down to `reach`. With intervals, the next value is read too, because it may tie."""
    return f"""
        SELECT array_agg(value) AS sort_values, array_agg(low) FILTER (WHERE {has_intervals}) AS lows,
               array_agg(high) FILTER (WHERE {has_intervals}) AS highs, {source_native} AS group_source_native
        FROM (
            SELECT value, low, high FROM {entries} e
            WHERE value <= coalesce(CASE WHEN {has_intervals} THEN {next_value} END, {reach})
            ORDER BY value
        ) ladder"""


def todays_ladder(group_id: str, reach: str, when: str) -> str:
    entries, next_value = f"({todays_entries('its.id')})", f"next_sort_value(its.id, {reach})"
    ladder = _ladder(entries, reach, next_value, "its.has_intervals", "its.source_native")
    return f"SELECT ladder.* FROM groups its, LATERAL ({ladder}) ladder WHERE its.id = {group_id} AND {when}"


def ladder_from(
    values: list[float] | None, lows: list[float] | None, highs: list[float] | None, source_native: bool
) -> Ladder:
    """From the LADDER_COLUMNS of a row."""
    return Ladder(values or (), (lows, highs) if lows and highs and intervals_tie(source_native) else None)


def moment_at(as_of: AsOf | None, bind: Parameters, *, current: bool = False) -> Moment:
    if as_of is None:
        return NOW
    at, recorded = bind(as_of.at, "timestamptz"), as_of.clock is Clock.RECORDED
    arrived, made, lifted = (
        ("recorded_at", "recorded_at", "lift_recorded_at")
        if recorded
        else ("observed_at", "made_at", "lifted_at")
    )
    # A run's manifests describe it from the day that it ran, whenever this catalog got them.
    described_by = at if recorded else "'infinity'"

    def present(began: str) -> str:
        return f"""
            r.{arrived} <= {at} AND NOT EXISTS (
                SELECT FROM withdrawals w WHERE w.run_id = r.id AND {began} AND coalesce(w.{lifted} > {at}, true)
            )"""

    began = f"w.{made} <= {at}"
    ranked = f"r.sort_value IS NOT NULL AND {present(began)}"
    if current:
        # A current board goes by today's mainline, and by the branch that a run had then.
        began = f"CASE WHEN w.kind = 'off_mainline' THEN w.new_branch IS NOT NULL ELSE {began} END"
    return Moment(
        ranked=f"r.sort_value IS NOT NULL AND {present(began)}",
        present=f"(SELECT {present(began)} FROM runs r WHERE r.id = p.run_id)",
        # Before this migration all of an instant's runs were repeats, and a past board keeps its digest.
        revision_order=f"""
            CASE WHEN p.revision_order = 0 OR greatest({at}, (SELECT recorded_at FROM runs WHERE id = p.run_id)) < (
                SELECT applied_at FROM schema_migrations WHERE name = '0014_revision_order.sql'
            ) THEN 0 ELSE p.revision_order END""",
        evidence=f"""
            evidence_level(r.reproducible_at <= {described_by}, CASE WHEN r.confirmations > 0 THEN (
                SELECT count(DISTINCT account_id) FROM reruns WHERE run_id = r.id AND confirms AND {made} <= {at}
            ) END)""",
        project=f"CASE WHEN r.attributed_at <= {described_by} THEN r.project_id END",
        source_native=f"""
            (g.has_intervals AND EXISTS (
                SELECT FROM runs r WHERE r.group_id = g.id AND r.source_native AND {ranked}
            ))""",
    )


class Board:
    """The SQL of one set of options, for a statement in which `g` is the group."""

    def __init__(self, options: BoardOptions, bind: Parameters) -> None:
        self.is_todays = options == TODAY
        moment = moment_at(options.as_of, bind, current=options.current)
        self.has_intervals = "g.has_intervals" if options.by is None else "false"
        self._source_native = moment.source_native
        self.entries = todays_entries("g.id") if self.is_todays else _entries(options, moment, bind)
        # Today's board is read straight from its index. Any other is worked out once for each group.
        self.with_entries = f"WITH entries AS {'NOT ' * self.is_todays}MATERIALIZED ({self.entries})"

    def ladder(self, reach: str) -> str:
        """For a statement that has `with_entries`."""
        next_value = f"(SELECT min(value) FROM entries WHERE value > {reach})"
        if self.is_todays:
            next_value = f"next_sort_value(g.id, {reach})"
        return _ladder("entries", reach, next_value, self.has_intervals, self._source_native)


def _entries(options: BoardOptions, moment: Moment, bind: Parameters) -> str:
    source, value, conditions = "runs r", "r.sort_value", ["r.group_id = g.id", moment.ranked]
    if options.current:
        source, conditions = f"({current_runs(on_mainline(options.mainline, bind), moment)}) r", []
    if options.by is not None:
        source += " JOIN run_details d ON d.run_id = r.id"
        metric = f"(d.metrics -> {bind(options.by, 'text')})::float8"
        lower = metric_lower_is_better(options.by)
        value = metric if lower else f"-{metric}"
        conditions.append(f"{metric} > 0" if lower else f"{metric} IS NOT NULL")
    if options.evidence_at_least is not None:
        conditions.append(f"{moment.evidence} >= {bind(int(options.evidence_at_least), 'smallint')}")
    entries = f"""
        SELECT {value} AS value, {moment.evidence} AS level, r.observed_at, r.digest, r.low, r.high, r.id,
               coalesce({moment.project}, -r.implementation_id) AS entrant
        FROM {source}
        WHERE {all_of(conditions)}"""
    if options.best_per_project:
        return f"SELECT DISTINCT ON (e.entrant) * FROM ({entries}) e ORDER BY e.entrant, {ORDER_SQL}"
    return entries
