"""Comparison groups."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime
from typing import Annotated

import strawberry
from asyncpg import Record

from ...catalog import measurements
from ...catalog.boards import TODAY
from ...catalog.grouping import ComparisonProfile
from ...catalog.ranking import POLICY
from ...catalog.references import ReferenceKind
from ...catalog.refs import Kind, permalink
from ...catalog.units import lower_is_better
from ...db.reads import groups
from ...db.reads import history as stored_history
from ...db.reads.groups import GroupState
from ...db.reads.runs import UNRANKED_OF_GROUP
from ..batching import Loader
from ..context import Context
from ..cursors import page_size
from ..describing import argument, attribute, costly_field, field, object_type
from . import boards, history, links, placements, related, runs, work
from .conditions import ENVIRONMENTS, PROTOCOLS, Environment, Protocol
from .connections import After, Before, Connection, First, Last, connect
from .group_facts import GROUPS, GroupFacts
from .inputs import BoardOptions
from .measurements import Measurement
from .node import Node


@object_type
class Reference:
    """One of a source's yardsticks for a group. It is never ranked."""

    kind: ReferenceKind = attribute("What sort of yardstick it is.")
    name: str = attribute("What the source calls it.")
    measurement: Measurement = attribute("Its value, in the group's unit.")


@object_type
class ComparisonGroup(Node):
    """The runs that share workload, protocol, environment, metric, statistic and unit.

    A number is ranked inside its group and nowhere else. That is what keeps a winner from being false.
    """

    context: strawberry.Private[Context]
    facts: strawberry.Private[GroupFacts]

    @field
    def id(self) -> strawberry.ID:
        """Derived from the six things that its runs share."""
        return strawberry.ID(Kind.GROUP.id(self.facts.digest))

    @field
    def key(self) -> str | None:
        """The comparison key that KernelIndex prints. Null until the workload's manifest is known."""
        return self.facts.key

    @field
    def title(self) -> str:
        """Its operation, a single case's axes, and its GPU. Groups of different protocols may share one."""
        return self.facts.title

    @field
    def permalink(self) -> str:
        """The address of its page."""
        return permalink(self.context.catalog.public_url, Kind.GROUP, self.facts.digest)

    @field
    async def profile(self) -> ComparisonProfile:
        """SOURCE_NATIVE as soon as any of its runs is."""
        native = (await state_of(self.context, self.facts.digest)).source_native
        return ComparisonProfile.SOURCE_NATIVE if native else ComparisonProfile.STRICT_EXACT

    @field
    def ranking_policy(self) -> str:
        """The version of the rules that rank it."""
        return POLICY

    @field
    async def workload(self) -> links.Workload:
        """The work that all its runs did."""
        return await work.load_workload(self.context, self.facts.identity.workload)

    @field
    async def protocol(self) -> Protocol:
        """How all its runs were measured."""
        return await PROTOCOLS.load(self.context, self.facts.identity.protocol)

    @field
    async def environment(self) -> Environment:
        """What all its runs ran on."""
        return await ENVIRONMENTS.load(self.context, self.facts.identity.environment)

    @field
    def metric(self) -> str:
        """What was measured, such as `latency`."""
        return self.facts.identity.metric

    @field
    def statistic(self) -> str:
        """How samples became one value, such as `mean`."""
        return self.facts.identity.statistic

    @field
    def unit(self) -> str:
        """The unit of its values, such as `ns`."""
        return self.facts.identity.unit

    @field
    def lower_is_better(self) -> bool | None:
        """True for time, bytes and energy, and false for rates. Where it is null, no run is ranked."""
        return lower_is_better(self.facts.identity.unit)

    @field
    async def run_count(self) -> int:
        """How many runs it has, ranked or not."""
        return (await state_of(self.context, self.facts.digest)).run_count

    @field
    async def ranked_count(self) -> int:
        """How many of its runs are ranked."""
        return (await state_of(self.context, self.facts.digest)).ranked_count

    @field
    async def last_observed_at(self) -> datetime | None:
        """When its newest run was measured."""
        return (await state_of(self.context, self.facts.digest)).last_observed_at

    @field
    async def leader(self) -> links.Run | None:
        """#1: the first run of rank 1. Null where no run is ranked."""
        return await leader_of(self.context, self.facts.digest)

    @field
    def standings(
        self, first: First = None, after: After = None, last: Last = None, before: Before = None
    ) -> Connection[links.Standing]:
        """Its ranked runs, best first. Inside a rank: better value, higher evidence level, earlier observation."""
        return boards.standings_of(self.context, self.facts, TODAY, (first, after, last, before))

    @field
    def unranked_runs(
        self, first: First = None, after: After = None, last: Last = None, before: Before = None
    ) -> Connection[links.Run]:
        """Its runs that have no rank, newest first."""
        page = (first, after, last, before)
        return connect(self.context, UNRANKED_OF_GROUP, runs.runs_in, page, parent=self.facts.digest)

    @costly_field(50)
    async def rankable_metrics(self) -> list[str]:
        """The source metrics of its ranked runs that a board can be ranked `by`."""
        return await boards.rankable_metrics(self.context, self.facts)

    @costly_field(25)
    async def board(
        self, options: Annotated[BoardOptions | None, argument("With none, it is today's ranking.")] = None
    ) -> links.Board:
        """Its ranking at another time, by another metric or among fewer runs, with a digest to cite."""
        return await boards.board_of(self.context, self.facts, options.parsed() if options else TODAY)

    @costly_field(50)
    def record_history(
        self, first: First = None, after: After = None, last: Last = None, before: Before = None
    ) -> Connection[links.Record]:
        """Each ranked run that beat all before it, oldest first."""
        listing, page = stored_history.RECORDS_OF_GROUP, (first, after, last, before)
        return connect(self.context, listing, history.records_in, page, parent=self.facts.digest)

    @costly_field(25)
    async def placement(
        self, value: Annotated[str, argument("A value with its unit, such as `15.2 µs`.")]
    ) -> links.Placement | None:
        """Where a run with this value and no interval would land. Null where the unit has no known direction."""
        return await placements.placement_in(self.context, self.facts, value)

    @costly_field(100)
    async def related(
        self, first: Annotated[int | None, argument("How many: 20 unless given, and at most 500.")] = None
    ) -> list[links.RelatedGroup]:
        """Other groups of the same operation, nearest first, with what separates each from this one."""
        return await related.related_groups(self.context, self.facts.identity, page_size(first))

    @field
    async def references(self) -> list[Reference]:
        """The source's yardsticks: its bound first, then its baseline."""
        measured = self.facts.identity[3:]
        return [
            Reference(
                kind=kind, name=name, measurement=Measurement.of(measurements.Measurement(*measured, value))
            )
            for kind, name, value in await references_of(self.context, self.facts.digest)
        ]


async def _states(context: Context, digests: list[str]) -> dict[str, GroupState]:
    return await groups.fetch_states(context.session, digests)


def states(context: Context) -> Loader[str, GroupState]:
    return context.loader(_states)


async def state_of(context: Context, digest: str) -> GroupState:
    """A cached group may be newer than the state being read, in which it is then empty."""
    return await states(context).load(digest) or GroupState(digest)


async def leader_of(context: Context, digest: str) -> runs.Run | None:
    leader = (await state_of(context, digest)).leader
    return await runs.run_in(context, leader) if leader else None


async def _references(
    context: Context, digests: list[str]
) -> dict[str, list[tuple[ReferenceKind, str, float]]]:
    by_group = defaultdict(list)
    for group, kind, name, value in await groups.fetch_references(context.session, digests):
        by_group[group].append((ReferenceKind(kind), name, value))
    return by_group


async def references_of(context: Context, digest: str) -> list[tuple[ReferenceKind, str, float]]:
    return await context.loader(_references).load(digest) or []


async def find_group(context: Context, digest_or_key: str | None) -> ComparisonGroup | None:
    found = await GROUPS.find(context, digest_or_key) if digest_or_key else None
    return ComparisonGroup(context=context, facts=found) if found else None


async def load_groups(context: Context, digests: list[str]) -> list[ComparisonGroup]:
    return [
        ComparisonGroup(context=context, facts=found) for found in await GROUPS.load_many(context, digests)
    ]


async def groups_in(context: Context, rows: list[Record]) -> list[ComparisonGroup]:
    return await load_groups(context, [row["digest"] for row in rows])
