"""A team's own table, in CSV or TSV: a row for each result."""

import re
from collections.abc import Iterator
from typing import Any

from ....catalog.errors import Invalid
from ....catalog.manifests import Manifest, RunStatus, build_manifest
from ....catalog.names import slug_of
from ...documents import Document
from ...items import Item, Run, Skipped
from ...mapping.checking import checked
from ...mapping.hardware import typed_hardware
from ...mapping.observations import observed_at
from ...mapping.recent import Recent
from ...mapping.settings import work_of
from ...mapping.sourceless import named_implementation
from ...mapping.spelling import UNKNOWN, clipped, dtype_named, stated
from ...options import ReadOptions
from ...reading import Reader, Reading, Stage
from ...tables.conventions import NO_VALUE, Conventions
from ...tables.layout import Row, Table, column_key, find_header
from .columns import NEEDED, Columns, columns_of, is_known
from .values import measured, statistic_of

_STATUSES = {
    **{status.value: status for status in RunStatus},
    **dict.fromkeys(("", "pass", "ok", "success", "correct"), RunStatus.PASSED),
    **dict.fromkeys(("failed", "fail"), RunStatus.INCOMPLETE_EVIDENCE),
    **dict.fromkeys(("incorrect", "wrong"), RunStatus.INCORRECT_NUMERICAL),
    **dict.fromkeys(("error", "crash"), RunStatus.RUNTIME_ERROR),
    "oom": RunStatus.RESOURCE_EXCEEDED,
}
_CORRECT = {
    **dict.fromkeys(("", "true", "yes", "1", "pass", "passed", "ok", "correct"), True),
    **dict.fromkeys(("false", "no", "0", "fail", "failed", "wrong", "incorrect"), False),
}
_LONGEST_NAME = 100
# Elsewhere, `none` and `n/a` stand for an empty cell.
_ALWAYS_MEANT = ("implementation", "status")


class _Rows:
    def __init__(self, columns: Columns, conventions: Conventions, options: ReadOptions) -> None:
        self._columns = columns
        self._conventions = conventions
        self._options = options
        self._source = slug_of(options.source) if options.source else None
        self._recent = Recent()

    def items_of(self, row: Row) -> list[Item]:
        columns, recent = self._columns, self._recent
        cells = row.cells | {
            name: value for name, value in columns.defaults.items() if not row.cells.get(name)
        }
        said = _checked_names({role: cells[column] for role, column in columns.roles.items()})
        status = _status_of(said.get("status", ""), said.get("correct", ""))
        values = measured(cells, said, columns, self._conventions.numbers)
        if not values and status is RunStatus.PASSED:
            return [Skipped("rows with no value")]

        # Whatever is hashed is in one letter case, so that GEMM and gemm meet. Titles keep their spelling.
        settings = {name: self._conventions.setting(cells[name]) for name in columns.settings if cells[name]}
        dtype = dtype_named(said.get("dtype") or UNKNOWN)
        operation, case = work_of(said["operation"].casefold(), settings, dtype, recent, said["operation"])
        method = (said.get("harness", "").casefold() or UNKNOWN, statistic_of(columns, said))
        protocol = recent.get(("protocol", *method), lambda: _protocol(*method))
        machine = (said["gpu"], _version(said.get("driver", "")), _version(said.get("cuda", "")))
        environment = recent.get(("environment", *machine), lambda: _environment(*machine))
        name, origin = said["implementation"], (said.get("project"), _version(said.get("revision", "")))
        implementation = recent.get(
            (operation.manifest.digest, environment.digest, name, *origin),
            lambda: named_implementation(
                name.casefold(), operation.manifest, environment.spec["hardware"], *origin, name
            ),
        )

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
        run = build_manifest(
            "BenchmarkRun",
            spec,
            name=slug_of(f"row {name} {case.name}"),
            title=clipped(f"{name} · {said['operation']} · {environment.title}"),
            description=clipped(said.get("notes", ""), 2000) or None,
        )
        return [
            *assumed,
            operation,
            case,
            protocol,
            environment,
            implementation,
            Run(run, row.place, self._source),
        ]


def _checked_names(said: dict[str, str]) -> dict[str, str]:
    said = {
        role: text for role, text in said.items() if text.lower() not in NO_VALUE or role in _ALWAYS_MEANT
    }
    if empty := [role for role in NEEDED if not said.get(role)]:
        raise Invalid(
            f"this row has no {', '.join(empty)}. Fill it in, or give it with --set {empty[0]}=VALUE. "
            "If the row holds totals or units, remove it."
        )
    for role, text in said.items():
        if len(text) > _LONGEST_NAME and role != "notes":
            raise Invalid(f"the {role} may have at most {_LONGEST_NAME} characters.")
    return said


def _status_of(cell: str, correct: str) -> RunStatus:
    if (status := _STATUSES.get(column_key(cell))) is None:
        raise Invalid(f"the status {cell!r} should be one of {', '.join(filter(None, _STATUSES))}.")
    if (is_correct := _CORRECT.get(correct.lower())) is None:
        raise Invalid(f"{correct!r} doesn't say whether the outputs were correct. Write true or false.")
    return RunStatus.INCORRECT_NUMERICAL if status is RunStatus.PASSED and not is_correct else status


def _version(cell: str) -> str:
    """A spreadsheet takes 12.4 for a number, and may write it with a comma."""
    return cell.replace(",", ".") if re.fullmatch(r"\d+,\d+", cell) else cell


def _protocol(harness: str, statistic: str) -> Manifest:
    spec = {"harness": {"name": harness}, "measurement": {"timer": UNKNOWN, "primaryStatistic": statistic}}
    return build_manifest("BenchmarkProtocol", spec, name=slug_of(f"{harness} {statistic}"))


def _environment(gpu: str, driver: str, cuda: str) -> Manifest:
    device = typed_hardware(gpu)
    spec = {"hardware": device, "software": stated(driver=driver, cudaToolkit=cuda)}
    name = slug_of(f"{device['product']} {driver} {cuda}")
    return build_manifest("ExecutionEnvironment", spec, name=name, title=device["product"])


def _recognises(document: Document, first: Any) -> bool:
    return find_header(document, is_known).known_columns >= 2


def _read(document: Document, reading: Reading) -> Iterator[Item]:
    table = Table.of(document, find_header(document, is_known))
    columns = columns_of(table, reading.options)
    conventions = Conventions(table, reading.options, columns.measured, columns.roles["date"])
    yield from (*table.remarks(), *columns.notices, *conventions.remarks())
    rows = _Rows(columns, conventions, reading.options)
    for row in table.rows():
        yield from checked(row.place, rows.items_of, row) if isinstance(row, Row) else [row]


READER = Reader(
    "a CSV or TSV table with the columns operation, implementation, gpu, date and a value",
    _recognises,
    _read,
    Stage.RESULTS,
)
