"""What a trace holds: one result for one case."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from ....catalog.manifests import RunStatus
from ...mapping.checking import Figure, Label, Log, ShortLabel, Time, Whole, Written

STATUSES = {
    "PASSED": RunStatus.PASSED,
    "INCORRECT": RunStatus.INCORRECT_NUMERICAL,
    "INCORRECT_SHAPE": RunStatus.INCORRECT_SHAPE,
    "INCORRECT_DTYPE": RunStatus.INCORRECT_DTYPE,
    "INCORRECT_NUMERICAL": RunStatus.INCORRECT_NUMERICAL,
    "COMPILE_ERROR": RunStatus.COMPILE_ERROR,
    "RUNTIME_ERROR": RunStatus.RUNTIME_ERROR,
    "TIMEOUT": RunStatus.TIMEOUT,
    "INVALID_REFERENCE": RunStatus.INVALID_REFERENCE,
    "REWARD_HACK": RunStatus.SUSPECTED_REWARD_HACK,
}


def _known_status(status: str) -> str:
    if status.upper() not in STATUSES:
        raise ValueError(f"{status!r} should be one of {', '.join(STATUSES)}")
    return status.upper()


class Input(Written):
    type: Annotated[Label, AfterValidator(str.lower)]
    # A flag counts as 0 or 1.
    value: Annotated[float, Field(allow_inf_nan=False)] | None = None
    path: Any = None
    tensor_key: Any = None


class Tolerance(Written):
    max_atol: Figure = None
    max_rtol: Figure = None
    required_matched_ratio: Figure = None
    max_error_cap: Figure = None
    allow_negative_inf: bool | None = None


class Workload(Written):
    axes: dict[Label, Whole]
    inputs: dict[Label, Input] | None = None
    tolerance: Tolerance | None = None
    uuid: Any = None


class Environment(Written):
    hardware: ShortLabel | None = None
    device: ShortLabel | None = None
    libs: dict[Label, Annotated[str, Field(max_length=100)] | None] | None = None


class Correctness(Written):
    max_absolute_error: Figure = None
    max_relative_error: Figure = None
    has_nan: Any = None
    has_inf: Any = None
    extra: Any = None


class Performance(Written):
    latency_ms: Figure
    reference_latency_ms: Figure = None
    speedup_factor: Figure = None


class Evaluation(Written):
    status: Annotated[Label, AfterValidator(_known_status)]
    environment: Environment
    timestamp: Time
    log: Log | None = None
    log_file: Any = None
    correctness: Correctness | None = None
    performance: Performance | None = None


class Trace(Written):
    definition: Label
    solution: Label | None = None
    workload: Workload
    evaluation: Evaluation | None = None
