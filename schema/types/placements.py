"""Where a bare number would land in a group."""

from __future__ import annotations

from ...catalog.measurements import ratio
from ...catalog.ranking import NO_INTERVAL, ladder_of, oriented
from ...catalog.units import lower_is_better, parse_quantity
from ..context import Context
from ..describing import attribute, object_type
from ..ladders import EMPTY, ladders, neighbours
from . import links, runs
from .group_facts import GroupFacts


@object_type
class Placement:
    """Where a value would land in a group. Nothing is stored."""

    rank: int = attribute("The rank that it would have.")
    ratio_to_leader: float | None = attribute(
        "It over the value of today's #1. Null in a group with no ranked run."
    )
    better: links.Run | None = attribute("The nearest ranked run with a better value.")
    worse: links.Run | None = attribute("The nearest ranked run with a worse value.")


async def placement_in(context: Context, group: GroupFacts, typed: str) -> Placement | None:
    amount, unit = parse_quantity(typed, group.identity.unit)
    if lower_is_better(unit) is None:
        return None
    place = (group.digest, value := oriented(amount, unit))
    ladder = await ladders(context).load(place) or EMPTY
    joined = ladder_of([*ladder.entries(), (value, NO_INTERVAL)], overlaps_tie=bool(ladder.intervals))
    better, worse = [
        await runs.run_in(context, state) if state else None for state in await neighbours(context, place)
    ]
    best = ladder.values[0] if ladder.values else worse.facts.sort_value if worse else None
    return Placement(
        rank=joined.rank(value),
        ratio_to_leader=ratio(value, best) if best else None,
        better=better,
        worse=worse,
    )
