"""Reports and the audit log, which only maintainers read."""

from __future__ import annotations

from datetime import datetime
from uuid import UUID

import strawberry
from asyncpg import Record

from ...catalog.participation import ReportReason, ReportState
from ...catalog.refs import Kind
from ...catalog.roles import Action, may
from ...db.trust import reports
from ..context import Context
from ..describing import attribute, field, object_type
from . import links, runs
from .node import Node


@object_type
class Report(Node):
    """A problem that someone reported with a run. Only maintainers see it, and its sender once, on filing it."""

    uuid: strawberry.Private[UUID]
    run: links.Run = attribute("The run that it is about.")
    reason: ReportReason = attribute("What is wrong, in short.")
    detail: str = attribute("What is wrong, as plain text.")
    evidence_url: str | None = attribute("Where its evidence is. The catalog never fetches this.")
    state: ReportState = attribute("Whether it has been dealt with.")
    note: str | None = attribute("What the maintainer who closed it said.")
    contact: str | None = attribute("How to reach its sender. Null to anyone but a maintainer.")
    created_at: datetime = attribute("When it was filed.")

    @field
    def id(self) -> strawberry.ID:
        """Random, so that it can't be guessed."""
        return strawberry.ID(Kind.REPORT.id(self.uuid.hex))


@object_type
class AuditEntry:
    """One act that changed the catalog or its accounts. The database refuses to change or delete it."""

    at: datetime = attribute("When.")
    actor: str = attribute("The account's name, or `(operator)` for the command line.")
    action: str = attribute("Such as `run.retract`.")
    target: str = attribute("A run's digest, an id or an account's name.")
    reason: str | None = attribute("The reason given, or the details.")


async def reports_in(context: Context, rows: list[Record]) -> list[Report]:
    subjects = await runs.load_runs(context, [row["run"] for row in rows])
    return [
        Report(
            uuid=row["uuid"],
            run=run,
            reason=ReportReason(row["reason"]),
            detail=row["detail"],
            evidence_url=row["evidence_url"],
            state=ReportState(row["state"]),
            note=row["note"],
            contact=row["contact"] if may(context.viewer, Action.READ_PRIVATE) else None,
            created_at=row["created_at"],
        )
        for row, run in zip(rows, subjects, strict=True)
    ]


async def _reports(context: Context, uuids: list[UUID]) -> dict[UUID, Report]:
    rows = await reports.fetch(context.session, uuids)
    return dict(zip(rows, await reports_in(context, list(rows.values())), strict=True))


async def find_report(context: Context, uuid: UUID | None) -> Report | None:
    """To anyone but a maintainer, a report that exists looks like one that doesn't."""
    if uuid is None or not may(context.viewer, Action.READ_PRIVATE):
        return None
    return await context.loader(_reports).load(uuid)


async def audit_entries_in(context: Context, rows: list[Record]) -> list[AuditEntry]:
    return [
        AuditEntry(**{name: row[name] for name in ("at", "actor", "action", "target", "reason")})
        for row in rows
    ]
