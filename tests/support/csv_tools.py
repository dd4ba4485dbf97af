"""Illustrative files of the tools that write CSV, and reading them with the options that a message prints."""

import csv
import io
import re
import shlex
from dataclasses import replace
from typing import Any

from kernelrank.catalog.grouping import group_of
from kernelrank.catalog.manifests import RunStatus
from kernelrank.catalog.measurements import primary_measurement
from kernelrank.catalog.ranking import sort_value
from kernelrank.ingest.files.documents import Document
from kernelrank.ingest.options import ReadOptions, options_from

from .catalogs import Api
from .intake import Read, read
from .shared_data import SHARED_DATA

SAMPLES = SHARED_DATA / "tools"
STATED = "--set gpu=H100 --set date=2026-03-04T00:00Z"

GEMM = """\
Problem,Provider,OperationKind,Operation,Disposition,Status,m,n,k,A,alpha,split_k_slices,accum,cta_m,min_cc,\
Bytes,Flops,Runtime,GB/s,GFLOPs
1,CUTLASS,gemm,small,passed,success,1024,64,64,f16:row,1,1,f32,64,75,1000,2000,0.5,12.5,40.5
1,CUTLASS,gemm,large,passed,success,1024,64,64,f16:row,1,1,f32,128,80,1000,2000,0.25,25.5,81.5
2,CUTLASS,gemm,large,passed,success,1024,64,64,f16:row,1,2,f32,128,80,1000,2000,1.125,8.5,18.5
3,CUTLASS,gemm,small,passed,success,2048,64,64,f16:row,1,1,f32,64,75,2000,4000,0.75,16.5,54.5
"""
REPORT = (
    "N,Triton (GB/s),Torch (GB/s)\n1024.000000,250.500000,125.250000\n2048.000000,300.125000,1400.500000\n"
)


def quoted(rows: list[list[Any]], separator: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    return text.getvalue()


def details(*launches: tuple[str, int, str, str], metric: str = "gpu__time_duration.sum") -> str:
    """Nsight Compute's details page. A launch is a kernel, its block's size, a unit and a duration."""
    header = "ID,Process ID,Process Name,Host Name,Kernel Name,Block Size,Grid Size,Device,CC"
    rows: list[list[Any]] = [f"{header},Metric Name,Metric Unit,Metric Value".split(",")]
    for number, (kernel, block, unit, duration) in enumerate(launches):
        launch = [number, 77, "app", "node", kernel, f"({block}, 1, 1)", "(8, 1, 1)", 0, "9.0"]
        rows += [[*launch, "dram__bytes.sum", "byte", "1,024"], [*launch, metric, unit, duration]]
    return quoted(rows)


LAUNCHES = details(("naive(float *, int)", 128, "ns", "4,500"), ("tiled(float *, int)", 256, "us", "2.25"))


def options_in(line: str) -> ReadOptions:
    given: dict[str, Any] = {}
    words = iter(shlex.split(line))
    for flag in words:
        name = flag.removeprefix("--")
        if name in ("set", "column"):
            given.setdefault(name, []).append(tuple(next(words).split("=", 1)))
        elif name in ("axis", "label", "ignore", "passing"):
            given.setdefault(name, []).append(next(words))
        else:
            given[name] = name.startswith("wide") or next(words)
    return options_from(given)


def read_with(content: Any, line: str = STATED) -> Read:
    options = options_in(line)
    return read(content, **{name: getattr(options, name) for name in options.__slots__})


def in_a_folder(text: str) -> Document:
    return replace(Document.holding("found", text), found_in_folder=True)


def offered(message: str, unit: str = "ms") -> list[str]:
    """The lines of options in a message, with each NAME filled in."""
    lines = re.findall(r"(?m)^ +(--.*)$", message)
    return [line.replace("unit=NAME", f"unit={unit}").replace("=NAME", "=H100") for line in lines]


def standings(result: Read) -> list[list[str]]:
    """For each group, the implementations that rank in it, best first."""
    groups: dict[object, list[tuple[float, str]]] = {}
    for run in result.runs:
        primary = primary_measurement(run.spec)
        if (value := sort_value(RunStatus(run.spec["status"]), primary)) is not None:
            groups.setdefault(group_of(run.spec, primary), []).append((value, run.title.split(" · ")[0]))
    return [[name for _, name in sorted(entries)] for entries in groups.values()]


async def boards(api: Api) -> dict[str, list[tuple[int, str, float]]]:
    """By each group's label: the rank, implementation and value of its runs."""
    fields = "label standings(first: 200) { nodes { rank value run { title } } }"
    return {
        group["label"]: [
            (each["rank"], each["run"]["title"].split(" · ")[0], each["value"])
            for each in group["standings"]["nodes"]
        ]
        for group in await api.all_of("comparisonGroups", fields, size=10)
    }
