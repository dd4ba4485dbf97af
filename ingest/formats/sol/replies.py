"""What the SOL-ExecBench leaderboard's replies hold under `data`."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from ...files.documents import Document
from ...items import Item, Place
from ...mapping.checking import Figure, Label, Log, ShortLabel, Time, Whole, Written, checked, each_record
from ...mapping.definitions import Definition

Code = Annotated[Label, Field(max_length=40)]
Id = Annotated[Whole, Field(ge=0)]


def _absent_if_unreadable(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError:
        return None


class Case(Written):
    axes: dict[Label, Whole]
    uuid: Label | None = None
    baseline_latency_ms: Figure = None
    sol_ms: Figure = None
    inputs: Any = None
    tolerance: Any = None


class Kernel(Definition):
    workloads: Annotated[list[Case], Field(min_length=1)]
    gpu_types: Annotated[list[Code], Field(max_length=20)] | None = None
    # Despite its name, this is the bound.
    baseline_latency_ms: Figure = None
    sol_is_dummy: bool | None = None
    latency_unit: Literal["ms"] | None = None
    id: Any = None
    title: Any = None
    baseline: Any = None
    submission_count: Any = None


class Entry(Written):
    """What a submission and a leaderboard row both say."""

    username: ShortLabel
    latency_ms: Figure = None
    sol_score: Figure = None
    avg_speedup: Figure = None
    fast_1_count: Whole | None = None
    fast_1_total: Whole | None = None
    submitted_at: Time | None = None
    user_id: Any = None
    started_at: Any = None
    run_log: Any = None
    profiling_results: Any = None

    @model_validator(mode="before")
    @classmethod
    def _without_review(cls, record: Any) -> Any:
        """The `review_*` fields follow the site's moderation, whose verdict is `is_disqualified`."""
        if not isinstance(record, dict):
            return record
        return {name: value for name, value in record.items() if not str(name).startswith("review_")}


class Submission(Entry):
    id: Id
    status: Annotated[Code, AfterValidator(str.upper)]
    submission_mode: Annotated[Code, AfterValidator(str.lower)] | None = None
    kernel_id: Id | None = None
    kernel_name: Label
    gpu_type: Code
    evaluation_stack_version: Code | None = None
    is_correct: bool | None = None
    finished_at: Time | None = None
    worker_id: Label | None = None
    error_log: Log | None = None
    is_disqualified: bool | None = None
    # A fault in these must not get the record skipped, which would leave its stored run ranked.
    disqualification_reason: Annotated[Log | None, WrapValidator(_absent_if_unreadable)] = None
    disqualified_at: Annotated[Time | None, WrapValidator(_absent_if_unreadable)] = None
    disqualification_source: Any = None
    type: Any = None
    kernel_title: Any = None
    collection_id: Any = None
    collection_submission_id: Any = None
    collection_title: Any = None
    benchmark_results: Any = None
    original_filename: Any = None


class SubmissionsPage(Written):
    submissions: list[Any]
    total: Id | None = None
    offset: Id | None = None
    limit: Any = None


class Ranking(Entry):
    submission_id: Id | None = None
    is_reference: bool | None = None
    rank: Any = None
    sol_score_diff: Any = None


class Leaderboard(Written):
    kernel_name: Label
    kernel_id: Id | None = None
    gpu_type: Code
    evaluation_stack_version: Code | None = None
    latency_unit: Literal["ms"] | None = None
    rankings: list[Any]
    reference_entries: list[Ranking] | None = None
    sol_entry: Ranking | None = None
    kernel_title: Any = None


def data_of(record: Any) -> dict[str, Any]:
    """People save replies with their envelope or without it."""
    data = record.get("data", record) if isinstance(record, dict) else None
    return data if isinstance(data, dict) else {}


def each_reply(document: Document, make: Callable[[dict[str, Any], Place], list[Item]]) -> Iterator[Item]:
    def unwrapped(record: Any, place: Place) -> list[Item]:
        inside = place.inside("data") if isinstance(record, dict) and "data" in record else place
        return list(checked(inside, make, data_of(record), inside))

    return each_record(document, unwrapped)
