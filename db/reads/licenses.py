"""The stored licences that meet a condition."""

from ...catalog.licenses import meets, wanted_license
from ..connections.session import Session


async def licenses_meeting(session: Session, wanted: str) -> tuple[str, ...]:
    """`wanted` is an SPDX id or `permissive`. This steps through the index, from one licence to the next."""
    wanted, session.snapshot = wanted_license(wanted), True
    rows = await session.fetch(
        """
        WITH RECURSIVE stored (license) AS (
            SELECT min(license) FROM implementations WHERE license IS NOT NULL
            UNION ALL
            SELECT (SELECT min(license) FROM implementations WHERE license > stored.license)
            FROM stored WHERE license IS NOT NULL
        )
        SELECT license FROM stored WHERE license IS NOT NULL
        """
    )
    return tuple(row[0] for row in rows if meets(row[0], wanted))
