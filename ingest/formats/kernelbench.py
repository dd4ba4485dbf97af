"""KernelBench's results and baseline times. Both are means in milliseconds, cut to three digits."""

import re
from collections.abc import Iterator
from dataclasses import replace
from math import floor, log10
from typing import Any

from ...catalog.errors import Invalid
from ...catalog.manifests import RunStatus
from ..files.documents import Document
from ..items import Item, Place, Remark
from ..mapping.checking import Figure, Partly, Whole, checked
from ..reading import ALL_OPTIONS, Reader, Reading
from ..tables.layout import column_key
from ..tools.results import Result, Tool, around_mean, cell_of, failure_named_by, measure
from ..tools.table import json_items

_TOOL = Tool(
    "KernelBench",
    {"mean": measure("mean", "ms"), "min": measure("minimum", "ms"), "max": measure("maximum", "ms")},
    axes=("level", "problem"),
    needed=("level",),
    variant="sample",
)
_LEVEL = re.compile(r"(?:level[ _]?)?(\d{1,3})", re.IGNORECASE)
_ERRORS = (
    "compilation_error",
    "runtime_error",
    "cuda_error",
    "error",
    "other_error",
    "error_during_performance",
    "correctness_issue",
)


class _Times(Partly):
    mean: Figure = None
    std: Figure = None
    min: Figure = None
    max: Figure = None
    num_trials: Whole | None = None
    hardware: str | None = None


class _Sample(Partly):
    sample_id: Whole = 0
    compiled: bool
    correctness: bool
    metadata: dict[str, Any] | None = None
    runtime: Figure = None
    runtime_stats: _Times | None = None


def _timed(place: Place, columns: dict[str, str], times: _Times, mean: float | None, gpu: object) -> Result:
    rounding = 10 ** (floor(log10(mean)) - 2) / 2 if mean and mean > 0 else 0
    return Result(
        place,
        {"operation": "KernelBench", "timer": "cuda_events", "gpu": cell_of(times.hardware or gpu)},
        columns,
        values={"mean": mean, "min": times.min, "max": times.max},
        is_verified=True,
        deviation=times.std,
        interval=around_mean(mean, times.std, times.num_trials, rounding),
        count=times.num_trials,
    )


def _sample(written: Any, place: Place, problem: str) -> list[Result]:
    if not problem.isdecimal():
        raise Invalid("this should be the number of a problem.")
    sample = _Sample.read(written)
    metadata = sample.metadata or {}
    columns = {"problem": problem, "sample": str(sample.sample_id or "")}
    result = _timed(
        place, columns, sample.runtime_stats or _Times(), sample.runtime, metadata.get("hardware")
    )
    error = next((name for name in _ERRORS if metadata.get(name)), None)
    if sample.compiled and sample.correctness and not error:
        return [result]
    message = cell_of(metadata[error]) if error else ""
    status = RunStatus.COMPILE_ERROR if not sample.compiled else RunStatus.INCORRECT_NUMERICAL
    if error not in (None, "compilation_error", "correctness_issue"):
        status = failure_named_by(message)
    return [replace(result, status=status, roles=result.roles | {"notes": message})]


def _baseline(written: Any, place: Place, level: str, name: str) -> list[Result]:
    """A problem whose baseline could not be timed is null."""
    if not (problem := re.match(r"\d+(?=_)", name)):
        raise Invalid("this should be the name of a problem, such as 1_Square_matrix_multiplication_.py.")
    times = _Times() if written is None else _Times.read(written)
    result = _timed(place, {"level": level, "problem": problem[0]}, times, times.mean, None)
    return [replace(result, labels={"problem_name": cell_of(name)})]


def _flattened(written: Any, place: Place) -> list[Result | Remark]:
    if not isinstance(written, dict):
        raise Invalid("expected an object of problems or of levels.")
    found = list[Result | Remark]()
    for key, entries in written.items():
        at = place.inside(cell_of(key))
        if _is_level(key, entries):
            level = _LEVEL.sub(r"\1", key)
            for name, times in entries.items():
                found += checked(inner := at.inside(cell_of(name)), _baseline, times, inner, level, name)
        else:
            for index, sample in enumerate(entries if isinstance(entries, list) else [entries]):
                found += checked(inner := at.inside(f"[{index}]"), _sample, sample, inner, str(key))
    # Some failures don't name their GPU. Where the file names only one, it is theirs too.
    gpus = {each.roles["gpu"] for each in found if isinstance(each, Result)} - {""}
    if len(gpus) != 1:
        return found
    roles = {"gpu": gpus.pop()}
    return [replace(each, roles=each.roles | roles) if isinstance(each, Result) else each for each in found]


def _is_level(key: object, entries: object) -> bool:
    return (
        isinstance(key, str)
        and not key.isdecimal()
        and bool(_LEVEL.fullmatch(key))
        and isinstance(entries, dict)
    )


def _recognises(document: Document, first: Any) -> bool:
    for key, entries in first.items() if isinstance(first, dict) else ():
        if _is_level(key, entries):
            if any(isinstance(times, dict) and "mean" in times for times in entries.values()):
                return True
        elif str(key).isdecimal():
            sample = entries[0] if isinstance(entries, list) and entries else entries
            if isinstance(sample, dict) and "compiled" in sample:
                return True
    return False


def _read(document: Document, reading: Reading) -> Iterator[Item]:
    """`--set level=level1` must meet the baselines' level 1."""
    settings = {
        name: _LEVEL.sub(r"\1", text) if column_key(name) == "level" else text
        for name, text in reading.options.settings.items()
    }
    return json_items(document, _TOOL, _flattened, replace(reading.options, settings=settings))


READER = Reader("KernelBench's results and baselines", _recognises, _read, options=ALL_OPTIONS)
