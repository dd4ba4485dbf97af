"""Liger-Kernel's `all_benchmark_data.csv`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...catalog.branches import branch_named
from ...catalog.digests import Json
from ...catalog.errors import Invalid
from ...catalog.manifests import Manifest, RunStatus, build_manifest
from ...catalog.names import slug_of
from ...catalog.origins import LIGER_ORIGIN, LIGER_PROJECT, is_ligers
from ...catalog.sources import LIGER
from ..files.documents import Document, Unreadable
from ..files.records import json_value
from ..items import Implementation, Item, Notice, Project, Run, Skipped
from ..mapping.checking import checked
from ..mapping.hardware import typed_hardware
from ..mapping.observations import observed_at
from ..mapping.recent import Recent
from ..mapping.settings import work_of
from ..mapping.sourceless import named_implementation
from ..mapping.spelling import UNKNOWN, clipped, dtype_named, nanoseconds, stated, token, whole
from ..reading import ALL_OPTIONS, Reader, Reading, Stage
from ..tables.conventions import NO_VALUE, Conventions
from ..tables.layout import Row, Table, find_header
from ..tables.numbers import split_quantity
from ..tables.roles import BRANCH_COLUMNS

_CONFIGURATION = "extra_benchmark_config_str"
_STATISTICS = {"y_value_50": "median", "y_value_20": "p20", "y_value_80": "p80"}
_FILLED = (
    "kernel_name",
    "kernel_provider",
    "metric_name",
    "metric_unit",
    "x_name",
    "x_value",
    "gpu_name",
    "timestamp",
)
_NEEDED = (*_FILLED, "kernel_operation_mode", "y_value_50", _CONFIGURATION)
_COLUMNS = {*_NEEDED, *_STATISTICS, "x_label", "liger_version"}
# Liger's benchmark/scripts/utils.py divides max_memory_allocated() by this, and calls the result MB.
_BYTES_IN_ITS_MB = 2**20
_METRICS = {("speed", "ms"): ("latency", "ns"), ("memory", "mb"): ("peak_memory", "bytes")}


class _Liger:
    def __init__(self, reading: Reading, conventions: Conventions) -> None:
        self._options = reading.options
        self._conventions = conventions
        self._recent = Recent()

    def items_of(self, row: Row) -> list[Item]:
        cells, recent = row.cells, self._recent
        if empty := [column for column in _FILLED if not cells[column]]:
            raise Invalid(f"this row has no {', '.join(empty)}. Fill it in, or remove the row.")
        if cells["y_value_50"].lower() in NO_VALUE:
            return [Skipped("rows with no value")]
        kernel, provider = cells["kernel_name"].casefold(), cells["kernel_provider"].casefold()
        mode, gpu = cells["kernel_operation_mode"].casefold() or UNKNOWN, cells["gpu_name"]
        settings = self._settings(row)
        operation, case = work_of(kernel, settings, dtype_named(str(settings.get("dtype", UNKNOWN))), recent)
        protocol = recent.get(("protocol", mode), lambda: _protocol(mode))
        environment = recent.get(("environment", gpu), lambda: _environment(gpu))
        # The version is Liger's own, and says nothing of the providers that it is measured against.
        version = cells.get("liger_version") if provider.startswith("liger") else None
        implementation = recent.get(
            (operation.manifest.digest, environment.digest, provider, version),
            lambda: self._implementation(provider, operation.manifest, environment, version),
        )
        instant, assumed = observed_at(self._conventions.dates.read(cells["timestamp"]), self._options)
        spec = {
            "implementationDigest": implementation.digest,
            "workloadDigest": case.digest,
            "protocolDigest": protocol.digest,
            "environmentDigest": environment.digest,
            "status": RunStatus.PASSED.value,
            **self._measured(cells),
            "sourceNative": {"source": LIGER, "benchmark": kernel},
            "observedAt": instant,
        }
        title = clipped(f"{provider} · {kernel} · {mode}")
        named = (cells[key] for key in BRANCH_COLUMNS if cells.get(key, "").lower() not in NO_VALUE)
        labels = stated(branch=branch_named(next(named, ""))) or None
        name = slug_of(f"liger {provider} {case.name}")
        run = build_manifest("BenchmarkRun", spec, name=name, title=title, labels=labels)
        source = self._options.source_slug
        return [*assumed, operation, case, protocol, environment, implementation, Run(run, row.place, source)]

    def _implementation(
        self, provider: str, operation: Manifest, environment: Manifest, version: str | None
    ) -> Implementation:
        project, revision = self._options.project, self._options.revision or version
        # Under a project's name, the symbol doesn't tell that it is Liger's.
        origin = LIGER_ORIGIN if project and is_ligers(provider) else None
        named = named_implementation(
            provider, operation, environment.spec["hardware"], project, revision, origin=origin
        )
        # The symbol is hashed, so it keeps the provider's slug.
        return (
            replace(named, project=Project.called(LIGER_PROJECT))
            if is_ligers(provider) and not project
            else named
        )

    def _settings(self, row: Row) -> Json:
        """A configuration holds null for the setting that x stands for."""
        text = row.cells[_CONFIGURATION] or "null"
        try:
            configuration, end = json_value(text, 0, row.place)
        except Unreadable as error:
            raise Invalid(error.problem.message, field=_CONFIGURATION) from None
        if end < len(text) or not isinstance(configuration, dict | None):
            raise Invalid("expected one JSON object of settings.", field=_CONFIGURATION)
        settings, name = configuration or {}, row.cells["x_name"]
        x = self._conventions.setting(row.cells["x_value"], "x_value")
        if settings.get(name) not in (None, x):
            name = f"{name} swept"
        return {**settings, name: x}

    def _measured(self, cells: dict[str, str]) -> Json:
        named = (cells["metric_name"].lower(), cells["metric_unit"].lower())
        if named not in _METRICS:
            raise Invalid(
                f"{' in '.join(named)!r:.80} is neither speed in ms nor memory in MB.", field="metric_name"
            )
        metric, unit = _METRICS[named]
        values = {
            statistic: nanoseconds(amount) if unit == "ns" else whole(amount * _BYTES_IN_ITS_MB)
            for column, statistic in _STATISTICS.items()
            if cells.get(column, "").lower() not in NO_VALUE
            for amount in [self._amount(cells, column)]
        }
        timing = (
            {"primaryStatistic": "median", "latencyNs": {"median": values.pop("median")}}
            if unit == "ns"
            else None
        )
        listed = [
            {"metric": metric, "unit": unit, "statistic": name, "value": value}
            for name, value in values.items()
        ]
        return stated(timing=timing, measurements=listed)

    def _amount(self, cells: dict[str, str], column: str) -> float:
        number, unit = split_quantity(cells[column])
        amount = self._conventions.numbers.read(number)
        if amount is None or unit.lower() not in ("", cells["metric_unit"].lower()):
            raise Invalid(f"{cells[column]!r:.60} is not a number of {cells['metric_unit']}.", field=column)
        return float(amount)


def _protocol(mode: str) -> Manifest:
    spec = {
        "harness": {
            "name": "Liger-Kernel benchmarks",
            "repository": LIGER_ORIGIN.repository,
        },
        "measurement": {"timer": "harness_reported", "primaryStatistic": "median"},
        "comparability": {"family": f"liger_{token(mode)}", "notes": f"Pass: {mode}."},
    }
    title = clipped(f"Liger-Kernel benchmarks, {mode} pass")
    return build_manifest("BenchmarkProtocol", spec, name=f"liger-{slug_of(mode)}", title=title)


def _environment(gpu: str) -> Manifest:
    device = typed_hardware(gpu)
    spec = {"hardware": device, "software": {}}
    return build_manifest("ExecutionEnvironment", spec, name=slug_of(gpu), title=device["product"])


def _recognises(document: Document, first: Any) -> bool:
    return find_header(document, _COLUMNS.__contains__).known_columns > len(_COLUMNS) / 2


def _read(document: Document, reading: Reading) -> Iterator[Item]:
    table = Table.of(document, find_header(document, _COLUMNS.__contains__))
    if missing := [column for column in _NEEDED if column not in table.titles]:
        raise Unreadable(
            table.place, f"this looks like Liger's table, but has no column {', '.join(missing)}."
        )
    for column, title in table.titles.items():
        if title and column not in (*_COLUMNS, *BRANCH_COLUMNS):
            yield Notice(f"Liger's table has an unknown column, {title!r}, which was left out.")
    conventions = Conventions(
        document.name,
        table.header.separator,
        table.rows(),
        reading.options,
        _STATISTICS.keys() & table.titles.keys(),
        "timestamp",
        ["x_value"],
    )
    yield from (*table.remarks(), *conventions.remarks())
    liger = _Liger(reading, conventions)
    for row in table.rows():
        yield from checked(row.place, liger.items_of, row) if isinstance(row, Row) else [row]


READER = Reader("Liger-Kernel's table", _recognises, _read, Stage.RESULTS, options=ALL_OPTIONS)
