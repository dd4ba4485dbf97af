"""Made-up results that show ties, failures, records and a higher-is-better metric. Always the same ones."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import product
from random import Random
from typing import Any, NamedTuple

from ...catalog.digests import Json
from ...catalog.grouping import GroupIdentity
from ...catalog.instants import format_instant
from ...catalog.manifests import Manifest, build_manifest

SOURCE = "illustrative"
_START = datetime(2026, 1, 5, 9, tzinfo=UTC)
_PROJECTS = ("tiled", "fused", "streaming", "persistent", "autotuned", "plain")
_GPUS = {"a": 1.0, "b": 1.6}
_SIZES = (1024, 4096)
_FAILURES = ("incorrect_numerical", "compile_error", "timeout")


class Kernel(NamedTuple):
    family: str
    title: str
    # The best possible value at the smaller size on the quicker GPU.
    bound: float
    unit: str = "ns"


_KERNELS = (
    Kernel("rmsnorm", "RMSNorm", 3200),
    Kernel("softmax", "softmax", 5400),
    Kernel("attention", "attention", 61_000),
    Kernel("gemm", "GEMM", 1400, "tflops"),
)


def illustrative_export() -> str:
    return export_of(_rows(Random(7)))


def export_of(rows: Iterable[tuple[str, Json]]) -> str:
    policy = {"attribution": "Illustrative: made up for the demo, and measured on nothing."}
    source = {"id": SOURCE, "slug": SOURCE, "name": "Illustrative", "illustrative": True, "policy": policy}
    return "".join(
        json.dumps({"table": table, "row": row}) + "\n" for table, row in [("sources", source), *rows]
    )


def _body_of(manifest: Manifest) -> Any:
    return json.loads(manifest.text)


def _rows(random: Random) -> Iterator[tuple[str, Json]]:
    yield from map(project_row, _PROJECTS)
    for kernel in _KERNELS:
        operation = operation_of(kernel)
        yield operation_row(operation)
        revisions = [(project, version) for version in (1, 2, 3) for project in _PROJECTS]
        kernels = [_implementation(operation, *revision) for revision in revisions]
        for (project, _), manifest in zip(revisions, kernels, strict=True):
            yield implementation_row(manifest, project)
        for size, gpu in product(_SIZES, _GPUS):
            workload = workload_of(operation, size)
            yield workload_row(workload)
            timed = kernel.unit == "ns"
            bound = kernel.bound * _GPUS[gpu] * size / _SIZES[0] if timed else kernel.bound / _GPUS[gpu]
            yield from _group(random, kernel, bound, kernels, workload, environment_of(gpu))


def _group(
    random: Random,
    kernel: Kernel,
    bound: float,
    kernels: list[Manifest],
    workload: Manifest,
    environment: Manifest,
) -> Iterator[tuple[str, Json]]:
    protocol, timed = harness(), kernel.unit == "ns"
    metric = "latency" if timed else "throughput"
    group = GroupIdentity(workload.digest, protocol.digest, environment.digest, metric, "median", kernel.unit)
    for kind, name, slowdown in (
        ("physical_bound", "Illustrative bound", 1),
        ("baseline", "Illustrative baseline", 2.4),
    ):
        value = round(bound * slowdown if timed else bound / slowdown)
        yield "references", {**group._asdict(), "kind": kind, "name": name, "value": value}
    value = 0
    for turn, implementation in enumerate(kernels):
        slowdown = 1.1 + 1.8 * 0.86**turn * random.uniform(0.6, 1.6)
        # Every seventh run repeats the value before it, for an exact tie.
        value = value if turn % 7 == 6 else round(bound * slowdown if timed else bound / slowdown)
        observed_at = format_instant(_START + timedelta(days=turn * 11, minutes=random.randrange(10_000)))
        spec = {
            "implementationDigest": implementation.digest,
            "workloadDigest": workload.digest,
            "protocolDigest": protocol.digest,
            "environmentDigest": environment.digest,
            "observedAt": observed_at,
            **_result(random.choice(_FAILURES) if random.random() < 0.1 else "passed", value, group),
        }
        title = f"{implementation.title} · {workload.title} · {environment.title}"
        run = build_manifest(
            "BenchmarkRun", spec, name=f"{workload.name}-{environment.name[-1]}-{turn}", title=title
        )
        yield run_row(run, protocol, environment)


def project_row(project: str) -> tuple[str, Json]:
    return "projects", {"id": project, "slug": f"illustrative-{project}", "name": f"Illustrative {project}"}


def operation_row(operation: Manifest) -> tuple[str, Json]:
    return "operations", {
        "semanticDigest": operation.digest,
        "manifest": _body_of(operation),
        "tags": [SOURCE],
    }


def workload_row(workload: Manifest) -> tuple[str, Json]:
    return "workloads", {"workloadDigest": workload.digest, "manifest": _body_of(workload)}


def implementation_row(code: Manifest, project: str) -> tuple[str, Json]:
    row = {"implementationDigest": code.digest, "projectId": project, "manifest": _body_of(code)}
    return "implementations", row


def run_row(run: Manifest, protocol: Manifest, environment: Manifest) -> tuple[str, Json]:
    manifests = {"run": _body_of(run), "protocol": _body_of(protocol), "environment": _body_of(environment)}
    row = {"runDigest": run.digest, "sourceId": SOURCE, "publishedAt": run.spec["observedAt"]}
    return "benchmark_runs", {**row, "manifest": manifests}


def _result(status: str, value: int, group: GroupIdentity) -> Json:
    if status not in ("passed", "incorrect_numerical"):
        return {"status": status}
    error = 0.004 if status == "passed" else 0.9
    checked = {
        "status": status,
        "correctness": {"comparator": "elementwise_close", "maximumAbsoluteError": error},
    }
    if group.unit != "ns":
        return {
            **checked,
            "measurements": [
                {"metric": group.metric, "statistic": "median", "unit": group.unit, "value": value}
            ],
        }
    latency = {"median": value, "confidence95": [round(value * 0.992), round(value * 1.008)]}
    return {**checked, "timing": {"primaryStatistic": "median", "samples": 200, "latencyNs": latency}}


def operation_of(kernel: Kernel) -> Manifest:
    tensor = {"shape": ["tokens", "hidden"], "dtype": "bf16"}
    spec = {
        "family": kernel.family,
        "axes": {
            "tokens": {"role": "variable", "type": "integer"},
            "hidden": {"role": "constant", "type": "integer", "value": 4096},
        },
        "inputs": [{"name": "x", "tensor": tensor}],
        "outputs": [{"name": "y", "tensor": tensor}],
        "semantics": {
            "expression": f"y = illustrative_{kernel.family}(x)",
            "mutation": "none",
            "determinism": "deterministic",
        },
    }
    return build_manifest(
        "OperationSpec", spec, name=f"illustrative-{kernel.family}", title=f"Illustrative {kernel.title}"
    )


def workload_of(operation: Manifest, tokens: int) -> Manifest:
    spec = {
        "operationSpecDigest": operation.digest,
        "axes": {"tokens": tokens, "hidden": 4096},
        "tensors": {"x": {"shape": [tokens, 4096], "dtype": "bf16"}},
        "correctness": {"comparator": "elementwise_close", "maxAbsoluteError": 0.01},
    }
    return build_manifest("WorkloadCase", spec, name=f"{operation.name}-{tokens}", title=f"{tokens} tokens")


def _implementation(operation: Manifest, project: str, version: int) -> Manifest:
    symbol = f"illustrative-{project}/{operation.spec['family']}"
    name, title = f"{operation.name}-{project}-v{version}", f"{operation.title}, {project} v{version}"
    return implementation_of(operation, symbol, f"v{version}", name, title)


def implementation_of(operation: Manifest, symbol: str, version: str, name: str, title: str) -> Manifest:
    spec = {
        "projectRevision": {"version": version},
        "operation": {"specDigest": operation.digest},
        "callable": {"language": "triton", "symbol": symbol},
        "support": {"hardwareArchitectures": ["illustrative"], "dtypes": ["bf16"]},
        "licensing": {},
    }
    return build_manifest("ImplementationRevision", spec, name=name, title=title)


def harness() -> Manifest:
    spec = {
        "harness": {"name": "Illustrative harness", "version": "1"},
        "measurement": {"timer": "device_events", "samples": 200, "primaryStatistic": "median"},
    }
    return build_manifest(
        "BenchmarkProtocol", spec, name="illustrative-harness", title="Illustrative harness"
    )


def environment_of(gpu: str, **software: str) -> Manifest:
    product_name = f"Illustrative GPU {gpu.upper()}"
    spec = {
        "hardware": {"vendor": "illustrative", "product": product_name, "architecture": "illustrative"},
        "software": software,
    }
    return build_manifest("ExecutionEnvironment", spec, name=f"illustrative-gpu-{gpu}", title=product_name)
