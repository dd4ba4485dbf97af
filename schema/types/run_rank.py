"""The fields of a run that say where it stands. All are worked out when asked for."""

from __future__ import annotations

from typing import Annotated

from ...catalog import boards
from ...catalog.grouping import comparison_key, metric_key
from ...catalog.measurements import ratio
from ...catalog.ranking import UnrankedReason, flaws
from ...catalog.references import ReferenceKind
from ...db.reads import standings
from ..context import Context
from ..describing import argument, costly_field, field, object_type
from ..ladders import EMPTY, ladders, neighbours
from . import groups, history, links, runs, work
from .connections import After, Connection, First
from .inputs import AsOf
from .run_base import RunBase


@object_type
class RunRank(RunBase):
    @field
    async def comparison_key(self) -> str | None:
        """The key that KernelIndex prints for its group. Null until its workload's manifest is known."""
        facts = self.facts
        workload = await work.WORKLOADS.load(self.context, facts.workload)
        if workload.operation is None:
            return None
        return comparison_key(
            operation=workload.operation,
            workload=facts.workload,
            protocol=facts.protocol,
            environment=facts.environment,
            correctness=workload.correctness_key,
            metric=metric_key(facts.claim),
        )

    @field
    async def group(self) -> links.ComparisonGroup | None:
        """The runs that it may be compared with. Null for a run with no measurement."""
        return await groups.find_group(self.context, self.facts.group)

    @field
    async def rank(self) -> int | None:
        """Its rank in its group: 1, 2, 2, 3. Where this is null, `unrankedBecause` says why."""
        if (place := self.place) is None:
            return None
        return (await ladders(self.context).load(place) or EMPTY).rank(place[1])

    @field
    async def tied(self) -> bool:
        """Whether another run shares its rank."""
        if (place := self.place) is None:
            return False
        ladder = await ladders(self.context).load(place) or EMPTY
        return ladder.is_shared(ladder.rank(place[1]))

    @field
    async def unranked_because(self) -> list[UnrankedReason]:
        """Empty for a ranked run."""
        reasons = flaws(self.facts.status, self.facts.claim)
        if self.withdrawn:
            corrections = await self.corrections()
            reasons += [UnrankedReason.RETRACTED] * bool(corrections.retracted_at)
            reasons += [UnrankedReason.SUPERSEDED] * bool(corrections.superseded_by)
        return reasons

    @costly_field(10)
    async def rank_as_of(self, as_of: Annotated[AsOf, argument("The instant, and its clock.")]) -> int | None:
        """Its rank at some instant. Null where it wasn't ranked then."""
        moment, group, value = as_of.parsed(), self.facts.group, self.facts.sort_value
        if (
            group is None
            or value is None
            or not await self.context.loader(_ranked, moment).load(self.facts.digest)
        ):
            return None
        return (await ladders(self.context, moment).load((group, value)) or EMPTY).rank(value)

    @costly_field(50)
    def rank_history(self, first: First = None, after: After = None) -> Connection[links.RankChange]:
        """Each change of its rank by the OBSERVED clock, oldest first, starting with the rank that it came in at."""
        return history.rank_changes(self.context, self.facts, first, after)

    @costly_field(10)
    async def next_better(self) -> links.Run | None:
        """The nearest run of a better rank: the one to beat. Null at rank 1, and for an unranked run."""
        if (place := self.place) is None:
            return None
        ladder = await ladders(self.context).load(place) or EMPTY
        better, _ = await neighbours(self.context, (place[0], ladder.start_of(ladder.rank(place[1]))))
        return await runs.run_in(self.context, better) if better else None

    @field
    async def ratio_to_bound(self) -> float | None:
        """Its value over its source's physical bound. Bounds are estimates, so a run can pass one."""
        if self.facts.group is None or self.facts.claim is None:
            return None
        references = await groups.references_of(self.context, self.facts.group)
        bound = next((value for kind, _, value in references if kind is ReferenceKind.PHYSICAL_BOUND), None)
        return ratio(self.facts.claim.value, bound) if bound else None


async def _ranked(context: Context, digests: list[str], as_of: boards.AsOf) -> dict[str, bool]:
    return await standings.ranked_as_of(context.session, digests, as_of)
