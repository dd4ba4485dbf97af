"""The fields of a run that say how far to trust it, and what has happened to it."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime

from asyncpg import Record

from ...catalog.evidence import EvidenceLevel, missing_to_reproduce
from ...db.trust import attestations as stored_attestations
from ...db.trust import reruns
from ..context import Context
from ..describing import attribute, field, object_type
from . import attestations, links, runs, software, work
from .accounts import Account
from .connections import After, Before, Connection, First, Last, connect
from .measurements import Measurement
from .run_base import RunBase

_LEVELS = tuple(EvidenceLevel)


@object_type
class Retraction:
    """Why a run was taken out of the ranking. The run itself stays."""

    at: datetime = attribute("When it was retracted.")
    reason: str = attribute("Why.")


@object_type
class Rerun:
    """A runner account's own measurement of a run."""

    runner: Account = attribute("Who ran it.")
    at: datetime = attribute("When it was recorded.")
    passed: bool = attribute("Whether the outputs were right.")
    observed: Measurement | None = attribute("What the runner measured.")
    confirms: bool = attribute(
        "Whether it passed, in the run's environment, and was not much worse than the claim."
    )
    evidence_url: str | None = attribute("Where the runner's evidence is.")


@object_type
class RunTrust(RunBase):
    @field
    def evidence_level(self) -> EvidenceLevel:
        """How well it is backed. Attestations never change this."""
        return _LEVELS[self.evidence]

    @field
    async def missing_to_reproduce(self) -> list[str]:
        """What a reader would still need in order to repeat it."""
        implementation = await software.IMPLEMENTATIONS.load(self.context, self.facts.implementation)
        workload = await work.WORKLOADS.load(self.context, self.facts.workload)
        return missing_to_reproduce(
            self.facts.parsed()["spec"],
            source_available=bool(implementation.source_available),
            workload_known=workload.manifest is not None,
        )

    @field
    async def retraction(self) -> Retraction | None:
        """Set while it is retracted."""
        if not self.withdrawn:
            return None
        at, reason, *_ = await self.corrections()
        return Retraction(at=at, reason=reason or "") if at else None

    @field
    async def superseded_by(self) -> links.Run | None:
        """The run that replaced it."""
        return (
            await runs.find_run(self.context, (await self.corrections()).superseded_by)
            if self.withdrawn
            else None
        )

    @field
    async def supersedes(self) -> links.Run | None:
        """The run that it replaced, or the latest of several."""
        return await runs.find_run(self.context, (await self.corrections()).supersedes)

    @field
    async def reruns(self) -> list[Rerun]:
        """What runner accounts measured, oldest first."""
        return [
            Rerun(
                runner=Account.held_in(row["account"]),
                at=row["made_at"],
                passed=row["passed"],
                observed=attestations.observed_in(row, self.facts.claim),
                confirms=row["confirms"],
                evidence_url=row["evidence_url"],
            )
            for row in await self.context.loader(_reruns).load(self.facts.digest) or ()
        ]

    @field
    def attestations(
        self, first: First = None, after: After = None, last: Last = None, before: Before = None
    ) -> Connection[links.Attestation]:
        """What the community says of it, newest first."""
        listing, page = stored_attestations.OF_RUN, (first, after, last, before)
        return connect(self.context, listing, attestations.attestations_in, page, parent=self.facts.digest)

    @field
    async def attestation_summary(self) -> links.AttestationSummary:
        """Its attestations in numbers."""
        return await attestations.summary_of(self.context, self.facts)


async def _reruns(context: Context, digests: list[str]) -> dict[str, list[Record]]:
    by_run = defaultdict(list)
    for row in await reruns.fetch_of_runs(context.session, digests):
        by_run[row["run"]].append(row)
    return by_run
