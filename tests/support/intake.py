"""Illustrative documents in the formats that people bring, and reading them without a database."""

import io
import json
from dataclasses import dataclass
from typing import Any

from kernelrank.catalog.grouping import group_of
from kernelrank.catalog.manifests import Manifest
from kernelrank.catalog.measurements import Measurement, primary_measurement
from kernelrank.db.connections.pool import Pool
from kernelrank.ingest import items
from kernelrank.ingest.files.documents import Document
from kernelrank.ingest.options import ReadOptions
from kernelrank.ingest.stream import Stream
from kernelrank.ingest.summary import Summary

TABLE = """\
operation,implementation,gpu,date,m,latency_us
gemm,library,NVIDIA H100,2026-03-04,1024,16.5
gemm,tuned,NVIDIA H100,2026-03-25,1024,1234.5
gemm,tuned,NVIDIA H100,2026-03-05,2048,31.25
"""

LIGER_TABLE = """\
kernel_name,kernel_provider,kernel_operation_mode,metric_name,metric_unit,x_name,x_label,x_value,\
y_value_50,y_value_20,y_value_80,extra_benchmark_config_str,gpu_name,timestamp,liger_version
scale,liger,full,speed,ms,T,length,64,0.5,0.4,0.7,"{""B"": 8, ""eps"": 1e-06}",H100,2026-01-02 03:04:05,1.0
scale,torch,full,speed,ms,T,length,64,0.6,0.4,0.7,"{""B"": 8, ""eps"": 1e-06}",H100,2026-01-02 03:04:05,1.0
scale,liger,full,memory,MB,T,length,64,2.5,2.5,2.5,"{""B"": 8, ""eps"": 1e-06}",H100,2026-01-02 03:04:05,1.0
"""


def definition(**changes: Any) -> dict[str, Any]:
    return {
        "name": "scale_h64",
        "op_type": "scale",
        "axes": {
            "M": {"type": "var"},
            "H": {"type": "const", "value": 64},
            "half": {"type": "expr", "expression": "H // 2"},
        },
        "inputs": {
            "X": {"shape": ["M", "half", "2"], "dtype": "bfloat16"},
            "alpha": {"shape": None, "dtype": "float32"},
        },
        "outputs": {"Y": {"shape": ["M", "H"], "dtype": "bfloat16"}},
        **changes,
    }


def trace(workload: dict[str, Any] | None = None, **evaluation: Any) -> dict[str, Any]:
    inputs = {"X": {"type": "random"}, "alpha": {"type": "scalar", "value": 0.5}}
    return {
        "definition": "scale_h64",
        "solution": "tuned",
        "workload": {"axes": {"M": 8}, "inputs": inputs, **(workload or {})},
        "evaluation": {
            "status": "PASSED",
            "environment": {"hardware": "NVIDIA H100", "libs": {"torch": "2.9.1", "cuda": "13.0"}},
            "timestamp": "2026-03-04T05:06:07.891999",
            "log": "",
            "correctness": {"max_relative_error": 0.0, "max_absolute_error": 0.125},
            "performance": {"latency_ms": 0.0165, "reference_latency_ms": 0.033, "speedup_factor": 2.0},
            **evaluation,
        },
    }


def kernel(number: int = 7, **changes: Any) -> dict[str, Any]:
    """Its bound is 2 µs and its baseline 40 µs."""
    workloads = [
        {"axes": {"M": 8}, "baseline_latency_ms": 0.02, "sol_ms": 0.001},
        {"axes": {"M": 16}, "baseline_latency_ms": 0.08, "sol_ms": 0.004},
    ]
    described = {
        "id": number,
        "name": f"{number:03}_scale",
        "op_type": f"scale{number}",
        "gpu_types": ["B200"],
    }
    return {"data": definition(**{**described, "workloads": workloads, **changes})}


def submission(
    number: int, latency_ms: float | None = 0.02, kernel_id: int = 7, **changes: Any
) -> dict[str, Any]:
    return {
        "id": number,
        "username": f"team {number}",
        "kernel_id": kernel_id,
        "kernel_name": f"{kernel_id:03}_scale",
        "submission_mode": "release",
        "status": "COMPLETED",
        "is_correct": True,
        "latency_ms": latency_ms,
        "sol_score": 0.6,
        "avg_speedup": 2.0,
        "gpu_type": "B200",
        "evaluation_stack_version": "v1.1",
        "submitted_at": "2026-03-04T05:06:00",
        "finished_at": "2026-03-04T05:06:30",
        **changes,
    }


def submissions(*entries: dict[str, Any]) -> dict[str, Any]:
    return {"data": {"submissions": list(entries), "total": len(entries), "offset": 0, "limit": 20}}


def leaderboard(*entries: dict[str, Any]) -> dict[str, Any]:
    """The board of kernel 7 that lists these submissions."""
    shown = ("username", "latency_ms", "sol_score", "avg_speedup", "submitted_at")
    rows = [{"submission_id": entry["id"], **{name: entry[name] for name in shown}} for entry in entries]
    bound = {"username": "SOL Bound", "latency_ms": 0.002, "is_reference": True}
    board = {
        "kernel_name": "007_scale",
        "kernel_id": 7,
        "gpu_type": "B200",
        "evaluation_stack_version": "v1.1",
    }
    return {"data": {**board, "rankings": [bound, *rows]}}


def documents(*contents: Any) -> list[Document]:
    """Bytes and text stay as they are, and anything else is written as JSON."""

    def holding(name: str, content: Any) -> Document:
        if isinstance(content, bytes):
            return Document(name, lambda: io.BytesIO(content))
        return Document.holding(name, content if isinstance(content, str) else json.dumps(content))

    return [
        each if isinstance(each, Document) else holding(f"file{n}", each)
        for n, each in enumerate(contents, 1)
    ]


@dataclass
class Read:
    items: list[items.Content]
    summary: Summary

    def of(self, kind: type) -> list[Any]:
        return [item for item in self.items if isinstance(item, kind)]

    def manifests(self, kind: str) -> list[Manifest]:
        found = (
            item if isinstance(item, Manifest) else getattr(item, "manifest", None) for item in self.items
        )
        return list({each.digest: each for each in found if each and each.kind == kind}.values())

    @property
    def runs(self) -> list[Manifest]:
        assert not self.problems, self.problems
        return [run.manifest for run in self.of(items.Run)]

    @property
    def digests(self) -> list[str]:
        return [run.digest for run in self.runs]

    @property
    def primaries(self) -> list[Measurement | None]:
        return [primary_measurement(run.spec) for run in self.runs]

    @property
    def values(self) -> list[float | None]:
        return [primary and primary.value for primary in self.primaries]

    @property
    def group_count(self) -> int:
        return len({group_of(run.spec, primary_measurement(run.spec)) for run in self.runs} - {None})

    @property
    def problems(self) -> str:
        return "\n".join(self.summary.problem_lines())

    @property
    def warnings(self) -> str:
        return "\n".join(self.summary.warnings)


def read(*contents: Any, **options: Any) -> Read:
    stream = Stream(documents(*contents), ReadOptions(**options))
    return Read(list(stream), stream.summary)


async def ranked_runs(pool: Pool) -> set[str]:
    return {row["digest"] for row in await pool.fetch("SELECT digest FROM runs WHERE ranked")}
