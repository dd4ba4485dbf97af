"""The audit log: who changed what, and why."""

from ..connections.opening import Connection
from ..reads.paging import Key, Listing

# The id of an attestation or a report ends with its UUID.
_RUN_OF = "(SELECT digest FROM {} x JOIN runs r ON r.id = x.run_id WHERE x.uuid = right(target, 32)::uuid)"
_COLUMNS = f"""
    at, actor, action, target, reason, CASE split_part(action, '.', 1) WHEN 'run' THEN target
    WHEN 'attestation' THEN {_RUN_OF.format("attestations")} WHEN 'report' THEN {_RUN_OF.format("reports")}
    END AS run_digest"""
ENTRIES = Listing("audit", _COLUMNS, "audit_log", (Key("id", "bigint"),), descending=True)


async def record(
    connection: Connection, actor: str, action: str, target: str, reason: str | None = None
) -> None:
    await connection.execute(
        "INSERT INTO audit_log (at, actor, action, target, reason) VALUES (clock_timestamp(), $1, $2, $3, $4)",
        actor,
        action,
        target,
        reason,
    )
