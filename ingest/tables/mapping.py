"""The one mapping from rows of named cells to manifests."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ...catalog.branches import branch_named
from ...catalog.digests import Json
from ...catalog.display import NOT_CHECKED
from ...catalog.errors import Invalid
from ...catalog.manifests import Manifest, RunStatus, build_manifest
from ...catalog.measurements import primary_measurement
from ...catalog.names import slug_of
from ...catalog.origins import Origin
from ..files.documents import Document
from ..flags import flags
from ..items import Implementation, Item, Notice, Place, Remark, Run, Skipped
from ..mapping.checking import checked
from ..mapping.hardware import typed_hardware
from ..mapping.observations import observed_at
from ..mapping.recent import Recent
from ..mapping.settings import work_of
from ..mapping.sourceless import named_implementation
from ..mapping.spelling import UNKNOWN, clipped, dtype_named, stated, token
from ..options import ReadOptions
from .assignment import Assignment
from .conventions import NO_VALUE, Conventions
from .layout import Row, Table, column_key
from .measures import Measure
from .roles import NEEDED, ORIGIN_ROLES, VERDICTS, Columns
from .triton import marks_a_failure
from .values import failure_in, measured, statistic_of
from .verdicts import Verdict, verdict_of

_SUMMARIES = {"geomean", "geometric_mean"}
_LONGEST_NAME = 100
_LONGEST_LABEL = 200
# Elsewhere, `none` and `n/a` stand for an empty cell.
_ALWAYS_MEANT = ("implementation",)


class _Rows:
    def __init__(self, columns: Columns, conventions: Conventions, options: ReadOptions) -> None:
        self._columns = columns
        self._conventions = conventions
        self._options = options
        self._recent = Recent()
        self._passing = set(map(column_key, options.passing))
        self._prefixes = {name: f"{column_key(name)}_" for name, _ in columns.values if name}
        self._unchecked: dict[str, None] = {}
        self._marked_failed: dict[str, Place] = {}
        self._origins: dict[tuple[str, ...], str] = {}
        self._no_address: tuple[str, Place] | None = None
        self._metrics: dict[tuple[str, ...], str] = {}
        self._slugs = Counter(
            slug_of(name) for name in {_plain(name): name for name in columns.project_names}.values()
        )

    def items_of(self, row: Row, name: str | None, measure: Measure) -> list[Item]:
        """The run whose value stands under `measure`. In a wide table, `name` is its implementation's."""
        columns, recent = self._columns, self._recent
        cells = row.cells | {key: value for key, value in columns.defaults.items() if not row.cells.get(key)}
        said, verdict = self._by_role(cells, name)
        status, values = self._outcome(row.place, cells, said, measure, verdict.status)
        if not values and status is RunStatus.PASSED:
            return [Skipped("rows with no value")]
        self._check_metric(said, values)
        labels = {token(key): clipped(cells[key]) for key in columns.labels if cells[key]}
        labels |= stated(branch=branch_named(said.get("branch", "")))
        if status is RunStatus.PASSED and not verdict.checked:
            labels["correctness"] = NOT_CHECKED
            self._unchecked[said["implementation"]] = None

        # Whatever is hashed is in one letter case, so that GEMM and gemm meet. Titles keep their spelling.
        settings = {key: self._conventions.setting(cells[key], key) for key in columns.settings if cells[key]}
        dtype = dtype_named(said.get("dtype") or UNKNOWN)
        operation, case = work_of(said["operation"].casefold(), settings, dtype, recent, said["operation"])
        harness = said.get("harness", "").casefold() or UNKNOWN
        method = (harness, statistic_of(measure, said), said.get("timer"))
        protocol = recent.get(("protocol", *method), lambda: _protocol(*method))
        machine = (said["gpu"], _version(said.get("driver", "")), _version(said.get("cuda", "")))
        environment = recent.get(("environment", *machine), lambda: _environment(*machine))
        implementation = self._implementation(row.place, said, operation.manifest, environment)

        instant, assumed = observed_at(self._conventions.dates.read(said["date"]), self._options)
        spec = {
            "implementationDigest": implementation.digest,
            "workloadDigest": case.digest,
            "protocolDigest": protocol.digest,
            "environmentDigest": environment.digest,
            "status": status.value,
            **values,
            "observedAt": instant,
        }
        manifest = build_manifest(
            "BenchmarkRun",
            spec,
            name=slug_of(f"row {said['implementation']} {case.name}"),
            title=clipped(f"{said['implementation']} · {said['operation']} · {environment.title}"),
            description=clipped(said.get("notes", ""), 2000) or None,
            labels=labels or None,
        )
        run = Run(manifest, row.place, self._options.source_slug)
        return [*assumed, operation, case, protocol, environment, implementation, run]

    def _by_role(self, cells: dict[str, str], name: str | None) -> tuple[dict[str, str], Verdict]:
        """The row's text for each role that is no verdict, and the verdict of the others."""
        by_role = {
            role: [cells[key] for key in named if self._speaks_of(key, name)]
            for role, named in self._columns.roles.items()
        }
        said = {
            role: " ".join(filter(None, texts)) for role, texts in by_role.items() if role not in VERDICTS
        }
        longest = _LONGEST_LABEL if self._columns.of_a_tool else _LONGEST_NAME
        said = _checked_names(said | stated(implementation=name), longest)
        statuses, checks, errors = (by_role.get(role, ()) for role in VERDICTS)
        return said, verdict_of(statuses, checks, errors, self._passing)

    def _outcome(
        self, place: Place, cells: dict[str, str], said: dict[str, str], measure: Measure, status: RunStatus
    ) -> tuple[RunStatus, Json]:
        """The status, which the value's cell may turn into a failure, and the measurements."""
        cell = cells[measure.column]
        failure = failure_in(cell)
        if self._columns.of_a_report and marks_a_failure(cell):
            failure, cells = RunStatus.INCOMPLETE_EVIDENCE, cells | {measure.column: ""}
        if status is RunStatus.PASSED and failure:
            status = failure
            self._marked_failed.setdefault(cell, place)
        try:
            return status, measured(measure, cells, said, self._columns, self._conventions.numbers)
        except Invalid:
            if status is RunStatus.PASSED:
                raise
            return status, {}  # What a failed run left in place of a value is no reason to refuse the table.

    def _implementation(
        self, place: Place, said: dict[str, str], operation: Manifest, environment: Manifest
    ) -> Implementation:
        name, project = said["implementation"], said.get("project")
        revision, origin = _version(said.get("revision", "")), self._origin(said, place)
        hardware = environment.spec["hardware"]
        return self._recent.get(
            (operation.digest, environment.digest, name, project, revision, origin),
            lambda: named_implementation(
                self._symbol(name, project), operation, hardware, project, revision, name, origin
            ),
        )

    def remarks(self, document: str) -> Iterator[Notice]:
        if names := list(self._unchecked):
            listed = ", ".join(names[:10]) + f" and {len(names) - 10} more" * (len(names) > 10)
            yield Notice(f"{document}: rows of {listed} were not checked for correctness. They stay ranked.")
        for cell, place in self._marked_failed.items():
            yield Notice(f"{place}: the value {cell} is read as a failure, here and in any later row.")
        if self._no_address:
            cell, place = self._no_address
            yield Notice(
                f"{place}: the repository {cell!r} is no address, and is left out, as is any like it."
            )

    def _origin(self, said: dict[str, str], place: Place) -> Origin:
        """A column that differs among one kernel's rows may describe the work, as a model's repository does."""
        origin = Origin(*map(said.get, ORIGIN_ROLES))
        for role in filter(said.get, ORIGIN_ROLES):
            kernel = (
                said.get(key, "").casefold() for key in ("operation", "implementation", "project", "revision")
            )
            first = self._origins.setdefault((role, *kernel), said[role])
            if first.casefold() != said[role].casefold():
                column = self._columns.roles[role][0]
                raise Invalid(
                    f"{said['implementation']} has the {role} {said[role]!r} here, and {first!r} in an earlier row. "
                    f"Give it one, or another name or revision. If the column describes the work, add "
                    f"{flags([('axis', column)])}."
                )
        # A word such as `private` must not say that the source is available.
        if origin.repository and not re.fullmatch(r"\S+[/:]\S+", origin.repository):
            self._no_address = self._no_address or (origin.repository, place)
            return Origin(origin.license)
        return origin

    def _speaks_of(self, column: str, name: str | None) -> bool:
        """In a wide table, `ours_correct` says nothing of the other implementations."""
        owners = [owner for owner, prefix in self._prefixes.items() if column.startswith(prefix)]
        return not owners or name == max(owners, key=len)

    def _symbol(self, name: str, project: str | None) -> str:
        """`CUDA C` and `CUDA C++` have one slug, which alone would give their implementations one digest."""
        shares_slug = project and self._slugs[slug_of(project)] > 1 and not _plain(project).isalnum()
        return (f"{name} ({project})" if shares_slug else name).casefold()

    def _check_metric(self, said: dict[str, str], values: Json) -> None:
        """`time` and `kernel_time` are both latency. Where one table has both, they are different things."""
        if said.get("metric") and (primary := primary_measurement(values)):
            written = "_".join(Measure.named(said["metric"]).words)
            first = self._metrics.setdefault((primary.metric, primary.statistic, primary.unit), written)
            if first != written:
                column = self._columns.roles["metric"][0]
                raise Invalid(
                    f"the metrics {first} and {written} would be ranked together. Give them one name, or keep "
                    f"them apart with {flags([('axis', column)])}."
                )


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())


def _checked_names(said: dict[str, str], longest: int) -> dict[str, str]:
    said = {
        role: text for role, text in said.items() if text.lower() not in NO_VALUE or role in _ALWAYS_MEANT
    }
    if empty := [role for role in NEEDED if not said.get(role)]:
        raise Invalid(
            f"this row has no {', '.join(empty)}. Fill it in, or give it with --set {empty[0]}=VALUE. "
            "If the row holds totals or units, remove it."
        )
    for role, text in said.items():
        most = _LONGEST_LABEL if role in ORIGIN_ROLES else longest
        if len(text) > most and role not in ("notes", "branch"):
            raise Invalid(f"the {role} may have at most {most} characters.")
    return said


def _version(cell: str) -> str:
    """A spreadsheet takes 12.4 for a number, and may write it with a comma."""
    return cell.replace(",", ".") if re.fullmatch(r"\d+,\d+", cell) else cell


def _protocol(harness: str, statistic: str, timer: str | None) -> Manifest:
    method = {"timer": token(timer) if timer else UNKNOWN, "primaryStatistic": statistic}
    name = slug_of(" ".join(filter(None, (harness, timer, statistic))))
    return build_manifest(
        "BenchmarkProtocol", {"harness": {"name": harness}, "measurement": method}, name=name
    )


def _environment(gpu: str, driver: str, cuda: str) -> Manifest:
    device = typed_hardware(gpu)
    spec = {"hardware": device, "software": stated(driver=driver, cudaToolkit=cuda)}
    name = slug_of(f"{device['product']} {driver} {cuda}")
    return build_manifest("ExecutionEnvironment", spec, name=name, title=device["product"])


def items_in(table: Table, options: ReadOptions) -> Iterator[Item]:
    assignment = Assignment(table, options)
    columns = assignment.columns
    conventions = Conventions(
        table.document.name,
        table.header.separator,
        table.rows(),
        options,
        columns.measured,
        columns.roles["date"][0],
        columns.settings,
    )
    yield from (*table.remarks(), *assignment.remarks(), *conventions.remarks())
    yield from _items(table.document, table.rows(), _Rows(columns, conventions, options), columns, options)


def mapped(document: Document, rows: Sequence[Row], columns: Columns, options: ReadOptions) -> Iterator[Item]:
    """For rows that a reader made, whose columns have their roles."""
    conventions = Conventions(
        document.name, ",", rows, options, (), columns.roles["date"][0], columns.settings
    )
    return _items(document, rows, _Rows(columns, conventions, options), columns, options)


def _items(
    document: Document, given: Iterable[Row | Remark], rows: _Rows, columns: Columns, options: ReadOptions
) -> Iterator[Item]:
    for row in given:
        if (
            isinstance(row, Row)
            and options.wide
            and _SUMMARIES & {column_key(cell) for cell in row.cells.values()}
        ):
            yield Skipped("rows that sum up a table")
        elif isinstance(row, Row):
            for name, measure in columns.values:
                yield from checked(row.place, rows.items_of, row, name, measure)
        else:
            yield row
    yield from rows.remarks(document.name)
