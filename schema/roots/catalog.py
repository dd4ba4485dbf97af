"""Finding and listing what the catalog holds."""

from typing import Annotated

import strawberry

from ...catalog.digests import PREFIX
from ...catalog.filters import GroupOrder, RunOrder
from ...catalog.refs import Kind, split_id
from ...db.reads import directory
from ...db.reads import groups as stored_groups
from ...db.reads import runs as stored_runs
from ..context import Context, Info
from ..describing import argument, field, object_type
from ..lookup import REF, RefArgument, find_key, scope_ids, uuid_in
from ..types import attestations, comparisons, conditions, groups, links, moderation, runs, software, work
from ..types.connections import After, Before, Connection, First, Last, connect
from ..types.inputs import GroupFilter, RunFilter, group_filter, run_filter
from ..types.node import Node
from ..types.sources import Source, source_in

RunsWanted = Annotated[RunFilter | None, argument("Which runs.")]
GroupsWanted = Annotated[GroupFilter | None, argument("Which groups.")]


@object_type
class CatalogQueries:
    @field
    async def node(
        self, info: Info, id: Annotated[strawberry.ID, argument("An object's `id`.")]
    ) -> Node | None:
        """Any object, by its id."""
        return await _node(info.context, id)

    @field
    async def run(self, info: Info, ref: RefArgument) -> links.Run | None:
        """One run."""
        return await runs.run_named(info.context, ref)

    @field
    async def runs(
        self,
        info: Info,
        filter: RunsWanted = None,
        order_by: Annotated[RunOrder, argument("Their order.")] = RunOrder.NEWEST,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[links.Run]:
        """Runs across all groups, ranked or not. For a ranking, ask a group for its standings."""
        wanted = run_filter(filter)
        listing = stored_runs.listing(wanted, await scope_ids(info.context, wanted), order_by)
        return connect(info.context, listing, runs.runs_in, (first, after, last, before))

    @field
    async def comparison_group(self, info: Info, ref: RefArgument) -> links.ComparisonGroup | None:
        """One group. Its comparison key is a reference too."""
        return await groups.find_group(info.context, await find_key(info.context, Kind.GROUP, ref))

    @field
    async def comparison_groups(
        self,
        info: Info,
        filter: GroupsWanted = None,
        order_by: Annotated[GroupOrder, argument("Their order.")] = GroupOrder.MOST_RUNS,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[links.ComparisonGroup]:
        """The groups: one for each set of runs that may be ranked against each other."""
        wanted = group_filter(filter)
        listing = stored_groups.listing(wanted, await scope_ids(info.context, wanted), order_by)
        return connect(info.context, listing, groups.groups_in, (first, after, last, before))

    @field
    async def compare(
        self,
        info: Info,
        run: Annotated[str, argument(f"The run to judge: {REF}.")],
        baseline: Annotated[str, argument("The run to judge it against, named likewise.")],
    ) -> links.Comparison | None:
        """Any two runs. Where they can't be compared, it says what would have to match. Null if either is unknown."""
        ours, theirs = await runs.run_named(info.context, run), await runs.run_named(info.context, baseline)
        return await comparisons.compare(ours, theirs) if ours and theirs else None

    @field
    async def protocol(self, info: Info, ref: RefArgument) -> conditions.Protocol | None:
        """One protocol."""
        digest = await find_key(info.context, Kind.PROTOCOL, ref)
        return await conditions.PROTOCOLS.find(info.context, digest) if digest else None

    @field
    def protocols(
        self, info: Info, first: First = None, after: After = None, last: Last = None, before: Before = None
    ) -> Connection[conditions.Protocol]:
        """The protocols, by name."""
        return connect(
            info.context, directory.PROTOCOLS, conditions.protocols_in, (first, after, last, before)
        )

    @field
    async def environment(self, info: Info, ref: RefArgument) -> conditions.Environment | None:
        """One environment."""
        digest = await find_key(info.context, Kind.ENVIRONMENT, ref)
        return await conditions.ENVIRONMENTS.find(info.context, digest) if digest else None

    @field
    def environments(
        self,
        info: Info,
        gpu: Annotated[str | None, argument("Only those with this GPU, ignoring case and vendor.")] = None,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[conditions.Environment]:
        """The environments, by name."""
        listing = directory.environments(gpu)
        return connect(info.context, listing, conditions.environments_in, (first, after, last, before))

    @field
    async def operation(self, info: Info, ref: RefArgument) -> work.Operation | None:
        """One operation. An alias is a reference too."""
        return await work.find_operation(info.context, await find_key(info.context, Kind.OPERATION, ref))

    @field
    def operations(
        self,
        info: Info,
        family: Annotated[str | None, argument("Only those of this family, such as `gemm`.")] = None,
        tag: Annotated[str | None, argument("Only those with this tag.")] = None,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[work.Operation]:
        """The operations, by slug."""
        listing = directory.operations(family, tag)
        return connect(info.context, listing, work.operations_in, (first, after, last, before))

    @field
    async def project(self, info: Info, ref: RefArgument) -> links.Project | None:
        """One project."""
        return await software.find_project(info.context, await find_key(info.context, Kind.PROJECT, ref))

    @field
    def projects(
        self, info: Info, first: First = None, after: After = None, last: Last = None, before: Before = None
    ) -> Connection[links.Project]:
        """The projects, by slug."""
        return connect(info.context, directory.PROJECTS, software.projects_in, (first, after, last, before))

    @field
    async def sources(self, info: Info) -> list[Source]:
        """Where the results come from."""
        return [source_in(row) for row in await directory.fetch_sources(info.context.session)]


async def _node(context: Context, node_id: str) -> Node | None:
    kind, key = split_id(node_id) or (None, "")
    digest = PREFIX + key
    match kind:
        case Kind.RUN:
            return await runs.find_run(context, digest)
        case Kind.GROUP:
            return await groups.find_group(context, digest)
        case Kind.OPERATION:
            return await work.find_operation(context, digest)
        case Kind.WORKLOAD:
            workload = await work.WORKLOADS.find(context, digest)
            return work.Workload(context=context, facts=workload) if workload else None
        case Kind.IMPLEMENTATION:
            return await software.IMPLEMENTATIONS.find(context, digest)
        case Kind.PROTOCOL:
            return await conditions.PROTOCOLS.find(context, digest)
        case Kind.ENVIRONMENT:
            return await conditions.ENVIRONMENTS.find(context, digest)
        case Kind.PROJECT:
            return await software.find_project(context, key)
        case Kind.ATTESTATION:
            return await attestations.find_attestation(context, uuid_in(node_id, kind))
        case Kind.REPORT:
            return await moderation.find_report(context, uuid_in(node_id, kind))
    return None
