"""What fields show of each kind of manifest. It is derived here once, and stored in columns of these names."""

from collections.abc import Callable
from dataclasses import astuple
from typing import Any, NamedTuple, NewType

import orjson

from . import shapes, sol
from .display import workload_summary
from .evidence import has_source, raw_evidence
from .grouping import correctness_key
from .manifests import Manifest
from .measurements import all_measurements, primary_measurement
from .names import gpu_words, operation_title

# JSON that is shown as it was written, and JSON that statements look into.
JsonText = NewType("JsonText", str)
SearchedJson = NewType("SearchedJson", str)


def _shown(value: object) -> JsonText | None:
    return JsonText(orjson.dumps(value).decode()) if value else None


def _searched(value: object) -> SearchedJson:
    return SearchedJson(orjson.dumps(value).decode())


class RunColumns(NamedTuple):
    """`metric` to `sample_count` are those of the primary measurement."""

    title: str | None
    benchmark: str | None
    external_id: str | None
    metric: str | None
    statistic: str | None
    unit: str | None
    value: float | None
    sample_count: int | None
    other_measurements: JsonText | None
    metrics: SearchedJson | None
    labels: JsonText | None
    correctness: JsonText | None
    raw_evidence: JsonText | None


def run_columns(run: Manifest) -> RunColumns:
    spec, native = run.spec, run.spec.get("sourceNative", {})
    primary = primary_measurement(spec)
    others = all_measurements(spec)[primary is not None :]
    measured: tuple[Any, Any, Any, Any, Any] = (None,) * 5
    if primary:
        measured = (primary.metric, primary.statistic, primary.unit, primary.value, primary.sample_count)
    return RunColumns(
        run.metadata.get("title"),
        native.get("benchmark"),
        sol.external_id(native),
        *measured,
        _shown([astuple(other) for other in others]),
        _searched(native["metrics"]) if native.get("metrics") else None,
        _shown(run.metadata.get("labels")),
        _shown(spec.get("correctness")),
        _shown(raw_evidence(spec)),
    )


class ImplementationColumns(NamedTuple):
    has_source: bool
    language: str
    license: str | None
    source_file: JsonText | None


def implementation_columns(implementation: Manifest) -> ImplementationColumns:
    spec, licensing = implementation.spec, implementation.spec["licensing"]
    return ImplementationColumns(
        has_source(spec),
        spec["callable"]["language"],
        licensing.get("concluded") or licensing.get("declared"),
        _shown(spec.get("source")),
    )


class OperationColumns(NamedTuple):
    name: str
    title: str
    description: str | None
    family: str
    dtypes: list[str]
    constants: SearchedJson


def operation_columns(operation: Manifest) -> OperationColumns:
    spec = operation.spec
    return OperationColumns(
        operation.title,
        operation_title(operation.title),
        operation.metadata.get("description"),
        spec["family"],
        shapes.operation_dtypes(spec),
        _searched(shapes.constant_axes(spec)),
    )


class WorkloadColumns(NamedTuple):
    """`cases` holds the axes of each case. `axes` are those of a single case, and None for a suite."""

    operation_digest: str
    correctness_key: str
    dtypes: list[str]
    cases: SearchedJson
    case_count: int
    axes: JsonText | None
    summary: str
    comparator: str
    description: str | None


def workload_columns(workload: Manifest) -> WorkloadColumns:
    kind, spec = workload.kind, workload.spec
    cases = shapes.case_axes(kind, spec)
    return WorkloadColumns(
        spec["operationSpecDigest"],
        correctness_key(spec),
        shapes.workload_dtypes(kind, spec),
        _searched(cases),
        len(cases),
        None if shapes.is_suite(kind) else JsonText(_searched(spec["axes"])),
        workload_summary(kind, spec),
        spec["correctness"]["comparator"],
        spec["correctness"].get("description"),
    )


class ProtocolColumns(NamedTuple):
    name: str
    title: str | None
    harness: str
    harness_version: str | None
    timer: str
    primary_statistic: str
    correctness_reference: str | None
    comparator: str | None
    comparability_family: str | None
    comparability_notes: str | None


def protocol_columns(protocol: Manifest) -> ProtocolColumns:
    spec = protocol.spec
    correctness, comparability = spec.get("correctness", {}), spec.get("comparability", {})
    return ProtocolColumns(
        protocol.name,
        protocol.metadata.get("title"),
        spec["harness"]["name"],
        spec["harness"].get("version"),
        spec["measurement"]["timer"],
        spec["measurement"]["primaryStatistic"],
        correctness.get("reference"),
        correctness.get("comparator"),
        comparability.get("family"),
        comparability.get("notes"),
    )


class EnvironmentColumns(NamedTuple):
    name: str
    title: str | None
    gpu: str
    gpu_words: list[str]
    vendor: str
    architecture: str
    driver: str | None
    cuda_toolkit: str | None
    libraries: JsonText | None


def environment_columns(environment: Manifest) -> EnvironmentColumns:
    hardware, software = environment.spec["hardware"], environment.spec["software"]
    return EnvironmentColumns(
        environment.name,
        environment.metadata.get("title"),
        hardware["product"],
        gpu_words(hardware["product"]),
        hardware["vendor"],
        hardware["architecture"],
        software.get("driver"),
        software.get("cudaToolkit"),
        _shown(software.get("libraries")),
    )


class Derivation(NamedTuple):
    columns: type[NamedTuple]
    of: Callable[[Manifest], NamedTuple]


# By the table that holds the columns.
DERIVED = {
    "operations": Derivation(OperationColumns, operation_columns),
    "workloads": Derivation(WorkloadColumns, workload_columns),
    "protocols": Derivation(ProtocolColumns, protocol_columns),
    "environments": Derivation(EnvironmentColumns, environment_columns),
    "implementations": Derivation(ImplementationColumns, implementation_columns),
    "run_details": Derivation(RunColumns, run_columns),
}
