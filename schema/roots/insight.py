"""Questions across time, teams and groups."""

from datetime import datetime
from typing import Annotated

from ...catalog.errors import Invalid
from ...catalog.filters import Dimension, parse_search
from ...catalog.refs import Kind
from ...db.reads import contests as stored_contests
from ...db.reads import groups as stored_groups
from ...db.reads import history as stored_history
from ...db.reads import runs as stored_runs
from ..context import Info
from ..describing import argument, costly_field, object_type
from ..lookup import find_match, scope_ids
from ..types import contests, groups, history, links
from ..types.connections import After, Connection, First, connect
from ..types.inputs import group_filter, run_filter
from .catalog import GroupsWanted, RunsWanted

_SEARCH = (
    "Words, which may have typos, and filters: `gpu:`, `dtype:`, `source:`, `project:`, `family:`, "
    "and axes such as `m=128`. Put quotes around a value with spaces."
)


@object_type
class InsightQueries:
    @costly_field(2000)
    async def search(
        self, info: Info, query: Annotated[str, argument(_SEARCH)], first: First = None, after: After = None
    ) -> Connection[links.ComparisonGroup]:
        """Groups by the names, aliases and tags of their operations, best match first."""
        words, wanted = parse_search(query)
        listing = stored_groups.search(words, wanted, await scope_ids(info.context, wanted))
        return connect(info.context, listing, groups.groups_in, (first, after, None, None))

    @costly_field(2000)
    async def head_to_head(
        self,
        info: Info,
        project: Annotated[str, argument("A reference to a project.")],
        rival: Annotated[str, argument("A reference to another.")],
        filter: GroupsWanted = None,
    ) -> contests.HeadToHead | None:
        """Two projects, best against best, wherever they meet. Null if either is unknown."""
        context, wanted = info.context, group_filter(filter)
        ours, theirs = (
            await find_match(context, Kind.PROJECT, project),
            await find_match(context, Kind.PROJECT, rival),
        )
        if ours is None or theirs is None:
            return None
        if ours == theirs:
            raise Invalid("`project` and `rival` are the same project. Name two different ones.")
        met = stored_contests.meetings(ours.id, theirs.id, wanted, await scope_ids(context, wanted))
        return await contests.head_to_head(context, met)

    @costly_field(5000)
    async def project_standings(
        self, info: Info, filter: GroupsWanted = None, first: First = None, after: After = None
    ) -> Connection[contests.ProjectStanding]:
        """Projects by groups led, then by podiums, then by groups entered."""
        context, wanted = info.context, group_filter(filter)
        listing = await stored_contests.project_standings(
            context.session, wanted, await scope_ids(context, wanted)
        )
        return connect(context, listing, contests.project_standings_in, (first, after, None, None))

    @costly_field(2000)
    async def records(
        self,
        info: Info,
        filter: GroupsWanted = None,
        since: Annotated[datetime | None, argument("Only those set at or after this instant.")] = None,
        until: Annotated[datetime | None, argument("Only those set before this instant.")] = None,
        first: First = None,
        after: After = None,
    ) -> Connection[links.Record]:
        """The records of all groups, newest first."""
        wanted = group_filter(filter)
        rows, counted = stored_history.ledger(wanted, await scope_ids(info.context, wanted), since, until)
        return connect(info.context, rows, history.records_in, (first, after, None, None), counted=counted)

    @costly_field(2000)
    async def run_counts(
        self,
        info: Info,
        by: Annotated[list[Dimension], argument("What to count by. With none, there is one total.")],
        filter: RunsWanted = None,
    ) -> list[contests.RunCount]:
        """Numbers of runs, for charts and drop-downs: periods in order, and in each the largest count first."""
        if Dimension.WEEK in by and Dimension.MONTH in by:
            raise Invalid("Count by WEEK or by MONTH, not by both.")
        context, wanted = info.context, run_filter(filter)
        ids = await scope_ids(context, wanted)
        rows = await stored_runs.count_by(context.session, list(dict.fromkeys(by)), wanted, ids)
        return [contests.run_count_in(row) for row in rows]
