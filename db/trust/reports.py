"""Reports of a problem with a run. Anyone files them, and only maintainers read them."""

from collections.abc import Sequence
from uuid import UUID

from asyncpg import Record

from ...catalog.community import REPORTS_PER_RUN_A_DAY, ReportReason, ReportState
from ...catalog.errors import Conflict, LimitReached, NotFound
from ...catalog.refs import Kind
from ..connections.session import Session
from ..reads.paging import Key, Listing
from ..writes import Write
from . import audit

_STATE = "coalesce(p.outcome, 'open')"
_COLUMNS = f"""
    p.uuid, (SELECT digest FROM runs WHERE id = p.run_id) AS run, p.reason, p.detail, p.evidence_url, p.contact,
    p.created_at, {_STATE} AS state, p.note"""


def listing(state: ReportState | None) -> Listing:
    conditions, arguments = ((f"{_STATE} = $1::text",), (state.value,)) if state else ((), ())
    return Listing(
        "reports", _COLUMNS, "reports p", (Key("p.id", "bigint"),), conditions, arguments, descending=True
    )


async def fetch(session: Session, uuids: Sequence[UUID]) -> dict[UUID, Record]:
    rows = await session.fetch(f"SELECT {_COLUMNS} FROM reports p WHERE uuid = ANY($1)", uuids)
    return {row["uuid"]: row for row in rows}


async def file(
    write: Write, run: str, reason: ReportReason, detail: str, evidence_url: str | None, contact: str | None
) -> Record:
    filed = await write.connection.fetchrow(
        f"""
        INSERT INTO reports AS p (run_id, created_at, reason, detail, evidence_url, contact)
        SELECT r.id, $2, $3, $4, $5, $6 FROM runs r
        WHERE r.digest = $1 AND $7 > (
            SELECT count(*) FROM reports WHERE run_id = r.id AND created_at > $2::timestamptz - interval '24 hours'
        )
        RETURNING {_COLUMNS}
        """,
        run,
        write.at,
        reason.value,
        detail,
        evidence_url,
        contact,
        REPORTS_PER_RUN_A_DAY,
    )
    if filed is None:
        raise LimitReached(f"A run takes at most {REPORTS_PER_RUN_A_DAY} reports in 24 hours.", field="run")
    return filed


async def close(write: Write, uuid: UUID | None, outcome: ReportState, note: str) -> Record:
    connection = write.connection
    closed = await connection.fetchrow(
        f"UPDATE reports p SET outcome = $2, note = $3 WHERE uuid = $1 AND outcome IS NULL RETURNING {_COLUMNS}",
        uuid,
        outcome.value,
        note,
    )
    if closed is None:
        if earlier := await connection.fetchval("SELECT outcome FROM reports WHERE uuid = $1", uuid):
            raise Conflict(f"The report is already {earlier}.", field="id")
        raise NotFound("No report has this id.", field="id")
    await audit.record(
        connection, write.actor, f"report.{outcome.value}", Kind.REPORT.id(closed["uuid"].hex), note
    )
    return closed
