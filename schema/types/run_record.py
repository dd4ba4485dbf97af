"""The fields of a run that state what was published."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Annotated

from strawberry.scalars import JSON

from ...catalog import sol
from ...catalog.citations import Citation, CitationFormat
from ...catalog.display import correctness_summary, source_summary
from ...catalog.manifests import RunStatus
from ...catalog.measurements import all_measurements
from ...catalog.refs import Kind, permalink
from ..describing import argument, attribute, field, object_type
from . import artifacts, links, software, work
from .citing import AccessedAt, Style
from .conditions import ENVIRONMENTS, PROTOCOLS, Environment, Protocol
from .measurements import Measurement, SourceMetric
from .run_base import RunBase
from .sources import SOURCES, Source


@object_type
class Correctness:
    """Whether a run's outputs were right, and how that was judged."""

    passed: bool = attribute("Whether the source marked it passed.")
    policy_published: bool = attribute("Whether the run says how its outputs were checked.")
    summary: str = attribute("A sentence for people.")
    comparator: str | None = attribute("How outputs were compared with the reference.")
    max_absolute_error: float | None = attribute("The largest absolute error seen.")
    max_relative_error: float | None = attribute("The largest relative error seen.")
    matched_ratio: float | None = attribute("The share of elements within tolerance.")


@object_type
class RunRecord(RunBase):
    @field
    def digest(self) -> str:
        """The digest of its manifest, which is its identity."""
        return self.facts.digest

    @field
    def name(self) -> str:
        """Its name, which need not be unique."""
        return self.facts.name

    @field
    def title(self) -> str | None:
        """Its name for people."""
        return self.facts.title

    @field
    def status(self) -> RunStatus:
        """How it ended."""
        return self.facts.status

    @field
    def observed_at(self) -> datetime:
        """When it was measured."""
        return self.facts.observed_at

    @field
    def published_at(self) -> datetime:
        """When its source published it, or else when it was imported."""
        return self.facts.published_at

    @field
    def recorded_at(self) -> datetime:
        """When this catalog stored it."""
        return self.facts.recorded_at

    @field
    def labels(self) -> JSON:
        """Free-form labels, which are not part of its identity."""
        return JSON(self.facts.parsed()["metadata"].get("labels", {}))

    @field
    async def source(self) -> Source:
        """Who published it."""
        return await SOURCES.load(self.context, f"{self.facts.source}@{self.sources_revision}")

    @field
    def benchmark(self) -> str | None:
        """What the source calls the benchmark."""
        return self.facts.benchmark

    @field
    def external_id(self) -> str | None:
        """Its id at the source, such as `submission/32397`."""
        return sol.external_id(self.facts.parsed()["spec"].get("sourceNative", {}))

    @field
    def primary(self) -> Measurement | None:
        """The measurement that it is ranked by. A run without one has no group."""
        return self.facts.primary

    @field
    def measurements(self) -> list[Measurement]:
        """Every measurement, the primary one first."""
        return [Measurement.of(measured) for measured in all_measurements(self.facts.parsed()["spec"])]

    @field
    def source_metrics(self) -> list[SourceMetric]:
        """The source's own numbers, by name."""
        return [SourceMetric(name=name, value=value) for name, value in sorted(self.facts.metrics.items())]

    @field
    def source_metric(self, name: Annotated[str, argument("Such as `sol_score`.")]) -> float | None:
        """One of the source's own numbers."""
        return self.facts.metrics.get(name)

    @field
    def source_summary(self) -> str | None:
        """The source's own numbers for people: `SOL 0.7867 · 3.90× reference · 6/6 cases faster`."""
        return source_summary(self.facts.metrics)

    @field
    def correctness(self) -> Correctness:
        """Whether its outputs were right."""
        result = self.facts.parsed()["spec"].get("correctness", {})
        return Correctness(
            passed=self.facts.status is RunStatus.PASSED,
            policy_published=bool(result),
            summary=correctness_summary(self.facts.status, result or None),
            comparator=result.get("comparator"),
            max_absolute_error=result.get("maximumAbsoluteError"),
            max_relative_error=result.get("maximumRelativeError"),
            matched_ratio=result.get("matchedRatio"),
        )

    @field
    def implementation(self) -> links.Implementation:
        """The kernel that ran."""
        return software.IMPLEMENTATIONS.resolve(self.context, self.facts.implementation)

    @field
    async def workload(self) -> links.Workload:
        """The work that it did."""
        return await work.load_workload(self.context, self.facts.workload)

    @field
    def protocol(self) -> Protocol:
        """How it was measured."""
        return PROTOCOLS.resolve(self.context, self.facts.protocol)

    @field
    def environment(self) -> Environment:
        """What it ran on."""
        return ENVIRONMENTS.resolve(self.context, self.facts.environment)

    @field
    async def artifacts(self) -> list[links.Artifact]:
        """Its logs and raw samples, and its implementation's source."""
        implementation = await software.IMPLEMENTATIONS.load(self.context, self.facts.implementation)
        code = work.described(implementation.digest, implementation.manifest_text).spec
        return await artifacts.artifacts_of(self.context, self.facts.parsed()["spec"], code)

    @field
    def manifest(self) -> JSON:
        """Its own manifest. With those of its protocol and environment, it can be imported elsewhere."""
        return JSON(self.facts.parsed())

    @field
    def permalink(self) -> str:
        """The address of its page, which stays when the run is retracted or superseded."""
        return permalink(self.context.catalog.public_url, Kind.RUN, self.facts.digest)

    @field
    async def citation(self, format: Style = CitationFormat.TEXT, accessed_at: AccessedAt = None) -> str:
        """Its title, source, measurement, permalink and digest, with an access date."""
        facts, primary = self.facts, self.facts.primary
        claim = f"{primary.display} ({primary.statistic} {primary.metric})" if primary else "No measurement"
        caveats = [facts.status.value] * (facts.status is not RunStatus.PASSED) + [
            "withdrawn"
        ] * self.withdrawn
        return Citation(
            title=facts.title or facts.name,
            source=(await self.source()).name,
            claim=", ".join([claim, *caveats]),
            url=self.permalink(),
            digest=facts.digest,
            issued=facts.published_at,
            accessed=accessed_at or datetime.now(UTC),
        ).written_as(format)
