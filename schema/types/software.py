"""Projects and implementations."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import orjson
import strawberry
from asyncpg import Record
from strawberry.scalars import JSON

from ...catalog.digests import abbreviated
from ...catalog.evidence import has_source
from ...catalog.refs import Kind
from ...db import facts
from ...db import runs as stored_runs
from ..context import Context
from ..describing import field, object_type
from ..facts import FactKind
from . import links, runs
from .connections import After, Before, Connection, First, Last, connect
from .node import Node


class ProjectFacts(NamedTuple):
    slug: str
    name: str
    url: str | None


@dataclass(frozen=True, slots=True)
class ImplementationFacts:
    digest: str
    name: str
    revision: str | None
    project: str | None
    language: str | None = None
    license: str | None = None
    source_available: bool | None = None
    manifest: str | None = None

    @staticmethod
    def held_in(row: Record) -> ImplementationFacts:
        names = (row["digest"], row["name"] or abbreviated(row["digest"]), row["revision"], row["project"])
        if row["manifest"] is None:
            return ImplementationFacts(*names)
        spec = orjson.loads(row["manifest"])["spec"]
        licence = spec["licensing"].get("concluded") or spec["licensing"].get("declared")
        return ImplementationFacts(
            *names, spec["callable"]["language"], licence, has_source(spec), row["manifest"]
        )


PROJECTS = FactKind(facts.PROJECTS, lambda row: ProjectFacts(row["slug"], row["name"], row["url"]))
IMPLEMENTATIONS = FactKind(facts.IMPLEMENTATIONS, ImplementationFacts.held_in)


@object_type
class Project(Node):
    """A library, team or person whose implementations are measured."""

    context: strawberry.Private[Context]
    facts: strawberry.Private[ProjectFacts]

    @field
    def id(self) -> strawberry.ID:
        """Derived from the slug."""
        return strawberry.ID(Kind.PROJECT.id(self.facts.slug))

    @field
    def slug(self) -> str:
        """Its short name, unique in this catalog."""
        return self.facts.slug

    @field
    def name(self) -> str:
        """Its name for people. Two projects may share one."""
        return self.facts.name

    @field
    def url(self) -> str | None:
        """Its home page or repository, as its publisher gave it."""
        return self.facts.url

    @field
    def runs(
        self, first: First = None, after: After = None, last: Last = None, before: Before = None
    ) -> Connection[links.Run]:
        """Its runs, newest first."""
        page = (first, after, last, before)
        return connect(self.context, stored_runs.OF_PROJECT, runs.runs_in, page, parent=self.facts.slug)


@object_type
class Implementation(Node):
    """One revision of one kernel.

    A run may arrive before its implementation's manifest. Until that comes, the fields that it gives are null.
    """

    context: strawberry.Private[Context]
    facts: strawberry.Private[ImplementationFacts]

    @field
    def id(self) -> strawberry.ID:
        """Derived from the digest."""
        return strawberry.ID(Kind.IMPLEMENTATION.id(self.facts.digest))

    @field
    def digest(self) -> str:
        """The digest of its manifest."""
        return self.facts.digest

    @field
    def name(self) -> str:
        """Its name for people, or the start of its digest where nothing names it."""
        return self.facts.name

    @field
    def revision(self) -> str | None:
        """Its version or commit, such as `submission-32397`."""
        return self.facts.revision

    @field
    async def project(self) -> Project | None:
        """Whose it is."""
        slug = self.facts.project
        return Project(context=self.context, facts=await PROJECTS.load(self.context, slug)) if slug else None

    @field
    def language(self) -> str | None:
        """What it is written in, or `unknown` where the source doesn't say."""
        return self.facts.language

    @field
    def license(self) -> str | None:
        """The licence of its code."""
        return self.facts.license

    @field
    def source_available(self) -> bool | None:
        """Whether its manifest points to source code or a repository."""
        return self.facts.source_available

    @field
    def manifest(self) -> JSON | None:
        """The whole manifest."""
        return JSON(orjson.loads(self.facts.manifest)) if self.facts.manifest else None


async def find_project(context: Context, slug: str | None) -> Project | None:
    found = await PROJECTS.find(context, slug) if slug else None
    return Project(context=context, facts=found) if found else None


async def projects_in(context: Context, rows: list[Record]) -> list[Project]:
    found = await PROJECTS.load_many(context, [row["key"] for row in rows])
    return [Project(context=context, facts=project) for project in found]
