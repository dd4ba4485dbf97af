"""NVBench's JSON. A state's cold and batch times are two results, of two protocols."""

import re
from collections.abc import Iterator
from math import isfinite
from typing import Any

from pydantic import Field, field_validator

from ...catalog.errors import Invalid
from ..files.documents import Document
from ..items import Item, Place, Remark, Skipped
from ..mapping.checking import Figure, Partly, Whole, checked
from ..reading import ALL_OPTIONS, Reader, Reading
from ..tools.results import Result, Tool, around_mean, cell_of, failure_named_by, measure
from ..tools.table import json_items

_STATISTICS = {"mean": "mean", "median": "median", "min": "minimum", "max": "maximum"}
_TOOL = Tool(
    "NVBench",
    {name: measure(statistic, "s") for name, statistic in _STATISTICS.items()},
    name_column="benchmark",
    asks_for_implementation=True,
)
_COLD, _BATCH = "cold_gpu_events", "batch_gpu_events"
_TAGS = {
    **{f"nv/cold/time/gpu/{name}": name for name in _STATISTICS},
    "nv/cold/time/gpu/stdev/relative": "noise",
    "nv/cold/sample_size": "cold_count",
    "nv/batch/time/gpu/mean": "batch",
    "nv/batch/sample_size": "batch_count",
    # The files of 2021 have these names and no tags.
    "Average GPU Time (Cold)": "mean",
    "GPU Relative Standard Deviation (Cold)": "noise",
    "Number of Samples (Cold)": "cold_count",
    "Average GPU Time (Batch)": "batch",
    "Average GPU Time (Hot)": "batch",
    "Number of Samples (Batch)": "batch_count",
}
# An exception is recorded as a skip, with such a reason.
_LIKE_A_FAILURE = re.compile(
    r"error|exception|fail|out of memory|bad_alloc|mismatch|incorrect|wrong", re.IGNORECASE
)


def _listed(entries: Any) -> Any:
    """An empty list is null, and in 2021 a list was an object by name."""
    if isinstance(entries, dict):
        return [{**each, "name": name} if isinstance(each, dict) else each for name, each in entries.items()]
    return entries or []


class _Named(Partly):
    name: str | None = None
    type: str | None = None
    value: Any = None


class _Summary(_Named):
    tag: str | None = None
    data: list[_Named] | None = None

    @property
    def figure(self) -> Any:
        items = (
            self.value
            if isinstance(self.value, dict)
            else {each.name: each.value for each in self.data or ()}
        )
        if "value" not in items:
            raise Invalid(f"{self.tag or self.name} has no item named `value`.", field="summaries")
        return items["value"]


class _Figures(Partly):
    mean: Figure = None
    median: Figure = None
    min: Figure = None
    max: Figure = None
    noise: Figure = None
    cold_count: Whole | None = None
    batch: Figure = None
    batch_count: Whole | None = None


class _State(Partly):
    device: Whole | None = None
    axis_values: list[_Named]
    summaries: list[_Summary] = Field(default_factory=list)
    is_skipped: bool = False
    skip_reason: str | None = None

    _lists = field_validator("axis_values", "summaries", mode="before")(_listed)


class _Benchmark(Partly):
    name: str
    states: list[Any]

    _lists = field_validator("states", mode="before")(_listed)


class _Device(Partly):
    id: Whole
    name: str


class _File(Partly):
    devices: list[_Device]
    benchmarks: list[_Benchmark]

    _lists = field_validator("devices", "benchmarks", mode="before")(_listed)


def _axis(axis: _Named) -> str:
    """A float is written with 17 digits, as 0.00020000000000000001."""
    if axis.type == "float64" and re.fullmatch(r"[-+]?\d+(\.\d*)?(e[-+]?\d+)?", text := str(axis.value)):
        return cell_of(float(text)) if isfinite(float(text)) else text
    return cell_of(axis.value)


def _results(written: Any, place: Place, benchmark: str, gpus: dict[int, str]) -> list[Result | Remark]:
    state = _State.read(written)
    if state.device is None or state.device < 0:
        return [Skipped("states of NVBench that ran on no GPU")]
    if state.device not in gpus:
        raise Invalid(f"the file lists no device {state.device}.", field="device")
    axes = {cell_of(axis.name) or "unnamed": _axis(axis) for axis in state.axis_values}
    columns = {("benchmark axis" if name == "benchmark" else name): cell for name, cell in axes.items()}
    columns["benchmark"] = cell_of(benchmark)
    # A state on a second GPU of the same model is a run of its own.
    where = {"gpu": gpus[state.device], "instance": place.path}
    if state.is_skipped:
        if not _LIKE_A_FAILURE.search(reason := cell_of(state.skip_reason)):
            return [Skipped("states that NVBench skipped")]
        roles, status = where | {"notes": reason}, failure_named_by(reason)
        return [Result(place, roles | {"timer": timer}, columns, status=status) for timer in (_COLD, _BATCH)]
    tagged = {
        name: each.figure for each in state.summaries if (name := _TAGS.get(each.tag or each.name or ""))
    }
    figures, results = _Figures.read(tagged), list[Result | Remark]()
    if cold := {name: getattr(figures, name) for name in _STATISTICS if name in tagged}:
        mean, count = figures.mean, figures.cold_count
        deviation = mean * figures.noise if mean and figures.noise is not None else None
        interval = around_mean(mean, deviation, count)
        roles = where | {"timer": _COLD}
        results.append(
            Result(place, roles, columns, {}, cold, deviation=deviation, interval=interval, count=count)
        )
    if "batch" in tagged:
        roles = where | {"timer": _BATCH}
        results.append(Result(place, roles, columns, {}, {"mean": figures.batch}, count=figures.batch_count))
    return results or [Skipped("states of NVBench with no time on a GPU")]


def _flattened(written: Any, place: Place) -> list[Result | Remark]:
    file = _File.read(written)
    gpus = {device.id: cell_of(device.name) for device in file.devices}
    return [
        result
        for number, benchmark in enumerate(file.benchmarks)
        for index, state in enumerate(benchmark.states)
        for at in [place.inside(f"benchmarks[{number}].states[{index}]")]
        for result in checked(at, _results, state, at, benchmark.name, gpus)
    ]


def _recognises(document: Document, first: Any) -> bool:
    return isinstance(first, dict) and {"devices", "benchmarks"} <= first.keys()


def _read(document: Document, reading: Reading) -> Iterator[Item]:
    return json_items(document, _TOOL, _flattened, reading.options)


READER = Reader("NVBench's JSON", _recognises, _read, options=ALL_OPTIONS)
