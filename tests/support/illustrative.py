"""Made-up runs, each with the manifests that it names."""

import json
from dataclasses import dataclass
from itertools import count
from typing import Any

from kernelrank.catalog.manifests import API_VERSION, manifest_digest

Json = dict[str, Any]

_serial = count()


def manifest(kind: str, name: str, spec: Json, **metadata: Any) -> Json:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def operation(name: str = "scale", dtype: str = "bf16") -> Json:
    argument = {"name": "x", "tensor": {"shape": ["m"], "dtype": dtype}}
    spec = {
        "family": "elementwise",
        "axes": {"m": {"role": "variable", "type": "integer"}},
        "inputs": [argument],
        "outputs": [argument],
        "semantics": {"expression": name, "mutation": "none", "determinism": "deterministic"},
    }
    return manifest("OperationSpec", name, spec)


def protocol(version: str = "1") -> Json:
    method = {"timer": "device_events", "primaryStatistic": "median"}
    spec = {"harness": {"name": "illustrative", "version": version}, "measurement": method}
    return manifest("BenchmarkProtocol", f"harness-{version}", spec)


def environment(gpu: str = "NVIDIA B200") -> Json:
    hardware = {"vendor": "nvidia", "product": gpu, "architecture": "illustrative"}
    return manifest(
        "ExecutionEnvironment", gpu.lower().replace(" ", "-"), {"hardware": hardware, "software": {}}
    )


@dataclass(frozen=True, eq=False)
class Entry:
    run: Json
    protocol: Json
    environment: Json
    operation: Json
    workload: Json
    implementation: Json
    project: str

    @property
    def digest(self) -> str:
        return manifest_digest(self.run)

    @property
    def run_manifest(self) -> Json:
        return {"run": self.run, "protocol": self.protocol, "environment": self.environment}

    def __str__(self) -> str:
        return self.digest


def entry(
    value: float | None,
    *,
    interval: tuple[int, int] | None = None,
    unit: str = "ns",
    status: str = "passed",
    day: int = 1,
    project: str = "tiled",
    m: int = 8,
    op: str = "scale",
    gpu: str = "NVIDIA B200",
    harness: str = "1",
    native: Json | None = None,
    reproducible: bool = False,
    title: str | None = None,
) -> Entry:
    """A run of a new implementation, observed on a day of March 2026."""
    serial, computed = next(_serial), operation(op)
    case = {
        "operationSpecDigest": manifest_digest(computed),
        "axes": {"m": m},
        "tensors": {"x": {"shape": [m], "dtype": "bf16"}},
        "correctness": {"comparator": "elementwise_close"},
    }
    code = {
        "projectRevision": {"version": f"v{serial}", "repository": "https://example.invalid/kernels"},
        "operation": {"specDigest": manifest_digest(computed)},
        "callable": {"language": "triton"},
        "support": {"hardwareArchitectures": [], "dtypes": ["bf16"]},
        "licensing": {},
    }
    named = {
        "workload": manifest("WorkloadCase", f"{op}-{m}", case),
        "implementation": manifest("ImplementationRevision", f"{project}-{serial}", code),
        "protocol": protocol(harness),
        "environment": environment(gpu),
    }
    spec: Json = {f"{part}Digest": manifest_digest(body) for part, body in named.items()}
    spec |= {"status": status, "observedAt": f"2026-03-{day:02}T12:00:00Z"}
    if value is not None and unit == "ns":
        latency = {"median": value, **({"confidence95": list(interval)} if interval else {})}
        spec["timing"] = {"primaryStatistic": "median", "latencyNs": latency}
    elif value is not None:
        spec["measurements"] = [{"metric": "throughput", "statistic": "median", "unit": unit, "value": value}]
    if native is not None:
        spec["sourceNative"] = {"source": "illustrative", **native}
    if reproducible:
        spec["evidence"] = {"logs": {"uri": "https://example.invalid/log", "digest": "sha256:" + "1" * 64}}
    run = manifest(
        "BenchmarkRun", f"illustrative-{serial}", spec, title=title or f"Illustrative run {serial}"
    )
    return Entry(run=run, operation=computed, project=project, **named)


def document_of(*entries: Entry) -> str:
    return json.dumps(
        {
            "operations": [each.operation for each in entries],
            "workloads": [each.workload for each in entries],
            "implementations": [
                {"projectSlug": each.project, "manifest": each.implementation} for each in entries
            ],
            "runs": [each.run_manifest for each in entries],
        }
    )


def plain_ranks(runs: list[tuple[float, tuple[int, int] | None]]) -> dict[float, int]:
    """The rank of each value, lower being better, by the policy's sentence and nothing cleverer."""
    ranks, rank, tie = {}, 0, []
    for value in sorted({value for value, _ in runs}):
        block = [interval for other, interval in runs if other == value]
        if tie and all(a and b and a[0] <= b[1] and b[0] <= a[1] for a in block for b in tie):
            tie += block
        else:
            rank, tie = rank + 1, block
        ranks[value] = rank
    return ranks
