"""A made-up team's month of nightly results, with a new CUDA, a failure and a regression. Always the same."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import product
from random import Random

from ...catalog.digests import Json
from ...catalog.instants import format_instant
from ...catalog.manifests import build_manifest
from .illustrative import (
    Kernel,
    environment_of,
    export_of,
    harness,
    implementation_of,
    implementation_row,
    operation_of,
    operation_row,
    project_row,
    run_row,
    workload_of,
    workload_row,
)

_FIRST_NIGHT = datetime(2026, 8, 1, 3, tzinfo=UTC)
_NIGHTS = 30
_NEW_CUDA_FROM = 11
_REGRESSION_FROM = 21
_NOISE = 0.012
_TOKENS = (1024, 4096)
# The project and the nanoseconds a token of each kernel. The regression puts the first behind the rival's.
_KERNELS = {
    "fused_layernorm": ("team", 8.0),
    "split_layernorm": ("team", 11.0),
    "rival_layernorm": ("rival", 8.8),
}
_REGRESSED = "fused_layernorm"
_FAILED = (_REGRESSED, 6)


def nights_export() -> str:
    return export_of(_rows(Random(14)))


def _rows(random: Random) -> Iterator[tuple[str, Json]]:
    operation, protocol = operation_of(Kernel("layernorm", "LayerNorm", bound=0)), harness()
    yield operation_row(operation)
    yield from map(project_row, ("team", "rival"))
    workloads = {tokens: workload_of(operation, tokens) for tokens in _TOKENS}
    yield from map(workload_row, workloads.values())
    old, new = (environment_of("a", cudaToolkit=version) for version in ("12.8", "13.0"))

    for night, (kernel, (project, pace)) in product(range(1, _NIGHTS + 1), _KERNELS.items()):
        environment = new if night >= _NEW_CUDA_FROM else old
        # The title names the kernel, so it is the same on every night.
        code = implementation_of(operation, kernel, f"night-{night}", kernel.replace("_", "-"), title=kernel)
        yield implementation_row(code, project)
        slowdown = 1.22 if kernel == _REGRESSED and night >= _REGRESSION_FROM else 1
        for tokens, workload in workloads.items():
            latency = {"median": round(tokens * pace * slowdown * random.gauss(1, _NOISE))}
            passed = {"status": "passed", "timing": {"primaryStatistic": "median", "latencyNs": latency}}
            spec = {
                "implementationDigest": code.digest,
                "workloadDigest": workload.digest,
                "protocolDigest": protocol.digest,
                "environmentDigest": environment.digest,
                "observedAt": format_instant(_FIRST_NIGHT + timedelta(days=night - 1)),
                **({"status": "compile_error"} if (kernel, night) == _FAILED else passed),
            }
            name = f"illustrative-{kernel.replace('_', '-')}-{tokens}-night-{night}"
            run = build_manifest(
                "BenchmarkRun",
                spec,
                name=name,
                title=f"Illustrative {kernel} · {workload.title} · night {night}",
            )
            yield run_row(run, protocol, environment)
