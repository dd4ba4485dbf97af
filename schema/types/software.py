"""Projects and implementations. A page of standings names many, so the cache holds these objects themselves."""

from __future__ import annotations

from sys import getsizeof

import orjson
import strawberry
from asyncpg import Record
from strawberry.scalars import JSON

from ...catalog.digests import abbreviated
from ...catalog.evidence import has_source
from ...catalog.refs import Kind
from ...db.reads import facts
from ...db.reads import runs as stored_runs
from ..context import Context, Info
from ..describing import attribute, field, object_type
from ..facts import FactKind
from . import links, runs
from .connections import After, Before, Connection, First, Last, connect
from .node import Node

_BYTES_BESIDE_TEXTS = 350


@object_type
class Project(Node):
    """A library, team or person whose implementations are measured."""

    slug: str = attribute("Its short name, unique in this catalog.")
    name: str = attribute("Its name for people. Two projects may share one.")
    url: str | None = attribute("Its home page or repository, as its publisher gave it.")

    @field
    def id(self) -> strawberry.ID:
        """Derived from the slug."""
        return strawberry.ID(Kind.PROJECT.id(self.slug))

    @field
    def runs(
        self, info: Info, first: First = None, after: After = None, last: Last = None, before: Before = None
    ) -> Connection[links.Run]:
        """Its runs, newest first."""
        page = (first, after, last, before)
        return connect(info.context, stored_runs.OF_PROJECT, runs.runs_in, page, parent=self.slug)


@object_type
class Implementation(Node):
    """One revision of one kernel.

    A run may arrive before its implementation's manifest. Until that comes, the fields that it gives are null.
    """

    project_slug: strawberry.Private[str | None]
    manifest_text: strawberry.Private[str | None]
    digest: str = attribute("The digest of its manifest.")
    name: str = attribute("Its name for people, or the start of its digest where nothing names it.")
    revision: str | None = attribute("Its version or commit, such as `submission-32397`.")
    language: str | None = attribute("What it is written in, or `unknown` where the source doesn't say.")
    license: str | None = attribute("The licence of its code.")
    source_available: bool | None = attribute("Whether its manifest points to source code or a repository.")

    @field
    def id(self) -> strawberry.ID:
        """Derived from the digest."""
        return strawberry.ID(Kind.IMPLEMENTATION.id(self.digest))

    @field
    def project(self, info: Info) -> Project | None:
        """Whose it is."""
        return PROJECTS.resolve(info.context, self.project_slug) if self.project_slug else None

    @field
    def manifest(self) -> JSON | None:
        """The whole manifest."""
        return JSON(orjson.loads(self.manifest_text)) if self.manifest_text else None


def _implementation(row: Record) -> Implementation:
    spec = row["manifest"] and orjson.loads(row["manifest"])["spec"]
    return Implementation(
        project_slug=row["project"],
        manifest_text=row["manifest"],
        digest=row["digest"],
        name=row["name"] or abbreviated(row["digest"]),
        revision=row["revision"],
        language=spec and spec["callable"]["language"],
        license=spec and (spec["licensing"].get("concluded") or spec["licensing"].get("declared")),
        source_available=spec and has_source(spec),
    )


def _size(kept: Implementation) -> int:
    texts = (kept.manifest_text, kept.name, kept.revision, kept.language, kept.license, kept.project_slug)
    return _BYTES_BESIDE_TEXTS + sum(map(getsizeof, texts))


PROJECTS = FactKind(facts.PROJECTS, lambda row: Project(slug=row["slug"], name=row["name"], url=row["url"]))
IMPLEMENTATIONS = FactKind(facts.IMPLEMENTATIONS, _implementation, size=_size)


async def find_project(context: Context, slug: str | None) -> Project | None:
    return await PROJECTS.find(context, slug) if slug else None


async def projects_in(context: Context, rows: list[Record]) -> list[Project]:
    return await PROJECTS.load_many(context, [row["key"] for row in rows])
