"""Attestations and reports: what anyone says of a run, and its moderation."""

from enum import Enum
from typing import Annotated

import strawberry

from ...catalog.participation import SHORT_TEXT, AttestationKind, Form, ReportReason, ReportState
from ...catalog.refs import Kind
from ...catalog.roles import Action, require
from ...db.trust import attestations as stored_attestations
from ...db.trust import audit, reports
from ..context import Info
from ..describing import argument, attribute, costly_field, field, input_type, object_type
from ..lookup import REF, uuid_in
from ..types import moderation, runs
from ..types.accounts import Account
from ..types.attestations import Attestation, attestations_in
from ..types.connections import After, Before, Connection, First, Last, connect
from ..types.user_errors import UserError, UserErrors

WRITE_COST = 1000
ANONYMOUS = "(anonymous)"
Reason = Annotated[str, argument("Why, in 1 to 2,000 characters. It goes in the audit log.")]
AttestationId = Annotated[strawberry.ID, argument("The attestation's id.")]


@strawberry.enum(description="How a maintainer closes a report.")
class ReportOutcome(Enum):
    RESOLVED = ReportState.RESOLVED
    DISMISSED = ReportState.DISMISSED


@input_type
class AttestationCreateInput:
    """Your word on a run."""

    run: str = attribute(f"The run: {REF}.")
    kind: AttestationKind = attribute("What you found.")
    body: str = attribute("Plain text, 1 to 2,000 characters.")
    evidence_url: str | None = attribute("An https address. It is never fetched.", default=None)
    environment_summary: str | None = attribute("What you ran on, in up to 200 characters.", default=None)
    observed: str | None = attribute("What you measured, with its unit, such as `16.9 µs`.", default=None)
    idempotency_key: str | None = attribute(
        "Send the same key when you retry, and only one is filed.", default=None
    )


@input_type
class ReportCreateInput:
    """A problem with a run. Only maintainers will see it."""

    run: str = attribute(f"The run: {REF}.")
    reason: ReportReason = attribute("What is wrong, in short.")
    detail: str = attribute("Plain text, 1 to 2,000 characters.")
    evidence_url: str | None = attribute("An https address. It is never fetched.", default=None)
    contact: str | None = attribute("How to reach you, in up to 200 characters.", default=None)


@object_type
class AttestationPayload:
    """The attestation, or why nothing changed."""

    attestation: Attestation | None = attribute("Null where there are errors.", default=None)
    user_errors: list[UserError] = attribute("Empty on success.", default_factory=list)


@object_type
class ReportPayload:
    """The report, or why nothing changed."""

    report: moderation.Report | None = attribute("Null where there are errors.", default=None)
    user_errors: list[UserError] = attribute("Empty on success.", default_factory=list)


@object_type
class CommunityQueries:
    @field
    def viewer(self, info: Info) -> Account | None:
        """The account of the token that you sent. Reading needs none."""
        viewer = info.context.viewer
        return Account.of(viewer.name, viewer.roles) if viewer else None

    @field
    def attestations(
        self,
        info: Info,
        kind: Annotated[AttestationKind | None, argument("Only those of this kind.")] = None,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[Attestation]:
        """The attestations to all runs, newest first."""
        return connect(
            info.context, stored_attestations.listing(kind), attestations_in, (first, after, last, before)
        )

    @field
    def reports(
        self,
        info: Info,
        state: Annotated[ReportState | None, argument("Only those in this state.")] = None,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[moderation.Report]:
        """The reports, newest first. For a MAINTAINER."""
        require(info.context.viewer, Action.READ_PRIVATE)
        return connect(
            info.context, reports.listing(state), moderation.reports_in, (first, after, last, before)
        )

    @field
    def audit_log(
        self, info: Info, first: First = None, after: After = None, last: Last = None, before: Before = None
    ) -> Connection[moderation.AuditEntry]:
        """Who changed what, newest first. For a MAINTAINER."""
        require(info.context.viewer, Action.READ_PRIVATE)
        return connect(info.context, audit.ENTRIES, moderation.audit_entries_in, (first, after, last, before))


@object_type
class CommunityMutations:
    @costly_field(WRITE_COST)
    async def attestation_create(
        self, info: Info, input: Annotated[AttestationCreateInput, argument("What you say, of which run.")]
    ) -> AttestationPayload:
        """Attest to a run, as a CONTRIBUTOR, up to 20 times in 24 hours. It changes no rank or evidence level."""
        context = info.context
        with UserErrors("input") as errors:
            author = require(context.viewer, Action.ATTEST)
            run = await runs.required_run(context, input.run)
            with Form() as form:
                observed = form.observed(input.observed, run.facts.claim)
                said = stored_attestations.Statement(
                    run=run.facts.digest,
                    kind=input.kind,
                    body=form.text("body", input.body),
                    evidence_url=form.evidence_url(input.evidence_url),
                    environment_summary=form.optional_text("environmentSummary", input.environment_summary),
                    observed_value=observed.value if observed else None,
                    observed_unit=observed.unit if observed else None,
                )
                key = form.optional_text("idempotencyKey", input.idempotency_key)
            async with context.write(author.name) as write:
                filed = await stored_attestations.file(write, author, said, key)
            return AttestationPayload(attestation=(await attestations_in(context, [filed]))[0])
        return AttestationPayload(user_errors=errors.found)

    @costly_field(WRITE_COST)
    async def attestation_withdraw(self, info: Info, id: AttestationId) -> AttestationPayload:
        """Take back an attestation of your own, as a CONTRIBUTOR."""
        context = info.context
        with UserErrors() as errors:
            author = require(context.viewer, Action.ATTEST)
            async with context.write(author.name) as write:
                removed = await stored_attestations.withdraw(write, uuid_in(id, Kind.ATTESTATION), author)
            return AttestationPayload(attestation=(await attestations_in(context, [removed]))[0])
        return AttestationPayload(user_errors=errors.found)

    @costly_field(WRITE_COST)
    async def attestation_hide(self, info: Info, id: AttestationId, reason: Reason) -> AttestationPayload:
        """Hide anyone's attestation, as a MAINTAINER."""
        context = info.context
        with UserErrors() as errors:
            maintainer = require(context.viewer, Action.MODERATE)
            with Form() as form:
                reason = form.text("reason", reason)
            async with context.write(maintainer.name) as write:
                removed = await stored_attestations.hide(write, uuid_in(id, Kind.ATTESTATION), reason)
            return AttestationPayload(attestation=(await attestations_in(context, [removed]))[0])
        return AttestationPayload(user_errors=errors.found)

    @costly_field(WRITE_COST)
    async def report_create(
        self, info: Info, input: Annotated[ReportCreateInput, argument("What is wrong, with which run.")]
    ) -> ReportPayload:
        """Report a problem with a run. It needs no token. A run takes 20 reports in 24 hours."""
        context = info.context
        with UserErrors("input") as errors:
            run = await runs.required_run(context, input.run)
            with Form() as form:
                detail, url = form.text("detail", input.detail), form.evidence_url(input.evidence_url)
                contact = form.optional_text("contact", input.contact, SHORT_TEXT)
            async with context.write(ANONYMOUS) as write:
                filed = await reports.file(write, run.facts.digest, input.reason, detail, url, contact)
            return ReportPayload(report=(await moderation.reports_in(context, [filed]))[0])
        return ReportPayload(user_errors=errors.found)

    @costly_field(WRITE_COST)
    async def report_close(
        self,
        info: Info,
        id: Annotated[strawberry.ID, argument("The report's id.")],
        outcome: Annotated[ReportOutcome, argument("What came of it.")],
        note: Reason,
    ) -> ReportPayload:
        """Close a report, as a MAINTAINER. The run stays as it is."""
        context = info.context
        with UserErrors() as errors:
            maintainer = require(context.viewer, Action.MODERATE)
            with Form() as form:
                note = form.text("note", note)
            async with context.write(maintainer.name) as write:
                closed = await reports.close(write, uuid_in(id, Kind.REPORT), outcome.value, note)
            return ReportPayload(report=(await moderation.reports_in(context, [closed]))[0])
        return ReportPayload(user_errors=errors.found)
