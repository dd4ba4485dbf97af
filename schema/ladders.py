"""Loading ranks. However many runs of a group are asked about, its ladder is read once."""

from collections.abc import Iterable

from ..catalog.boards import TODAY, AsOf, BoardOptions
from ..catalog.ranking import Ladder
from ..db.reads import standings
from ..db.reads.board import RunState
from .batching import Loader
from .context import Context

# A group's digest and a sort value.
Place = tuple[str, float]

EMPTY = Ladder(())


def farthest(places: Iterable[Place]) -> dict[str, float]:
    """The worst value asked about in each group."""
    return dict(sorted(places))


async def _ladders(context: Context, places: list[Place], as_of: AsOf | None) -> dict[Place, Ladder]:
    options = BoardOptions(as_of) if as_of else TODAY
    found = await standings.fetch_ladders(context.session, farthest(places), options)
    return {place: found.get(place[0], EMPTY) for place in places}


def ladders(context: Context, as_of: AsOf | None = None) -> Loader[Place, Ladder]:
    """For each place, a ladder that reaches at least that far."""
    return context.loader(_ladders, as_of)


async def _neighbours(
    context: Context, places: list[Place]
) -> dict[Place, tuple[RunState | None, RunState | None]]:
    return await standings.fetch_neighbours(context.session, places)


async def neighbours(context: Context, place: Place) -> tuple[RunState | None, RunState | None]:
    """The ranked runs just better and just worse than a value."""
    return await context.loader(_neighbours).load(place) or (None, None)
