"""What changed: by polling, or pushed."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from typing import Annotated

from ...db.connections.catalog_version import last_change
from ..context import Info
from ..describing import argument, field, object_type, subscription_field
from ..types.connections import After, Before, Connection, First, Last, connect
from ..types.events import Event, EventFilter, events_in, follow, listing_of

EventsWanted = Annotated[EventFilter | None, argument("Which events.")]


@object_type
class ChangeQueries:
    @field
    async def changed_at(self, info: Info) -> datetime:
        """When the catalog last changed. As a RECORDED instant, it pins today's state for later requests."""
        return await last_change(info.context.session)

    @field
    async def events(
        self,
        info: Info,
        filter: EventsWanted = None,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[Event]:
        """What changed, oldest first. To poll, pass the last `endCursor` as `after`: no event is ever missed."""
        listing = await listing_of(info.context, filter)
        return connect(info.context, listing, events_in, (first, after, last, before))


@object_type
class Subscription:
    """Changes as they happen, over graphql-transport-ws or server-sent events."""

    @subscription_field
    async def events(
        self,
        info: Info,
        filter: EventsWanted = None,
        after: Annotated[
            str | None, argument("The last cursor seen, to resume. With none, it starts now.")
        ] = None,
    ) -> AsyncGenerator[Event, None]:
        """The same events as `Query.events`, pushed in order, each once."""
        async with aclosing(follow(info.context, filter, after)) as stream:
            async for event in stream:
                yield event
