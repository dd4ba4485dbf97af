"""The `Run` type, and the ways to come by one."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat

import strawberry
from asyncpg import Record

from ...catalog.errors import NotFound
from ...catalog.refs import Kind
from ...db.reads import runs
from ...db.reads.board import RunState
from ..context import Context
from ..describing import costly_field, field, object_type
from ..ladders import ladders
from ..lookup import find_key
from . import comparisons, groups, links
from .node import Node
from .run_facts import RUNS, RunFacts
from .run_rank import RunRank
from .run_record import RunRecord
from .run_trust import RunTrust


@object_type
class Run(RunTrust, RunRank, RunRecord, Node):
    """One measurement of one implementation, on one workload, by one protocol, in one environment.

    What was published never changes. Its rank does, and is worked out each time that you ask.
    """

    # Written out, for the one that Strawberry makes takes only keywords, and twice the time.
    def __init__(self, context: Context, facts: RunFacts, state: RunState) -> None:
        self.context = context
        self.facts = facts
        _, self.evidence, self.withdrawn, self.sources_revision = state

    @field
    def id(self) -> strawberry.ID:
        """Derived from the digest."""
        return strawberry.ID(Kind.RUN.id(self.facts.digest))

    @costly_field(10)
    async def compare_with_leader(self) -> links.Comparison | None:
        """This run against #1 of its group. Null where it has no group, or the group no ranked run."""
        leader = await groups.leader_of(self.context, self.facts.group) if self.facts.group else None
        return await comparisons.compare(self, leader) if leader else None


async def run_in(context: Context, state: RunState) -> Run:
    [run] = await runs_from(context, [state])
    return run


async def runs_from(context: Context, states: Sequence[RunState]) -> list[Run]:
    found = await RUNS.load_many(context, [state[0] for state in states])
    return list(map(Run, repeat(context), found, states))


async def runs_in(context: Context, rows: list[Record]) -> list[Run]:
    return await runs_from(context, [row["run"] for row in rows])


async def _by_digest(context: Context, digests: list[str]) -> dict[str, Run]:
    found = await runs_from(context, await runs.fetch_states(context.session, digests))
    return {run.facts.digest: run for run in found}


async def find_run(context: Context, digest: str | None) -> Run | None:
    return await context.loader(_by_digest).load(digest) if digest else None


async def load_runs(context: Context, digests: list[str]) -> list[Run]:
    """For digests that stored rows refer to."""
    return [run for run in await context.loader(_by_digest).load_many(digests) if run]


async def _with_standing(context: Context, digests: list[str]) -> dict[str, Run]:
    dossiers = await runs.fetch_dossiers(context.session, digests)
    found = await runs_from(context, [dossier.run for dossier in dossiers])
    for run, (_, group, ladder) in zip(found, dossiers, strict=True):
        if group:
            groups.states(context).known[group.digest] = group
        if ladder and (place := run.place):
            ladders(context).known.update({place: ladder, (place[0], ladder.values[0]): ladder})
    return {run.facts.digest: run for run in found}


async def run_named(context: Context, ref: str, argument: str | None = None) -> Run | None:
    digest = await find_key(context, Kind.RUN, ref, argument)
    return await context.loader(_with_standing).load(digest) if digest else None


async def required_run(context: Context, ref: str, argument: str = "run") -> Run:
    if run := await run_named(context, ref, argument):
        return run
    raise NotFound(f"No run matches {ref!r:.100}.", field=argument)
