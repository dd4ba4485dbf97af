"""The rows of an export, table by table: KernelIndex's, and those that only kernelrank writes."""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal
from uuid import UUID

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from ...catalog.community import AttestationKind
from ...catalog.errors import Invalid
from ...catalog.instants import parse_instant
from ...catalog.manifests.fields import Digest, FailFast, Name, Natural, Slug, Token
from ...catalog.references import ReferenceKind

# Format 2 adds uploads.
FORMAT_VERSION = 2


def _instant(value: object) -> datetime:
    try:
        return parse_instant(value)
    except Invalid as error:
        raise ValueError(str(error)) from None


Instant = Annotated[datetime, BeforeValidator(_instant)]
Prose = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Text = Annotated[Prose, Field(max_length=2000)]
Label = Annotated[Prose, Field(min_length=1, max_length=200)]


class Row(FailFast):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow", allow_inf_nan=False)

    # Columns that repeat the manifest, or that mean something only to the exporter.
    unused: ClassVar[str] = ""

    id: Label | None = None

    def unknown_columns(self) -> set[str]:
        return set(self.model_extra or ()) - {"createdAt", *self.unused.split()}


class Start(Row):
    version: int


class End(Row):
    rows: int


class Policy(BaseModel):
    url: Text | None = None
    license: Text | None = None
    attribution: Text | None = None


class SourceRow(Row):
    unused = "kind"
    slug: Slug
    name: Label
    policy: Policy | None = None
    illustrative: bool = False


class ProjectRow(Row):
    unused = "kind licenseExpression normalizedName"
    slug: Name
    name: Label
    canonical_url: Text | None = None
    manifest: Any = None


class OperationRow(Row):
    unused = "family name schemaVersion slug supersedesId"
    semantic_digest: Digest
    manifest: Any
    tags: list[Label] = Field(default_factory=list)


class AliasRow(Row):
    operation_id: Label
    alias: Label


class WorkloadRow(Row):
    unused = "dtypes layoutKeys operationId schemaVersion shapeSummary"
    workload_digest: Digest
    manifest: Any


class ConditionRow(Row):
    digest: Digest
    manifest: Any


class ImplementationRow(Row):
    unused = (
        "framework installCommand installKind installable language licenseDeclared licenseExpression "
        "operationId packageVersion role slug sourceAvailable supersedesId targetArchitectures"
    )
    implementation_digest: Digest
    project_id: Label | None = None
    title: Text | None = None
    source_revision: Text | None = None
    manifest: Any


def _reason_alone(value: object) -> object:
    """KernelIndex writes `{reason, actor}`. The actor is an account of its own, which means nothing here."""
    return value.get("reason") if isinstance(value, dict) else value


class RunRow(Row):
    unused = (
        "correctnessKey cudaMajor driverMajor environmentKey environmentSummary hardwareArchitecture "
        "hardwareModel hardwareVendor hasRawEvidence implementationId installable licenseExpression "
        "observedAt packageVersion primaryMetric primaryStatistic primaryUnit primaryValue protocolKey reported "
        "sampleCount solScore sourceAvailable sourceNative status uncertaintyHigh uncertaintyLow workloadId"
    )
    run_digest: Digest
    manifest: Any
    source_id: Label | None = None
    published_at: Instant | None = None
    comparison_key: Digest | None = None
    twin: Digest | None = None
    upload: UUID | None = None
    reproduced_by_kernelindex: bool = False
    independent_replication_count: Annotated[int, Field(ge=0, le=1000)] = 0
    supersedes_id: Label | None = None
    retracted_at: Instant | None = None
    retraction_reason: Annotated[Text | None, BeforeValidator(_reason_alone)] = None


class ArtifactRow(Row):
    unused = "kind storage"
    content_digest: Digest
    media_type: Text | None = None
    size_bytes: Natural | None = None
    uri: Text | None = None
    license: Text | None = None
    content: Prose | None = None


class ExportedIdRow(Row):
    uuid: UUID
    target: Label


class BenchmarkRow(Row):
    source: Slug
    name: Label
    workload: Digest


class ReferenceRow(Row):
    workload: Digest
    protocol: Digest
    environment: Digest
    metric: Token
    statistic: Token
    unit: Token
    kind: ReferenceKind
    name: Label
    value: Annotated[float, Field(gt=0)]


class WithdrawalRow(Row):
    run: Digest
    kind: Literal["retracted", "superseded"]
    at: Instant
    reason: Text
    successor: Digest | None = None
    lifted_at: Instant | None = None
    upload: UUID | None = None


class UploadRow(Row):
    uuid: UUID
    at: Instant
    account: Label | None = None
    documents: list[Text]


class UploadRetractionRow(Row):
    upload: UUID
    at: Instant
    reason: Text
    by_maintainer: bool
    lifted_at: Instant | None = None


class ObservationRow(Row):
    run: Digest
    account: Label
    at: Instant
    observed_value: Annotated[float, Field(gt=0)] | None = None
    observed_unit: Token | None = None
    evidence_url: Annotated[Text, Field(pattern="^(?i:https)://[^\\x00]+$")] | None = None


class RerunRow(ObservationRow):
    passed: bool
    confirms: bool
    environment: Digest | None = None


class AttestationRow(ObservationRow):
    uuid: UUID
    kind: AttestationKind
    body: Annotated[Text, Field(min_length=1)]
    environment_summary: Label | None = None
