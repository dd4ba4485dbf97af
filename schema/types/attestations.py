"""Attestations."""

from __future__ import annotations

from datetime import datetime
from statistics import median
from uuid import UUID

import strawberry
from asyncpg import Record

from ...catalog import measurements
from ...catalog.participation import AttestationKind, observation
from ...catalog.refs import Kind
from ...db.trust import attestations
from ..context import Context
from ..describing import attribute, field, object_type
from . import links, runs
from .accounts import Account
from .measurements import Measurement
from .node import Node
from .run_facts import RunFacts


@object_type
class Attestation(Node):
    """Someone's word on a run. It never changes the run's rank or evidence level."""

    uuid: strawberry.Private[UUID]
    run: links.Run = attribute("The run that it is about.")
    kind: AttestationKind = attribute("What it says, in short.")
    body: str = attribute("What it says, as plain text.")
    author: Account = attribute("Who says so.")
    created_at: datetime = attribute("When it was filed.")
    evidence_url: str | None = attribute("Where its evidence is. The catalog never fetches this.")
    environment_summary: str | None = attribute("What the author ran on.")
    observed: Measurement | None = attribute("What the author measured, in the run's unit.")
    ratio_to_claim: float | None = attribute("What the author measured, over what the run claims.")

    @field
    def id(self) -> strawberry.ID:
        """It stays the same through an export and an import."""
        return strawberry.ID(Kind.ATTESTATION.id(self.uuid.hex))


@object_type
class AttestationSummary:
    """A run's attestations in numbers. An account counts once for each kind, however often it attests."""

    total: int = attribute("The sum of the four counts.")
    reproduced: int = attribute("Accounts that reproduced it.")
    could_not_reproduce: int = attribute("Accounts that could not.")
    environment_notes: int = attribute("Accounts that left a note on the environment.")
    regressions: int = attribute("Accounts that saw a regression.")
    median_ratio_to_claim: float | None = attribute(
        "The median, over accounts, of each one's latest observation."
    )


def observed_in(row: Record, claim: measurements.Measurement | None) -> Measurement | None:
    value = row["observed_value"]
    return Measurement.of(observation(value, row["observed_unit"], claim)) if value else None


async def attestations_in(context: Context, rows: list[Record]) -> list[Attestation]:
    subjects = await runs.load_runs(context, [row["run"] for row in rows])
    return [_attestation(row, run) for row, run in zip(rows, subjects, strict=True)]


def _attestation(row: Record, run: runs.Run) -> Attestation:
    claim = run.facts.claim
    observed = observed_in(row, claim)
    comparable = observed and claim and observed.unit == claim.unit
    return Attestation(
        uuid=row["uuid"],
        run=run,
        kind=AttestationKind(row["kind"]),
        body=row["body"],
        author=Account.held_in(row["account"]),
        created_at=row["created_at"],
        evidence_url=row["evidence_url"],
        environment_summary=row["environment_summary"],
        observed=observed,
        ratio_to_claim=measurements.ratio(row["observed_value"], claim.value)
        if comparable and claim
        else None,
    )


async def _public(context: Context, uuids: list[UUID]) -> dict[UUID, Attestation]:
    rows = await attestations.fetch_public(context.session, uuids)
    return dict(zip(rows, await attestations_in(context, list(rows.values())), strict=True))


async def find_attestation(context: Context, uuid: UUID | None) -> Attestation | None:
    """None too for one that was withdrawn or hidden."""
    return await context.loader(_public).load(uuid) if uuid else None


async def _summaries(context: Context, digests: list[str]) -> dict[str, Record]:
    return await attestations.fetch_summaries(context.session, digests)


async def summary_of(context: Context, run: RunFacts) -> AttestationSummary:
    row = await context.loader(_summaries).load(run.digest)
    accounts, observed = (dict(row["accounts_by_kind"]), row["observed"]) if row else ({}, [])
    return AttestationSummary(
        total=sum(accounts.values()),
        reproduced=accounts.get(AttestationKind.REPRODUCED.value, 0),
        could_not_reproduce=accounts.get(AttestationKind.COULD_NOT_REPRODUCE.value, 0),
        environment_notes=accounts.get(AttestationKind.ENVIRONMENT_NOTE.value, 0),
        regressions=accounts.get(AttestationKind.REGRESSION_OBSERVED.value, 0),
        median_ratio_to_claim=measurements.ratio(median(observed), run.claim.value)
        if observed and run.claim
        else None,
    )
