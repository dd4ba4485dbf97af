"""Projects against each other."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import partial
from statistics import geometric_mean
from typing import cast

import strawberry
from asyncpg import Record

from ...catalog.boards import BoardOptions
from ...catalog.measurements import speedup
from ...db.reads import contests
from ...db.reads.paging import Listing
from .. import projects
from ..common import links
from ..common.connections import After, Connection, First, connect
from ..common.describing import attribute, field_with, object_type
from ..common.rows import find_all
from ..context import Context
from ..runs import comparisons, run
from .ladders import EMPTY, GroupValue, ladders


@object_type
class MetricResult:
    """Two projects against each other, in the groups that measure one thing."""

    metric: str = attribute("What those groups measure, such as `latency`.")
    wins: int = attribute("Groups where the project has the better rank.")
    losses: int = attribute("Groups where the rival has.")
    ties: int = attribute("Groups where they share a rank.")
    geomean_speedup: float | None = attribute(
        "The geometric mean of the speedups inside those groups: above 1 when the project is ahead."
    )


@object_type
class HeadToHead:
    """Two projects' best ranked runs, in each group where both have one."""

    context: strawberry.Private[Context]
    shared_groups: strawberry.Private[Listing]
    options: strawberry.Private[BoardOptions]
    wins: int = attribute("Groups where the project has the better rank.")
    losses: int = attribute("Groups where the rival has.")
    ties: int = attribute("Groups where they share a rank.")
    geomean_speedup: float | None = attribute(
        "As in `byMetric`. Null where the groups measure different things, such as time and memory."
    )
    by_metric: list[MetricResult] = attribute("The result for each metric, by name.")

    @field_with(reads="Run.group_id Run.sort_value")
    def comparisons(self, first: First = None, after: After = None) -> Connection[links.Comparison]:
        """One for each of those groups, with the rival's run as the baseline."""
        make_nodes = partial(_comparisons_in, options=self.options)
        return connect(self.context, self.shared_groups, make_nodes, (first, after, None, None))


async def _comparisons_in(
    context: Context, rows: list[Record], options: BoardOptions
) -> list[comparisons.Comparison]:
    """The runs are ranked on the board that chose them, because its other runs decide which intervals tie."""
    found = await find_all(context, run.Run, [row[side] for row in rows for side in ("ours", "theirs")])
    values = cast(list[GroupValue], [(each.group_id, each.sort_value) for each in found])
    loaded = await ladders(context, options).load_many(values)
    ranks = [(ladder or EMPTY).rank(value) for ladder, (_, value) in zip(loaded, values, strict=True)]
    return list(map(comparisons.compare, found[::2], found[1::2], ranks[::2], ranks[1::2]))


async def head_to_head(context: Context, shared: Listing, options: BoardOptions) -> HeadToHead:
    bests = await contests.fetch_best_values(context.session, shared)
    # Without intervals the better value has the better rank, and no ladder is needed.
    reach = [(best.group, max(best.ours, best.theirs)) for best in bests if best.has_intervals]
    ladder_of = dict(zip(dict(reach), await ladders(context, options).load_many(reach), strict=True))
    outcomes: defaultdict[str, Counter[int]] = defaultdict(Counter)
    speedups: defaultdict[str, list[float]] = defaultdict(list)
    for group, metric, unit, _, *values in bests:
        ours, theirs = map(ladder.rank, values) if (ladder := ladder_of.get(group)) else values
        outcomes[metric][(ours < theirs) - (ours > theirs)] += 1
        if gain := speedup(values[0], values[1], unit):
            speedups[metric].append(gain)
    by_metric = [
        MetricResult(
            metric=metric,
            wins=counts[1],
            losses=counts[-1],
            ties=counts[0],
            geomean_speedup=geometric_mean(speedups[metric]) if speedups[metric] else None,
        )
        for metric, counts in sorted(outcomes.items())
    ]
    return HeadToHead(
        context=context,
        shared_groups=shared,
        options=options,
        wins=sum(each.wins for each in by_metric),
        losses=sum(each.losses for each in by_metric),
        ties=sum(each.ties for each in by_metric),
        geomean_speedup=by_metric[0].geomean_speedup if len(by_metric) == 1 else None,
        by_metric=by_metric,
    )


@object_type
class ProjectStanding:
    """A project's record across groups, in counts. Values are never averaged across groups."""

    project: links.Project = attribute("The project.")
    groups_entered: int = attribute("Groups where it has a ranked run.")
    groups_led: int = attribute("Groups whose leader is its run.")
    podiums: int = attribute("Groups where it has rank 1, 2 or 3.")


async def project_standings_in(context: Context, rows: list[Record]) -> list[ProjectStanding]:
    found = await find_all(context, projects.Project, [row["slug"] for row in rows])
    return [
        ProjectStanding(
            project=project, groups_entered=row["entered"], groups_led=row["led"], podiums=row["podiums"]
        )
        for row, project in zip(rows, found, strict=True)
    ]
