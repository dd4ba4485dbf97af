"""What each column of a team's table means."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ....catalog.units import NANOSECONDS_IN
from ...documents import Unreadable
from ...items import Notice
from ...mapping.spelling import stated
from ...options import ReadOptions
from ...tables.layout import Table, cleaned, column_key
from .measures import Measure

NEEDED = ("operation", "implementation", "gpu", "date")
# A role goes to the first of its names that the table has.
_ROLES = {
    "operation": ("op", "operator", "kernel", "kernel_name", "benchmark"),
    "implementation": ("impl", "solution", "provider", "variant"),
    "gpu": ("gpu_name", "gpu_type", "hardware", "device"),
    "date": ("timestamp", "observed_at", "datetime"),
    "project": (),
    "revision": ("commit", "git_commit", "git_sha"),
    "status": (),
    "correct": ("is_correct", "passed", "correctness"),
    "metric": (),
    "unit": ("units",),
    "statistic": ("stat",),
    "harness": (),
    "dtype": ("data_type", "precision"),
    "driver": ("driver_version",),
    "cuda": ("cuda_version",),
    "notes": ("note", "comment", "comments"),
}
_ROLE_NAMES = {name for role, others in _ROLES.items() for name in (role, *others)}
_BOUNDS = {(bound,): bound for bound in ("low", "high")} | {("ci", bound): bound for bound in ("low", "high")}


def is_known(column: str) -> bool:
    return column in _ROLE_NAMES or Measure.named(column).is_measured


@dataclass(slots=True)
class Columns:
    """`defaults` fill a column's empty cells, and stand for a column that the table lacks."""

    defaults: dict[str, str]
    roles: dict[str, str]
    value: Measure
    bounds: dict[str, Measure]
    other_measures: list[Measure]
    settings: list[str]
    notices: list[Notice] = field(default_factory=list)

    @property
    def measured(self) -> list[str]:
        return [measure.column for measure in (self.value, *self.bounds.values(), *self.other_measures)]


def columns_of(table: Table, options: ReadOptions) -> Columns:
    axes, ignored = set(map(column_key, options.axes)), set(map(column_key, options.ignored_columns))
    # pandas writes its row numbers in a first column that has no name.
    free = [
        key
        for key, title in table.titles.items()
        if key not in axes | ignored and (title or key != "column_1")
    ]
    roles: dict[str, str] = {}
    for role, aliases in _ROLES.items():
        if column := next((name for name in (role, *aliases) if name in free), None):
            roles[role] = column
            free.remove(column)

    defaults = {}
    given = {**stated(project=options.project, revision=options.revision), **options.settings}
    for name, value in given.items():
        key = column_key(name)
        defaults[roles.setdefault(key, key) if key in _ROLES else key] = cleaned(value)
    if missing := [role for role in NEEDED if role not in roles]:
        examples = " ".join(f"--set {role}={'2026-08-14' if role == 'date' else 'NAME'}" for role in missing)
        raise Unreadable(
            table.place,
            f"the table has no column for {', '.join(missing)}. Add or rename one, or where all rows "
            f"share the value, give it with {examples}.",
        )

    measures = [Measure.named(column) for column in free]
    bounds = {_BOUNDS[each.words]: each for each in measures if each.words in _BOUNDS and not each.statistic}
    measures = [measure for measure in measures if measure not in bounds.values()]
    value = _value_among(measures, table, options)
    others = [each for each in measures if each != value and each.is_measured and each.unit]
    # A speedup is worked out from the values. As a setting, it would leave each row alone in its group.
    unexplained = [
        each.column
        for each in measures
        if each != value and each not in others and "speedup" not in each.column
    ]
    said = [*(axes & table.titles.keys()), *(key for key in defaults if key not in roles.values())]
    notices = list(_notices(table, options, [column for column in unexplained if column not in said]))
    return Columns(defaults, roles, value, bounds, others, sorted({*unexplained, *said}), notices)


def _value_among(measures: list[Measure], table: Table, options: ReadOptions) -> Measure:
    """The column by which rows are ranked."""
    if options.value_column:
        chosen = [measure for measure in measures if measure.column == column_key(options.value_column)]
        if not chosen:
            raise Unreadable(
                table.place, f"--value names {options.value_column!r}, which is no column of values here."
            )
        return chosen[0]
    named = [measure for measure in measures if measure.is_measured and not measure.is_spread]
    timed = [measure for measure in measures if measure.unit in NANOSECONDS_IN and measure.column != "s"]
    candidates = named or timed
    times = [each for each in candidates if each.unit in NANOSECONDS_IN or each.column == "latency"]
    plain_times = [each for each in times if not each.statistic and each.metric("ns") == "latency"]
    called_value = [each for each in candidates if each.column == "value"]
    for narrowed in (candidates, called_value, times, plain_times):
        if len(narrowed) == 1:
            return narrowed[0]
    titles = ", ".join(table.titles[each.column] for each in candidates)
    if candidates:
        raise Unreadable(
            table.place, f"several columns could be ranked: {titles}. Choose with --value COLUMN."
        )
    raise Unreadable(
        table.place,
        "the table has no column of values. Name one like latency_ms, or choose it with --value COLUMN.",
    )


def _notices(table: Table, options: ReadOptions, unexplained: list[str]) -> Iterator[Notice]:
    name = table.document.name
    if titles := [table.titles[column] for column in unexplained if table.titles[column]]:
        yield Notice(
            f"{name}: any rows that differ in {', '.join(titles)} go to separate groups, and are not compared. "
            "--axis COLUMN confirms that a column describes the work, and --ignore COLUMN leaves it out."
        )
    for option, columns in (("--axis", options.axes), ("--ignore", options.ignored_columns)):
        for column in columns:
            if column_key(column) not in table.titles:
                yield Notice(f"{name} has no column {column!r}, which {option} names.")
