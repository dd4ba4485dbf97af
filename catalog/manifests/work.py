"""What is computed: operations, and the cases and suites that exercise them."""

from typing import Annotated, Literal

from pydantic import Field

from .fields import (
    ABSENT,
    ArtifactLink,
    Digest,
    Formula,
    Integer,
    Natural,
    Positive,
    Ratio,
    Section,
    Slug,
    Text200,
    Text500,
    Text2000,
    Token,
    Tolerance,
)


class Axis(Section):
    role: Literal["variable", "constant", "derived"]
    type: Literal["integer"]
    value: Integer = ABSENT
    minimum: Integer = ABSENT
    maximum: Integer = ABSENT
    expression: Formula = ABSENT


class TensorType(Section):
    shape: Annotated[list[Natural | Token], Field(min_length=1)]
    dtype: Token
    layout: Literal["row_major", "col_major", "contiguous", "strided"] = ABSENT


class ScalarType(Section):
    dtype: Token


class Argument(Section):
    name: Token
    tensor: TensorType = ABSENT
    scalar: ScalarType = ABSENT


class Semantics(Section):
    expression: Text2000 = ABSENT
    mutation: Literal["none", "in_place", "destination"]
    determinism: Literal["deterministic", "nondeterministic", "unspecified"]


class ReferenceCode(Section):
    language: Token
    artifact: ArtifactLink = ABSENT


class OperationSpec(Section):
    family: Slug
    axes: dict[Token, Axis]
    inputs: Annotated[list[Argument], Field(min_length=1)]
    outputs: Annotated[list[Argument], Field(min_length=1)]
    semantics: Semantics
    reference: ReferenceCode = ABSENT


class TensorData(Section):
    generator: Token
    seed: Natural = ABSENT
    parameters: dict[Token, float] = ABSENT
    artifact: ArtifactLink = ABSENT


class Tensor(Section):
    shape: Annotated[list[Natural], Field(min_length=1)]
    dtype: Token
    strides: list[Integer] = ABSENT
    alignment_bytes: Positive = ABSENT
    data: TensorData = ABSENT


class Scalar(Section):
    dtype: Token
    value: float


class CaseCorrectness(Section):
    comparator: Token
    max_absolute_error: Tolerance = ABSENT
    max_relative_error: Tolerance = ABSENT
    required_matched_ratio: Ratio = ABSENT
    nan_policy: Literal["reject", "exact_match", "ignore"] = ABSENT
    infinity_policy: Literal["reject", "exact_match", "ignore"] = ABSENT


class WorkloadCase(Section):
    operation_spec_digest: Digest
    axes: dict[Token, Integer]
    tensors: dict[Token, Tensor]
    scalars: dict[Token, Scalar] = ABSENT
    correctness: CaseCorrectness


class SuiteCase(Section):
    external_id: Text200
    axes: dict[Token, Integer]


class SuiteCorrectness(Section):
    comparator: Token
    description: Text500 = ABSENT


class Aggregation(Section):
    metric: Token
    statistic: Token


class WorkloadSuite(Section):
    operation_spec_digest: Digest
    cases: Annotated[list[SuiteCase], Field(min_length=1)]
    correctness: SuiteCorrectness
    aggregation: Aggregation
