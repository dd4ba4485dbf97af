"""The roles that a table's columns can have, and the names by which each is known."""

from dataclasses import dataclass, field

from .measures import Measure

NEEDED = ("operation", "implementation", "gpu", "date")
# A role goes to the first of its names that the table has.
_NAMES = {
    "operation": ("op", "operator", "kernel", "kernel_name", "benchmark"),
    "implementation": ("impl", "solution", "provider", "variant"),
    "gpu": ("gpu_name", "gpu_type", "hardware", "device"),
    "date": ("timestamp", "observed_at", "datetime"),
    "project": (),
    "revision": ("commit", "git_commit", "git_sha"),
    "branch": ("git_branch",),
    "license": ("licence",),
    "repository": ("repo",),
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
BRANCH_COLUMNS = ("branch", *_NAMES["branch"])
VERDICTS = ("status", "correct", "error")
ORIGIN_ROLES = ("license", "repository")
NAMED_ROLES = tuple(_NAMES)
# The others are given only by an option, or by the name of a measurement.
ROLES = (*NAMED_ROLES, "error", "value", "low", "high", "measurement")
_ROLE_NAMES = {name for role, others in _NAMES.items() for name in (role, *others)}


def role_names(role: str) -> tuple[str, ...]:
    return (role, *_NAMES[role])


def role_meant(name: str) -> str:
    """Options take the licence and the repository by any of their names."""
    return next((role for role in ORIGIN_ROLES if name in _NAMES[role]), name)


def is_known(column: str) -> bool:
    return column in _ROLE_NAMES or Measure.named(column).is_known


@dataclass(slots=True)
class Columns:
    """`defaults` fill a column's empty cells, and stand for a column that the table lacks.

    `values` holds the column to rank by, under None. In a wide table it holds one for each implementation.
    """

    defaults: dict[str, str] = field(default_factory=dict)
    roles: dict[str, list[str]] = field(default_factory=dict)
    values: list[tuple[str | None, Measure]] = field(default_factory=list)
    bounds: dict[str, Measure] = field(default_factory=dict)
    other_measures: list[Measure] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    project_names: set[str] = field(default_factory=set)
    # A tool's names are long, and its times can be a few nanoseconds.
    of_a_tool: bool = False
    # Triton's tables have no convention for a failure, so no cell but a positive number is a value.
    of_a_report: bool = False

    @property
    def measured(self) -> list[str]:
        measures = (*(measure for _, measure in self.values), *self.bounds.values(), *self.other_measures)
        return [measure.column for measure in measures]
