"""Projects against each other, and runs in numbers."""

from __future__ import annotations

from collections import Counter
from datetime import datetime
from statistics import geometric_mean

import strawberry
from asyncpg import Record

from ...catalog.manifests import RunStatus
from ...catalog.measurements import speedup
from ...db.reads import contests
from ...db.reads.paging import Listing
from ..context import Context
from ..describing import attribute, field, object_type
from ..ladders import EMPTY, ladders
from . import comparisons, links, runs, software
from .connections import After, Connection, First, connect


@object_type
class HeadToHead:
    """Two projects' best ranked runs, in each group where both have one."""

    context: strawberry.Private[Context]
    meetings: strawberry.Private[Listing]
    wins: int = attribute("Groups where the project has the better rank.")
    losses: int = attribute("Groups where the rival has.")
    ties: int = attribute("Groups where they share a rank.")
    geomean_speedup: float | None = attribute(
        "The geometric mean of the speedups inside those groups: above 1 when the project is ahead."
    )

    @field
    def comparisons(self, first: First = None, after: After = None) -> Connection[links.Comparison]:
        """One for each of those groups, with the rival's run as the baseline."""
        return connect(self.context, self.meetings, _comparisons_in, (first, after, None, None))


async def _comparisons_in(context: Context, rows: list[Record]) -> list[comparisons.Comparison]:
    found = await runs.runs_from(context, [row[side] for row in rows for side in ("ours", "theirs")])
    return await comparisons.compare_pairs(list(zip(found[::2], found[1::2], strict=True)))


async def head_to_head(context: Context, met: Listing) -> HeadToHead:
    meetings = await contests.fetch_meetings(context.session, met)
    # Elsewhere the better value is the better rank, and no ladder is needed.
    places = [
        (meeting.group, max(meeting.ours, meeting.theirs)) for meeting in meetings if meeting.overlaps_tie
    ]
    ladder_of = {
        place[0]: ladder or EMPTY
        for place, ladder in zip(places, await ladders(context).load_many(places), strict=True)
    }
    outcomes: Counter[int] = Counter()
    for group, _, overlaps_tie, *values in meetings:
        ours, theirs = map(ladder_of[group].rank, values) if overlaps_tie else values
        outcomes[(ours < theirs) - (ours > theirs)] += 1
    speedups = [gain for _, unit, _, ours, theirs in meetings if (gain := speedup(ours, theirs, unit))]
    return HeadToHead(
        context=context,
        meetings=met,
        wins=outcomes[1],
        losses=outcomes[-1],
        ties=outcomes[0],
        geomean_speedup=geometric_mean(speedups) if speedups else None,
    )


@object_type
class ProjectStanding:
    """A project's record across groups, in counts. Values are never averaged across groups."""

    project: links.Project = attribute("The project.")
    groups_entered: int = attribute("Groups where it has a ranked run.")
    groups_led: int = attribute("Groups whose leader is its run.")
    podiums: int = attribute("Groups where it has rank 1, 2 or 3.")


async def project_standings_in(context: Context, rows: list[Record]) -> list[ProjectStanding]:
    return [
        ProjectStanding(
            project=project, groups_entered=row["entered"], groups_led=row["led"], podiums=row["podiums"]
        )
        for row, project in zip(rows, await software.projects_in(context, rows), strict=True)
    ]


@object_type
class RunCount:
    """How many runs share some values. A field that was not counted by is null."""

    source: str | None = attribute("The source's slug.")
    gpu: str | None = attribute("The GPU, such as `NVIDIA B200`.")
    family: str | None = attribute("The operation's family. Null too where the operation is not known.")
    project: str | None = attribute("The project's slug. Null too where the project is not known.")
    status: RunStatus | None = attribute("How the runs ended.")
    period: datetime | None = attribute("The start of the week or month in which they were observed.")
    count: int = attribute("How many.")


def run_count_in(row: Record) -> RunCount:
    labels = {name: row.get(name) for name in ("source", "gpu", "family", "project", "period")}
    return RunCount(
        **labels, status=RunStatus(row["status"]) if row.get("status") else None, count=row["count"] or 0
    )
