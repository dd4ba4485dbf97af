"""Telling a double click from a new request, whichever workers the two clicks reach."""

import asyncio

from ..connections.pool import Pool


async def claim(pool: Pool, key: str) -> bool:
    """False if the same form was just accepted. One that is under way is waited for, and `settle` ends the claim."""
    while True:
        await pool.execute("DELETE FROM sent_forms WHERE expires_at < now()")
        if await pool.fetchval(
            "INSERT INTO sent_forms VALUES ($1, false, now() + '1 minute') ON CONFLICT DO NOTHING RETURNING true",
            key,
        ):
            return True
        if await pool.fetchval("SELECT accepted FROM sent_forms WHERE key = $1", key):
            return False
        await asyncio.sleep(0.1)


async def settle(pool: Pool, key: str, *, accepted: bool) -> None:
    """A refused form may be sent again at once. An accepted one that comes again much later is meant again."""
    await pool.execute(
        "UPDATE sent_forms SET accepted = $2, expires_at = now() + $2::bool::int * interval '10 s' WHERE key = $1",
        key,
        accepted,
    )
