"""Operations and workloads."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import orjson
import strawberry
from asyncpg import Record
from strawberry.scalars import JSON

from ...catalog import shapes
from ...catalog.comparison import Described
from ...catalog.digests import Json
from ...catalog.display import workload_summary
from ...catalog.names import operation_title
from ...catalog.refs import Kind, permalink
from ...db.reads import directory, facts
from ...db.reads import groups as stored_groups
from ..context import Context
from ..describing import field, object_type
from ..facts import FactKind
from . import groups, links
from .connections import After, Before, Connection, First, Last, connect
from .node import Node


@dataclass(frozen=True, slots=True)
class OperationFacts:
    digest: str
    slug: str
    name: str
    title: str
    family: str
    dtypes: list[str]
    manifest: str

    @staticmethod
    def held_in(row: Record) -> OperationFacts:
        spec = orjson.loads(row["manifest"])["spec"]
        names = (row["digest"], row["slug"], row["name"], operation_title(row["name"]))
        return OperationFacts(*names, spec["family"], shapes.operation_dtypes(spec), row["manifest"])


@dataclass(frozen=True, slots=True)
class WorkloadFacts:
    digest: str
    summary: str = "known only by its digest"
    operation: str | None = None
    correctness_key: str | None = None
    correctness: Json | None = None
    case_count: int | None = None
    dtypes: list[str] | None = None
    manifest: str | None = None

    @staticmethod
    def held_in(row: Record) -> WorkloadFacts:
        if row["manifest"] is None:
            return WorkloadFacts(row["digest"])
        manifest = orjson.loads(row["manifest"])
        kind, spec = manifest["kind"], manifest["spec"]
        return WorkloadFacts(
            digest=row["digest"],
            summary=workload_summary(kind, spec),
            operation=spec["operationSpecDigest"],
            correctness_key=row["correctness_key"],
            correctness=spec["correctness"],
            case_count=len(shapes.case_axes(kind, spec)),
            dtypes=shapes.workload_dtypes(kind, spec),
            manifest=row["manifest"],
        )


OPERATIONS = FactKind(facts.OPERATIONS, OperationFacts.held_in)
WORKLOADS = FactKind(facts.WORKLOADS, WorkloadFacts.held_in)


def described(digest: str, manifest: str | None) -> Described:
    return Described(digest, orjson.loads(manifest)["spec"] if manifest else None)


@object_type
class Operation(Node):
    """What a kernel computes: its inputs, outputs and semantics, apart from any one shape."""

    context: strawberry.Private[Context]
    facts: strawberry.Private[OperationFacts]

    @field
    def id(self) -> strawberry.ID:
        """Derived from the digest."""
        return strawberry.ID(Kind.OPERATION.id(self.facts.digest))

    @field
    def digest(self) -> str:
        """The digest of its manifest."""
        return self.facts.digest

    @field
    def slug(self) -> str:
        """Its name in addresses, unique in this catalog."""
        return self.facts.slug

    @field
    def name(self) -> str:
        """Its name as the source spells it."""
        return self.facts.name

    @field
    def title(self) -> str:
        """Its name for people, such as `FP8 Mamba2 SSM discretization`."""
        return self.facts.title

    @field
    def family(self) -> str:
        """The kind of computation, such as `gemm`."""
        return self.facts.family

    @field
    def description(self) -> str | None:
        """What its source says of it."""
        return cast(str | None, orjson.loads(self.facts.manifest)["metadata"].get("description"))

    @field
    async def tags(self) -> list[str]:
        """The tags that sources have given it."""
        labels = await self.context.loader(_labels).load(self.facts.digest)
        return labels["tags"] if labels else []

    @field
    async def aliases(self) -> list[str]:
        """Its other names."""
        labels = await self.context.loader(_labels).load(self.facts.digest)
        return [alias for alias in labels["aliases"] if alias != self.facts.name] if labels else []

    @field
    def manifest(self) -> JSON:
        """The whole manifest."""
        return JSON(orjson.loads(self.facts.manifest))

    @field
    def permalink(self) -> str:
        """The address of its page."""
        return permalink(self.context.catalog.public_url, Kind.OPERATION, self.facts.digest)

    @field
    def groups(
        self, first: First = None, after: After = None, last: Last = None, before: Before = None
    ) -> Connection[links.ComparisonGroup]:
        """Its comparison groups, those with the most runs first."""
        page = (first, after, last, before)
        return connect(
            self.context, stored_groups.OF_OPERATION, groups.groups_in, page, parent=self.facts.digest
        )


@object_type
class Workload(Node):
    """The exact work that was measured: one case of an operation, or a suite of cases.

    A run may arrive before its workload's manifest. Until that comes, the fields that it gives are null.
    """

    context: strawberry.Private[Context]
    facts: strawberry.Private[WorkloadFacts]

    @field
    def id(self) -> strawberry.ID:
        """Derived from the digest."""
        return strawberry.ID(Kind.WORKLOAD.id(self.facts.digest))

    @field
    def digest(self) -> str:
        """The digest of its manifest."""
        return self.facts.digest

    @field
    def summary(self) -> str:
        """Such as `suite of 6 cases · mean latency`, or a case's axes."""
        return self.facts.summary

    @field
    async def operation(self) -> Operation | None:
        """What is computed."""
        return await find_operation(self.context, self.facts.operation)

    @field
    def case_count(self) -> int | None:
        """How many cases a suite has. A single case has 1."""
        return self.facts.case_count

    @field
    def axes(self) -> JSON | None:
        """A single case's size along each axis. Null for a suite."""
        return self._in_spec("axes")

    @field
    def cases(self) -> JSON | None:
        """A suite's cases, each with its axes. Null for a single case."""
        return self._in_spec("cases")

    @field
    async def dtypes(self) -> list[str] | None:
        """The dtypes of its tensors. A suite has those of its operation's inputs."""
        if self.facts.dtypes:
            return self.facts.dtypes
        operation = await self.operation()
        return operation.facts.dtypes if operation else None

    @field
    def comparator(self) -> str | None:
        """How outputs are judged correct."""
        return self.facts.correctness["comparator"] if self.facts.correctness else None

    @field
    def description(self) -> str | None:
        """What counts as correct, in its source's words."""
        return self.facts.correctness.get("description") if self.facts.correctness else None

    @field
    def manifest(self) -> JSON | None:
        """The whole manifest."""
        return JSON(orjson.loads(self.facts.manifest)) if self.facts.manifest else None

    def _in_spec(self, key: str) -> JSON | None:
        return orjson.loads(self.facts.manifest)["spec"].get(key) if self.facts.manifest else None


async def _labels(context: Context, operations: list[str]) -> dict[str, Record]:
    return await directory.fetch_operation_labels(context.session, operations)


async def find_operation(context: Context, digest: str | None) -> Operation | None:
    found = await OPERATIONS.find(context, digest) if digest else None
    return Operation(context=context, facts=found) if found else None


async def operations_in(context: Context, rows: list[Record]) -> list[Operation]:
    found = await OPERATIONS.load_many(context, [row["key"] for row in rows])
    return [Operation(context=context, facts=operation) for operation in found]


async def load_workload(context: Context, digest: str) -> Workload:
    return Workload(context=context, facts=await WORKLOADS.load(context, digest))
