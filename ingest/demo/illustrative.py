"""Made-up results, always the same ones: a catalog of rivals, and a team's month of nightly runs."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import product
from random import Random
from typing import NamedTuple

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

_FIRST_NIGHT = datetime(2026, 8, 1, 3, tzinfo=UTC)
_NIGHTS = 30
_NEW_CUDA_FROM = 11
_REGRESSION_FROM = 21
_NOISE = 0.012
# The project and the nanoseconds a token of each kernel. The regression puts the first behind the rival's.
_NIGHTLY = {
    "fused_layernorm": ("team", 8.0),
    "split_layernorm": ("team", 11.0),
    "rival_layernorm": ("rival", 8.8),
}
_REGRESSED = "fused_layernorm"
_FAILED = (_REGRESSED, 6)


def illustrative_export() -> str:
    """It shows ties, failures, records and a higher-is-better metric."""
    return _export_of(_rows(Random(7)))


def nights_export() -> str:
    """It shows a new CUDA, a failure and a regression."""
    return _export_of(_nights(Random(14)))


def _export_of(rows: Iterable[tuple[str, Json]]) -> str:
    policy = {"attribution": "Illustrative: made up for the demo, and measured on nothing."}
    source = {"id": SOURCE, "slug": SOURCE, "name": "Illustrative", "illustrative": True, "policy": policy}
    lines = ({"table": table, "row": row} for table, row in [("sources", source), *rows])
    return "".join(
        json.dumps(line, default=lambda manifest: json.loads(manifest.text)) + "\n" for line in lines
    )


def _rows(random: Random) -> Iterator[tuple[str, Json]]:
    yield from map(_project_row, _PROJECTS)
    for kernel in _KERNELS:
        operation = _operation_of(kernel)
        yield _operation_row(operation)
        revisions = [(project, version) for version in (1, 2, 3) for project in _PROJECTS]
        kernels = [_implementation(operation, *revision) for revision in revisions]
        for (project, _), manifest in zip(revisions, kernels, strict=True):
            yield _implementation_row(manifest, project)
        for size, gpu in product(_SIZES, _GPUS):
            workload = _workload_of(operation, size)
            yield _workload_row(workload)
            timed = kernel.unit == "ns"
            bound = kernel.bound * _GPUS[gpu] * size / _SIZES[0] if timed else kernel.bound / _GPUS[gpu]
            yield from _group(random, kernel, bound, kernels, workload, _environment_of(gpu))


def _group(
    random: Random,
    kernel: Kernel,
    bound: float,
    kernels: list[Manifest],
    workload: Manifest,
    environment: Manifest,
) -> Iterator[tuple[str, Json]]:
    protocol, timed = _harness(), kernel.unit == "ns"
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
        at = _START + timedelta(days=turn * 11, minutes=random.randrange(10_000))
        result = _result(random.choice(_FAILURES) if random.random() < 0.1 else "passed", value, group)
        name = f"{workload.name}-{environment.name[-1]}-{turn}"
        title = f"{implementation.title} · {workload.title} · {environment.title}"
        yield _run_row(implementation, workload, environment, at, result, name=name, title=title)


def _nights(random: Random) -> Iterator[tuple[str, Json]]:
    operation = _operation_of(Kernel("layernorm", "LayerNorm", bound=0))
    yield _operation_row(operation)
    yield from map(_project_row, ("team", "rival"))
    workloads = {tokens: _workload_of(operation, tokens) for tokens in _SIZES}
    yield from map(_workload_row, workloads.values())
    for night, (kernel, (project, pace)) in product(range(1, _NIGHTS + 1), _NIGHTLY.items()):
        environment = _environment_of("a", cudaToolkit="13.0" if night >= _NEW_CUDA_FROM else "12.8")
        slug, at = kernel.replace("_", "-"), _FIRST_NIGHT + timedelta(days=night - 1)
        # The title names the kernel, so it is the same on every night.
        code = _implementation_of(operation, kernel, f"night-{night}", slug, title=kernel)
        yield _implementation_row(code, project)
        slowdown = 1.22 if kernel == _REGRESSED and night >= _REGRESSION_FROM else 1
        for tokens, workload in workloads.items():
            latency = {"median": round(tokens * pace * slowdown * random.gauss(1, _NOISE))}
            passed = {"status": "passed", "timing": {"primaryStatistic": "median", "latencyNs": latency}}
            result: Json = {"status": "compile_error"} if (kernel, night) == _FAILED else passed
            name = f"illustrative-{slug}-{tokens}-night-{night}"
            title = f"Illustrative {kernel} · {workload.title} · night {night}"
            yield _run_row(code, workload, environment, at, result, name=name, title=title)


def _project_row(project: str) -> tuple[str, Json]:
    return "projects", {"id": project, "slug": f"illustrative-{project}", "name": f"Illustrative {project}"}


def _operation_row(operation: Manifest) -> tuple[str, Json]:
    return "operations", {"semanticDigest": operation.digest, "manifest": operation, "tags": [SOURCE]}


def _workload_row(workload: Manifest) -> tuple[str, Json]:
    return "workloads", {"workloadDigest": workload.digest, "manifest": workload}


def _implementation_row(code: Manifest, project: str) -> tuple[str, Json]:
    return "implementations", {"implementationDigest": code.digest, "projectId": project, "manifest": code}


def _run_row(
    code: Manifest, workload: Manifest, environment: Manifest, at: datetime, result: Json, **metadata: str
) -> tuple[str, Json]:
    spec = {
        "implementationDigest": code.digest,
        "workloadDigest": workload.digest,
        "protocolDigest": _harness().digest,
        "environmentDigest": environment.digest,
        "observedAt": format_instant(at),
    }
    run = build_manifest("BenchmarkRun", spec | result, **metadata)
    row = {"runDigest": run.digest, "sourceId": SOURCE, "publishedAt": spec["observedAt"]}
    return "benchmark_runs", row | {
        "manifest": {"run": run, "protocol": _harness(), "environment": environment}
    }


def _result(status: str, value: int, group: GroupIdentity) -> Json:
    if status not in ("passed", "incorrect_numerical"):
        return {"status": status}
    errors = {"comparator": "elementwise_close", "maximumAbsoluteError": 0.004 if status == "passed" else 0.9}
    checked = {"status": status, "correctness": errors}
    if group.unit != "ns":
        measured = {"metric": group.metric, "statistic": "median", "unit": group.unit, "value": value}
        return {**checked, "measurements": [measured]}
    latency = {"median": value, "confidence95": [round(value * 0.992), round(value * 1.008)]}
    return {**checked, "timing": {"primaryStatistic": "median", "samples": 200, "latencyNs": latency}}


def _operation_of(kernel: Kernel) -> Manifest:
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


def _workload_of(operation: Manifest, tokens: int) -> Manifest:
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
    return _implementation_of(operation, symbol, f"v{version}", name, title)


def _implementation_of(operation: Manifest, symbol: str, version: str, name: str, title: str) -> Manifest:
    spec = {
        "projectRevision": {"version": version},
        "operation": {"specDigest": operation.digest},
        "callable": {"language": "triton", "symbol": symbol},
        "support": {"hardwareArchitectures": ["illustrative"], "dtypes": ["bf16"]},
        "licensing": {},
    }
    return build_manifest("ImplementationRevision", spec, name=name, title=title)


@cache
def _harness() -> Manifest:
    spec = {
        "harness": {"name": "Illustrative harness", "version": "1"},
        "measurement": {"timer": "device_events", "samples": 200, "primaryStatistic": "median"},
    }
    return build_manifest(
        "BenchmarkProtocol", spec, name="illustrative-harness", title="Illustrative harness"
    )


def _environment_of(gpu: str, **software: str) -> Manifest:
    product_name = f"Illustrative GPU {gpu.upper()}"
    spec = {
        "hardware": {"vendor": "illustrative", "product": product_name, "architecture": "illustrative"},
        "software": software,
    }
    return build_manifest("ExecutionEnvironment", spec, name=f"illustrative-gpu-{gpu}", title=product_name)
