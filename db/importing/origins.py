"""Licences and repositories that come as labels. No digest covers them, so they may come late."""

from ...catalog.origins import Origin
from ..connections.opening import Connection
from .outcome import Outcome, rows_changed

_STATED = "(s.license IS NOT NULL OR s.repository IS NOT NULL)"


def _label(alias: str, name: str) -> str:
    return f"{alias}.manifest #>> '{{metadata,labels,{name}}}'"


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
