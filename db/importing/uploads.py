"""Merging uploads: the one that an import makes, and those that an export carries."""

from ...catalog.refs import Kind
from ..connections.opening import Connection
from ..writes import Write
from .outcome import Outcome
from .runs import ARRIVING

_MOST_NAMED = 5


async def add_own(
    write: Write, publisher_id: int | None, documents: list[str], outcome: Outcome
) -> int | None:
    """There is none unless a run arrives that no kernelrank export accounts for."""
    upload = await write.connection.fetchrow(
        f"""
        INSERT INTO uploads (at, publisher_id, documents)
        SELECT $1, $2, $3 WHERE EXISTS (SELECT FROM {ARRIVING} a WHERE NOT restored)
        RETURNING id, uuid
        """,
        write.at,
        publisher_id,
        documents,
    )
    outcome.upload = upload["uuid"] if upload else None
    return upload["id"] if upload else None


async def restore(connection: Connection) -> None:
    """Those of an export that add runs here. Their publishers become accounts with no role and no token.

    A retraction that is already stored stays as it is, unless the export lifts it.
    """
    await connection.execute(
        f"""
        DELETE FROM staged_uploads WHERE uuid IN (
            SELECT uuid FROM staged_uploads EXCEPT SELECT upload FROM {ARRIVING} a
        );
        INSERT INTO accounts (name)
        SELECT account FROM staged_uploads WHERE account IS NOT NULL EXCEPT SELECT name COLLATE "C" FROM accounts
        ON CONFLICT DO NOTHING;
        INSERT INTO uploads (uuid, at, publisher_id, documents)
        SELECT uuid, at, a.id, documents FROM staged_uploads s LEFT JOIN accounts a ON a.name = s.account ORDER BY seq
        ON CONFLICT DO NOTHING;
        INSERT INTO upload_retractions AS stored (upload_id, made_at, reason, by_maintainer, lifted_at)
        SELECT DISTINCT ON (u.id, made_at) u.id, made_at, reason, by_maintainer, lifted_at
        FROM staged_upload_retractions s JOIN uploads u ON u.uuid = s.upload
        ORDER BY u.id, made_at, lifted_at NULLS LAST
        ON CONFLICT (upload_id, made_at) DO UPDATE SET lifted_at = excluded.lifted_at
        WHERE stored.lifted_at IS NULL AND excluded.lifted_at IS NOT NULL
        """
    )


async def warn_of_retracted(connection: Connection, outcome: Outcome) -> None:
    """Offering a run again does not bring it back."""
    for row in await connection.fetch(
        f"""
        SELECT u.uuid, count(DISTINCT r.id) AS runs, bool_or(x.by_maintainer) AS by_maintainer
        FROM upload_retractions x
        JOIN uploads u ON u.id = x.upload_id
        JOIN withdrawals w ON w.upload_id = u.id AND w.lifted_at IS NULL
        JOIN runs r ON r.id = w.run_id
        WHERE x.lifted_at IS NULL AND r.digest IN (SELECT digest FROM staged_runs WHERE NOT restored)
        GROUP BY u.id ORDER BY u.id DESC LIMIT {_MOST_NAMED}
        """
    ):
        upload = Kind.UPLOAD.id(row["uuid"].hex)
        outcome.warnings.append(
            f"{row['runs']:,} of these runs came with the upload {upload}, which is retracted, and they stay "
            f"retracted. {'A maintainer' if row['by_maintainer'] else 'Its publisher or a maintainer'} can bring "
            f"the whole upload back with `kernelrank upload reinstate {upload}` or `uploadReinstate`."
        )
