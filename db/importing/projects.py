"""Finding or making the project behind each slug. They are few, so this goes one by one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from ...catalog.digests import Json, hex_of
from ...catalog.manifests import Manifest
from ..connections.pool import Connection
from . import staging
from .outcome import Outcome


class NamedProject(NamedTuple):
    slug: str
    name: str
    url: str | None
    manifest: Manifest | None


@dataclass(slots=True)
class _Stored:
    id: int
    slug: str
    described: bool
    host: Json | None


async def merge_projects(
    connection: Connection, projects: Sequence[NamedProject], publisher_id: int | None, outcome: Outcome
) -> None:
    """Projects with one slug are the same project, unless their manifests name different hosts."""
    stored: defaultdict[str, list[_Stored]] = defaultdict(list)
    for row in await connection.fetch(
        """
        SELECT given_slug, id, slug, manifest IS NOT NULL AS described, manifest -> 'spec' -> 'host' AS host
        FROM projects WHERE given_slug = ANY($1) ORDER BY id
        """,
        [project.slug for project in projects],
    ):
        host = row["host"] and orjson.loads(row["host"])
        stored[row["given_slug"]].append(_Stored(row["id"], row["slug"], row["described"], host))
    links, added = [], 0
    for number, project in enumerate(projects):
        namesakes = stored[project.slug]
        host = project.manifest.spec.get("host") if project.manifest else None
        match = next((known for known in namesakes if known.host == host), None) or next(
            (known for known in namesakes if not (known.host and host)), None
        )
        if match is None:
            match = await _insert(connection, project, slug_taken=bool(namesakes))
            namesakes.append(match)
            added += 1
        elif (
            project.manifest
            and not match.described
            and await _may_describe(connection, match.id, publisher_id)
        ):
            await _describe(connection, match.id, project, project.manifest)
            match.described, match.host = True, host
        links.append((number, match.id, match.slug))
    await staging.copy(connection, {"project_ids": links})
    outcome.count("projects", added, len({project_id for _, project_id, _ in links}))


async def _insert(connection: Connection, project: NamedProject, *, slug_taken: bool) -> _Stored:
    manifest = project.manifest
    # No given slug holds a tilde.
    slug = f"{project.slug}~{hex_of(manifest.digest)[:12]}" if slug_taken and manifest else project.slug
    project_id = await connection.fetchval(
        "INSERT INTO projects (slug, given_slug, name, url, manifest) VALUES ($1, $2, $3, $4, $5) RETURNING id",
        slug,
        project.slug,
        project.name,
        project.url,
        manifest and manifest.text,
    )
    return _Stored(project_id, slug, manifest is not None, manifest.spec.get("host") if manifest else None)


async def _may_describe(connection: Connection, project_id: int, publisher_id: int | None) -> bool:
    """A description sets a project's name and address for good, which is not for a stranger to do."""
    return publisher_id is None or not await connection.fetchval(
        "SELECT true FROM runs WHERE project_id = $1 AND publisher_id IS DISTINCT FROM $2 LIMIT 1",
        project_id,
        publisher_id,
    )


async def _describe(
    connection: Connection, project_id: int, project: NamedProject, manifest: Manifest
) -> None:
    await connection.execute(
        "UPDATE projects SET name = $2, url = $3, manifest = $4 WHERE id = $1",
        project_id,
        project.name,
        project.url,
        manifest.text,
    )
