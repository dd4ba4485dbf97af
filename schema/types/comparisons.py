"""One run against another."""

from __future__ import annotations

import strawberry

from ...catalog import comparison, measurements
from ...catalog.comparison import Described, Section, Verdict
from ..describing import attribute, costly_field, field, object_type
from ..ladders import EMPTY, ladders
from . import differences, links, runs, software, work


@object_type
class MetricDelta:
    """One number of both runs."""

    name: str = attribute("The primary metric, or one of the source's.")
    run: float | None = attribute("The run's value.")
    baseline: float | None = attribute("The baseline's value.")
    delta: float | None = attribute("Run minus baseline. Null where the two are not comparable.")


@object_type
class Comparison:
    """A run against a baseline. Only two ranked runs of one group get numbers; others get the reasons why not."""

    baseline_leads: strawberry.Private[bool]
    run: links.Run = attribute("The run being judged.")
    baseline: links.Run = attribute("The run that it is judged against.")
    verdict: Verdict = attribute("How it stands.")

    @property
    def _claims(self) -> tuple[measurements.Measurement, measurements.Measurement] | None:
        ours, theirs = self.run.facts.claim, self.baseline.facts.claim
        return (ours, theirs) if ours and theirs and self.verdict is not Verdict.NOT_COMPARABLE else None

    @field
    def ratio(self) -> float | None:
        """The run's value over the baseline's."""
        return measurements.ratio(claims[0].value, claims[1].value) if (claims := self._claims) else None

    @field
    def speedup(self) -> float | None:
        """Above 1 when the run is the better one, whichever way the unit runs."""
        claims = self._claims
        return measurements.speedup(claims[0].value, claims[1].value, claims[0].unit) if claims else None

    @field
    def delta(self) -> float | None:
        """The run's value minus the baseline's, in the group's unit."""
        return comparison.delta(claims[0].value, claims[1].value) if (claims := self._claims) else None

    @field
    async def summary(self) -> str:
        """A sentence for people, such as `1.01× the latency of #1 (+189 ns)`."""
        if claims := self._claims:
            return comparison.summary_of(self.verdict, *claims, baseline_leads=self.baseline_leads)
        return comparison.why_not_comparable(await self._blocking())

    @field
    def metrics(self) -> list[MetricDelta]:
        """The primary measurement and the source's metrics, side by side."""
        ours, theirs = ((run.facts.claim, run.facts.metrics) for run in (self.run, self.baseline))
        deltas = comparison.metric_deltas(ours, theirs, comparable=bool(self._claims))
        return [MetricDelta(**delta._asdict()) for delta in deltas]

    @costly_field(20)
    async def differences(self) -> list[links.Difference]:
        """Every leaf at which their manifests differ, the blocking ones first. Digests and names are left out."""
        pair = (self.run.facts, self.baseline.facts)
        kernels = await software.IMPLEMENTATIONS.load_many(
            self.run.context, [facts.implementation for facts in pair]
        )
        code = (work.described(kernel.digest, kernel.manifest_text) for kernel in kernels)
        results = (Described(facts.digest, facts.parsed()["spec"]) for facts in pair)
        return differences.shown(
            [
                *await self._blocking(),
                *comparison.differences(Section.IMPLEMENTATION, *code, blocking=False),
                *comparison.differences(Section.RUN, *results, blocking=False),
            ]
        )

    async def _blocking(self) -> list[comparison.Difference]:
        if self._claims:
            return []
        pair = (self.run, self.baseline)
        conditions = await differences.conditions_of(self.run.context, [_setting(run) for run in pair])
        blocking = comparison.blocking_differences(*conditions)
        ours, theirs = [[reason.name for reason in await run.unranked_because()] for run in pair]
        if ours or theirs:
            blocking.append(
                comparison.Difference(Section.RUN, "unrankedBecause", ours, theirs, blocking=True)
            )
        return blocking


def _setting(run: runs.Run) -> differences.Setting:
    facts, claim = run.facts, run.facts.claim
    measured = (claim.metric, claim.statistic, claim.unit) if claim else None
    return facts.workload, facts.protocol, facts.environment, measured


async def compare(run: runs.Run, baseline: runs.Run) -> Comparison:
    return (await compare_pairs([(run, baseline)]))[0]


async def compare_pairs(pairs: list[tuple[runs.Run, runs.Run]]) -> list[Comparison]:
    places = [place for pair in pairs for run in pair if (place := run.place)]
    found = await ladders(pairs[0][0].context).load_many(places) if places else []
    ranks = {place: (ladder or EMPTY).rank(place[1]) for place, ladder in zip(places, found, strict=True)}
    comparisons = []
    for run, baseline in pairs:
        rank, baseline_rank = (ranks[place] if place else None for place in (run.place, baseline.place))
        verdict = comparison.verdict_of(
            same_run=run.facts.digest == baseline.facts.digest,
            same_group=run.facts.group == baseline.facts.group,
            rank=rank,
            baseline_rank=baseline_rank,
        )
        comparisons.append(
            Comparison(run=run, baseline=baseline, verdict=verdict, baseline_leads=baseline_rank == 1)
        )
    return comparisons
