"""The manifests that the leaderboard's replies become. Their digests equal those that KernelIndex gives."""

import json
from dataclasses import dataclass

from ....catalog import sol
from ....catalog.digests import Json, digest_of_bytes, hex_of
from ....catalog.grouping import GroupIdentity
from ....catalog.manifests import Manifest, build_manifest
from ....catalog.names import slug_of
from ....catalog.references import ReferenceKind
from ...items import Implementation, Item, Place, Project, Reference, Run
from ...mapping.hardware import hardware
from ...mapping.sourceless import support
from ...mapping.spelling import by_token, clipped, mean_latency, nanoseconds, stated
from ...reading import KnownSuite
from .replies import Case, Entry, Kernel

BOUND = "SOL Bound"
BASELINE = "Scoring Baseline"
_COMPARATOR = "sol_execbench_eval"


def suite_of(kernel: Kernel, operation: Manifest) -> Manifest:
    spec = {
        "operationSpecDigest": operation.digest,
        "cases": [{"externalId": _case_id(case), "axes": by_token(case.axes)} for case in kernel.workloads],
        "correctness": {
            "comparator": _COMPARATOR,
            "description": "Correctness must pass on every case in the SOL evaluation stack.",
        },
        "aggregation": {"metric": "latency", "statistic": "mean"},
    }
    title = clipped(f"SOL workload suite: {kernel.name}")
    return build_manifest("WorkloadSuite", spec, name=f"{operation.name}-suite", title=title)


def _case_id(case: Case) -> str:
    # KernelIndex sorts as a dictionary does, where `_` comes before digits as well as letters.
    axes = dict(sorted(case.axes.items(), key=lambda axis: axis[0].lower().replace("_", " ")))
    compact = json.dumps(axes, separators=(",", ":"), ensure_ascii=False)
    return case.uuid or hex_of(digest_of_bytes(compact.encode()))[:12]


def _protocol(stack: str) -> Manifest:
    spec = {
        "harness": {"name": "SOL-ExecBench evaluation stack", "version": stack},
        "measurement": {"timer": "harness_reported", "primaryStatistic": "mean"},
        "correctness": {"reference": "definition reference implementation", "comparator": _COMPARATOR},
        "comparability": {
            "family": "sol_execbench_leaderboard",
            "notes": "Suite-mean latency and SOL-Score as published by the SOL-ExecBench leaderboard. "
            "Comparable only within one definition, GPU type, and evaluation stack version.",
        },
    }
    name, title = f"sol-execbench-leaderboard-{slug_of(stack)}", f"SOL-ExecBench evaluation stack {stack}"
    return build_manifest("BenchmarkProtocol", spec, name=name, title=title)


def _environment(gpu: str, stack: str) -> Manifest:
    device = hardware(gpu)
    return build_manifest(
        "ExecutionEnvironment",
        {"hardware": device, "software": {"libraries": {"evaluation_stack": stack}}},
        name=f"sol-execbench-{slug_of(f'{gpu} {stack}')}",
        title=f"SOL-ExecBench {device['product']}, stack {stack}",
    )


@dataclass(frozen=True, slots=True)
class Board:
    """One kernel, on one GPU, under one version of the evaluation stack."""

    benchmark: str
    suite: KnownSuite
    gpu: str
    protocol: Manifest
    environment: Manifest

    @staticmethod
    def of(benchmark: str, suite: KnownSuite, gpu: str, stack: str) -> "Board":
        return Board(benchmark, suite, gpu, _protocol(stack), _environment(gpu, stack))

    def references(self, kind: ReferenceKind, name: str, milliseconds: float | None) -> list[Item]:
        """None, where the source gives no usable value."""
        if not milliseconds or milliseconds < 0 or not (value := nanoseconds(milliseconds)):
            return []
        digests = (self.suite.workload.digest, self.protocol.digest, self.environment.digest)
        return [Reference(GroupIdentity(*digests, "latency", "mean", "ns"), kind, name, value)]

    def result(
        self, number: int, entry: Entry, outcome: Json, place: Place, worker: str | None = None
    ) -> tuple[list[Item], Run]:
        """A submission's run, and what it names. `outcome` holds its status, its time and any evidence."""
        user, name = entry.username, f"sol-submission-{number}"
        # Titles are parsed to find the user, so only the kernel's name may be cut short.
        title = f"{user} · {clipped(self.benchmark, 194 - len(user) - len(self.gpu))}"
        revision = {
            "projectRevision": {"version": f"submission-{number}"},
            "operation": {"specDigest": self.suite.operation.digest},
            "callable": {"language": "unknown"},
            "support": support(self.suite.operation, self.environment.spec["hardware"]),
            "licensing": {},
        }
        implementation = Implementation.described_by(
            build_manifest(
                "ImplementationRevision", revision, name=name, title=title, authors=[{"name": user}]
            ),
            Project.described_by(sol.project_of(user)),
        )
        metrics = stated(
            latency_ms=entry.latency_ms,
            sol_score=entry.sol_score,
            avg_speedup=entry.avg_speedup or None,
            fast_1_count=entry.fast_1_count,
            fast_1_total=entry.fast_1_total,
        )
        native = stated(source=sol.SOURCE, benchmark=self.benchmark, externalId=str(number), metrics=metrics)
        spec = stated(
            implementationDigest=implementation.digest,
            workloadDigest=self.suite.workload.digest,
            protocolDigest=self.protocol.digest,
            environmentDigest=self.environment.digest,
            timing=mean_latency(entry.latency_ms),
            sourceNative=native,
            **outcome,
        )
        labels = stated(worker=worker) or None
        run = build_manifest("BenchmarkRun", spec, name=name, title=f"{title} · {self.gpu}", labels=labels)
        return [self.protocol, self.environment, implementation], Run(run, place)
