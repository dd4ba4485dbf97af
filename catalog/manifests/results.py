"""What came of it: benchmark runs."""

from enum import Enum
from typing import Annotated

from pydantic import AfterValidator, Field

from .fields import (
    ABSENT,
    ArtifactLink,
    Commit,
    Digest,
    Duration,
    Instant,
    Ratio,
    SampleCount,
    Section,
    Slug,
    Text200,
    Text500,
    Text2000,
    Token,
    Tolerance,
)


class RunStatus(Enum):
    PASSED = "passed"
    INCORRECT_SHAPE = "incorrect_shape"
    INCORRECT_DTYPE = "incorrect_dtype"
    INCORRECT_NUMERICAL = "incorrect_numerical"
    COMPILE_ERROR = "compile_error"
    RUNTIME_ERROR = "runtime_error"
    TIMEOUT = "timeout"
    RESOURCE_EXCEEDED = "resource_exceeded"
    INVALID_REFERENCE = "invalid_reference"
    POLICY_VIOLATION = "policy_violation"
    SUSPECTED_REWARD_HACK = "suspected_reward_hack"
    INCOMPLETE_EVIDENCE = "incomplete_evidence"
    REVOKED = "revoked"


def _interval(bounds: list[int]) -> list[int]:
    if len(bounds) != 2 or bounds[0] > bounds[1]:
        raise ValueError("write the interval as [low, high]")
    return bounds


class CorrectnessResult(Section):
    comparator: Token
    maximum_absolute_error: Tolerance = ABSENT
    maximum_relative_error: Tolerance = ABSENT
    matched_ratio: Ratio = ABSENT


class Latencies(Section):
    median: Duration = ABSENT
    mean: Duration = ABSENT
    p05: Duration = ABSENT
    p95: Duration = ABSENT
    minimum: Duration = ABSENT
    maximum: Duration = ABSENT
    mad: Duration = ABSENT
    confidence95: Annotated[list[Duration], AfterValidator(_interval)] = ABSENT


class Timing(Section):
    primary_statistic: Token
    samples: SampleCount = ABSENT
    latency_ns: Latencies
    raw_samples: ArtifactLink = ABSENT


class MeasuredValue(Section):
    metric: Token
    unit: Token
    statistic: Token
    value: float
    sample_count: SampleCount = ABSENT


class SourceNative(Section):
    source: Slug
    benchmark: Text200 = ABSENT
    external_id: Text500 = ABSENT
    metrics: dict[Token, float] = ABSENT


class HarnessRevision(Section):
    repository: Text2000
    commit: Commit


class Evidence(Section):
    logs: ArtifactLink = ABSENT
    raw_samples: ArtifactLink = ABSENT
    harness: HarnessRevision = ABSENT


class BenchmarkRun(Section):
    implementation_digest: Digest
    workload_digest: Digest
    protocol_digest: Digest
    environment_digest: Digest
    status: Annotated[RunStatus, Field(strict=False)]
    correctness: CorrectnessResult = ABSENT
    timing: Timing = ABSENT
    measurements: list[MeasuredValue] = ABSENT
    source_native: SourceNative = ABSENT
    evidence: Evidence = ABSENT
    observed_at: Instant
