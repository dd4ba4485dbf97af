"""Loading ranks. However many runs of a group are asked about, its ladder is read once."""

from collections.abc import Iterable

from ...catalog.boards import TODAY, BoardOptions
from ...catalog.ranking import Ladder
from ...db.reads import standings
from ..common.batching import Loader
from ..context import Context

# The id of a group's row, and a sort value.
GroupValue = tuple[int, float]
EMPTY = Ladder(())


def worst_values(values: Iterable[GroupValue]) -> dict[int, float]:
    return dict(sorted(values))


async def _ladders(
    context: Context, values: list[GroupValue], options: BoardOptions
) -> dict[GroupValue, Ladder]:
    found = await standings.fetch_ladders(context.session, worst_values(values), options)
    return {value: found[value[0]] for value in values}


def ladders(context: Context, options: BoardOptions = TODAY) -> Loader[GroupValue, Ladder]:
    """For each value, a ladder of its group that reaches at least that far."""
    return context.loader(_ladders, options)


async def neighbours(context: Context, value: GroupValue) -> tuple[str | None, str | None]:
    """The digests of the ranked runs just better and just worse than a value."""
    return await context.reading(standings.fetch_neighbours).load(value) or (None, None)
