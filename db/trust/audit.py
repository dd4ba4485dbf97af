"""The audit log: who changed what, and why."""

from ..connections.opening import Connection
from ..reads.paging import Key, Listing

ENTRIES = Listing(
    "audit", "at, actor, action, target, reason", "audit_log", (Key("id", "bigint"),), descending=True
)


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
