"""Licences and repositories that come as labels. No digest covers them, so they may come late, or from anyone."""

import orjson

from ...catalog.columns import DERIVED
from ...catalog.manifests import stored_manifest
from ...catalog.origins import Origin
from ...catalog.roles import Account
from ..connections.opening import Connection
from ..derived import names
from .outcome import Outcome, rows_changed

NOT_THEIRS = "licences and repositories of implementations that are not yours, which only the operator sets"
_STATED = "(s.license IS NOT NULL OR s.repository IS NOT NULL)"


def _label(alias: str, name: str) -> str:
    return f"{alias}.manifest #>> '{{metadata,labels,{name}}}'"


async def leave_out_origins_of_others(connection: Connection, publisher: Account, outcome: Outcome) -> None:
    """A stored implementation is a publisher's if all of its runs are.

    A new one is theirs if their token names its project, or if the project has nobody else's runs. Otherwise
    they could label a rival's next revision before it comes, for the digest of a table's row can be foreseen.
    """
    is_news = " OR ".join(f"{_label('s', name)} <> coalesce(i.{name}, '')" for name in Origin._fields)
    others = "publisher_id IS DISTINCT FROM $1"
    rows = await connection.fetch(
        f"""
        WITH shared AS MATERIALIZED (
            SELECT id, slug, name, manifest IS NOT NULL AS described FROM projects p
            WHERE id IN (SELECT id FROM staged_project_ids)
              AND EXISTS (SELECT FROM staged_implementations s WHERE {_STATED})
              AND EXISTS (SELECT FROM runs WHERE project_id = p.id AND {others})
        )
        SELECT s.seq, s.digest, s.manifest, i.id IS NULL AS is_new, p.slug, p.name, p.described
        FROM staged_implementations s LEFT JOIN implementations i USING (digest)
        LEFT JOIN staged_project_ids named USING (project) LEFT JOIN shared p ON p.id = named.id
        WHERE {_STATED} AND ({is_news}) AND CASE
            WHEN i.id IS NULL THEN p.id IS NOT NULL
            ELSE (SELECT bool_or({others}) FROM runs WHERE implementation_id = i.id) IS NOT FALSE END
        """,
        publisher.id,
    )
    refused = [
        row
        for row in rows
        if not (row["is_new"] and publisher.projects)
        or not publisher.covers(row["slug"], row["name"], described=row["described"])
    ]
    if not refused:
        return
    outcome.skipped[NOT_THEIRS] = len({row["digest"] for row in refused})
    await connection.execute("CREATE INDEX ON staged_implementations (seq)")
    values = ", ".join(f"${number}" for number, _ in enumerate(DERIVED["implementations"].types, 3))
    await connection.executemany(
        f"UPDATE staged_implementations SET (manifest, {names('implementations')}) = ($2, {values}) WHERE seq = $1",
        [(row["seq"], *_unlabelled(row["manifest"])) for row in refused],
    )


def _unlabelled(manifest: str) -> tuple[object, ...]:
    body = orjson.loads(manifest)
    for name in Origin._fields:
        body["metadata"]["labels"].pop(name, None)
    text = orjson.dumps(body).decode()
    return text, *DERIVED["implementations"].of(stored_manifest(text))


async def fill_origins(connection: Connection) -> int:
    """Give stored implementations what they lack. It goes into their manifests, from which the columns follow."""
    firsts = ", ".join(
        f"""(array_agg(s.{name} ORDER BY seq) FILTER (
            WHERE s.{name} = {_label("s", name)} AND i.{name} IS NULL AND {_label("i", name)} IS NULL
        ))[1] AS {name}"""
        for name in Origin._fields
    )
    return await rows_changed(
        connection,
        f"""
        UPDATE implementations i SET
            license = coalesce(i.license, s.license),
            repository = coalesce(i.repository, s.repository),
            has_source = i.has_source OR s.repository IS NOT NULL,
            manifest = jsonb_set(
                i.manifest::jsonb, '{{metadata,labels}}',
                coalesce(i.manifest::jsonb #> '{{metadata,labels}}', '{{}}') || jsonb_strip_nulls(to_jsonb(s) - 'id')
            )
        FROM (
            SELECT i.id, {firsts} FROM staged_implementations s JOIN implementations i USING (digest)
            WHERE {_STATED} AND i.manifest IS NOT NULL GROUP BY i.id
        ) s
        WHERE i.id = s.id AND {_STATED}
        """,
    )


async def warn_of_other_origins(connection: Connection, outcome: Outcome) -> None:
    for name, what, given, kept in await connection.fetch(
        f"""
        SELECT DISTINCT i.name, what, given, kept
        FROM staged_implementations s JOIN implementations i USING (digest), LATERAL (
            VALUES ('licence', s.license, i.license), ('repository', s.repository, i.repository)
        ) said (what, given, kept)
        WHERE {_STATED} AND given <> kept COLLATE "C" ORDER BY 1, 2, 3, 4 LIMIT 20
        """
    ):
        outcome.warnings.append(
            f"The implementation {name!r} is given the {what} {given!r}, and keeps {kept!r}, which came first. "
            "Give it another revision to change that."
        )
