"""Where a bare number would land in a group."""

from __future__ import annotations

from ...catalog.measurements import ratio
from ...catalog.ranking import NO_INTERVAL, ladder_of, oriented
from ...catalog.units import lower_is_better, parse_quantity
from ..common import links
from ..common.describing import attribute, object_type
from ..runs import run as runs
from .ladders import EMPTY, ladders, neighbours


@object_type
class Placement:
    """Where a value would land in a group. Nothing is stored."""

    rank: int = attribute("The rank that it would have.")
    ratio_to_leader: float | None = attribute(
        "It over the value of today's #1. Null in a group with no ranked run."
    )
    better: links.Run | None = attribute("The nearest ranked run with a better value.")
    worse: links.Run | None = attribute("The nearest ranked run with a worse value.")


async def placement_in(group: links.ComparisonGroup, typed: str) -> Placement | None:
    context = group.context
    amount, unit = parse_quantity(typed, group.unit)
    if lower_is_better(unit) is None:
        return None
    spot = (group.row_id, value := oriented(amount, unit))
    ladder = await ladders(context).load(spot) or EMPTY
    joined = ladder_of([*ladder.entries(), (value, NO_INTERVAL)], overlaps_tie=bool(ladder.intervals))
    better, worse = [await runs.find_run(context, digest) for digest in await neighbours(context, spot)]
    best = ladder.values[0] if ladder.values else worse.sort_value if worse else None
    return Placement(
        rank=joined.rank(value),
        ratio_to_leader=ratio(value, best) if best else None,
        better=better,
        worse=worse,
    )
