"""Standings, and boards that can be cited."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import repeat
from typing import Any
from urllib.parse import urlencode

import orjson
import strawberry

from ...catalog.boards import (
    TODAY,
    AsOf,
    BoardOptions,
    Clock,
    board_digest,
    check_metric,
    metric_lower_is_better,
    rankable,
)
from ...catalog.citations import Citation, CitationFormat
from ...catalog.instants import format_instant
from ...catalog.measurements import ratio
from ...catalog.ranking import POLICY, Ladder
from ...catalog.refs import Kind, permalink
from ...catalog.units import lower_is_better
from ...db.connections.catalog_version import last_change
from ...db.reads import standings
from ...db.reads.board import ORDER
from ...db.reads.paging import Window
from .. import cursors
from ..context import Context
from ..describing import attribute, costly_field, field, object_type
from ..ladders import ladders
from . import links, runs
from .citing import AccessedAt, Style
from .connections import After, Before, Connection, First, Last, PageArguments, Slice
from .group_facts import GroupFacts


@object_type
class Standing:
    """One row of a ranking."""

    rank: int = attribute("Ranks are dense: 1, 2, 2, 3.")
    tied: bool = attribute("Whether another run shares this rank.")
    value: float = attribute("What it is ranked by: its primary measurement, or the board's source metric.")
    ratio_to_leader: float | None = attribute("Its value over that of #1.")
    run: links.Run = attribute("The run. Its own fields are today's, even on a board of the past.")

    def __init__(self, ladder: Ladder, sort_value: float, sign: int, run: runs.Run) -> None:
        self.rank = rank = ladder.rank(sort_value)
        self.tied = ladder.is_shared(rank)
        self.value = sign * sort_value
        self.ratio_to_leader = ratio(sort_value, ladder.values[0])
        self.run = run


@object_type
class Board:
    """A group's ranking under some options. One as of a past RECORDED instant never changes."""

    context: strawberry.Private[Context]
    group: strawberry.Private[GroupFacts]
    options: strawberry.Private[BoardOptions]

    @field
    async def ranked_count(self) -> int:
        """How many runs are on it."""
        return await self.context.loader(_counts, self.options).load(self.group.digest) or 0

    @field
    def lower_is_better(self) -> bool | None:
        """The direction of what it is ranked by."""
        return _lower_is_better(self.group, self.options)

    @costly_field(50)
    async def digest(self) -> str:
        """A digest of the group's id, the options, the policy, and every pair of rank and run digest."""
        return await self._digest_under(self.options)

    async def _digest_under(self, options: BoardOptions) -> str:
        pairs = await self.context.loader(_whole_boards, self.options).load(self.group.digest)
        return board_digest(Kind.GROUP.id(self.group.digest), options, pairs or ())

    @costly_field(50)
    async def citation(self, format: Style = CitationFormat.TEXT, accessed_at: AccessedAt = None) -> str:
        """Pins all that the digest covers. For today's board, the address also pins the catalog's state."""
        options, digest, accessed = self.options, await self.digest(), accessed_at or datetime.now(UTC)
        as_of = options.as_of or AsOf(
            await self.context.loader(_last_change).load(None) or accessed, Clock.RECORDED
        )
        query = {**options.spelled_out(), "asOf": format_instant(as_of.at), "clock": as_of.clock.name}
        stated = {name: "true" if value is True else value for name, value in query.items() if value}
        pinned = f"group {Kind.GROUP.id(self.group.digest)}, options {orjson.dumps(options.spelled_out()).decode()}"
        if options.as_of is None:
            # The board at the address has other options, and so another digest.
            pinned += f", kept at this address as {await self._digest_under(replace(options, as_of=as_of))}"
        page = permalink(self.context.catalog.public_url, Kind.GROUP, self.group.digest)
        return Citation(
            title=f"Ranking of {self.group.title}",
            source="kernelrank",
            claim=f"{await self.ranked_count()} ranked under {POLICY}, {pinned}",
            url=f"{page}?{urlencode(stated, safe=':')}",
            digest=digest,
            issued=as_of.at,
            accessed=accessed,
        ).written_as(format)

    @field
    def standings(
        self, first: First = None, after: After = None, last: Last = None, before: Before = None
    ) -> Connection[Standing]:
        """Its runs, best first."""
        return standings_of(self.context, self.group, self.options, (first, after, last, before))


async def board_of(context: Context, group: GroupFacts, options: BoardOptions) -> Board:
    if options.by is not None:
        check_metric(options.by, await context.loader(_metric_names).load(None) or ())
    return Board(context=context, group=group, options=options)


async def rankable_metrics(context: Context, group: GroupFacts) -> list[str]:
    return rankable(await context.loader(_metric_names_by_group).load(group.digest) or ())


def _lower_is_better(group: GroupFacts, options: BoardOptions) -> bool | None:
    return metric_lower_is_better(options.by) if options.by else lower_is_better(group.identity.unit)


def standings_of(
    context: Context, group: GroupFacts, options: BoardOptions, page: PageArguments
) -> Connection[Standing]:
    name = f"standings.{options.by or ''}"
    window = cursors.window_of(name, ORDER, *page)
    return Connection(
        list_name=name,
        window=window,
        load=partial(context.loader(_slices, options, window).load, group),
        count=partial(context.loader(_counts, options).load, group.digest),
    )


async def _slices(
    context: Context, wanted: list[GroupFacts], options: BoardOptions, window: Window
) -> dict[GroupFacts, Slice[Standing]]:
    boards = await standings.fetch_standings(
        context.session, [group.digest for group in wanted], options, window
    )
    states = [state for board in boards.values() for state in board.runs]
    run_in_state = dict(zip(states, await runs.runs_from(context, states), strict=True))
    slices = {}
    for group in wanted:
        if board := boards.get(group.digest):
            page = list(map(run_in_state.__getitem__, board.runs))
            slices[group] = _slice(board, page, _lower_is_better(group, options))
            if options is TODAY:
                places = zip(repeat(group.digest), board.values)
                ladders(context).known.update(zip(places, repeat(board.ladder)))
    return slices


def _slice(board: standings.Standings, page: list[runs.Run], lower: bool | None) -> Slice[Standing]:
    ladder, sign = board.ladder, 1 if lower else -1
    nodes = [Standing(ladder, value, sign, run) for value, run in zip(board.values, page, strict=True)]
    positions = [
        (value, -evidence, run.facts.observed_at, run.facts.digest)
        for value, evidence, run in zip(board.values, board.evidence, page, strict=True)
    ]
    return Slice(nodes, positions, board.has_more)


async def _counts(context: Context, digests: list[str], options: BoardOptions) -> dict[str, int]:
    return await standings.count_standings(context.session, digests, options)


async def _whole_boards(
    context: Context, digests: list[str], options: BoardOptions
) -> dict[str, list[tuple[int, str]]]:
    return await standings.fetch_whole_boards(context.session, digests, options)


async def _metric_names(context: Context, _: list[Any]) -> dict[None, list[str]]:
    return {None: await standings.source_metric_names(context.session)}


async def _metric_names_by_group(context: Context, digests: list[str]) -> dict[str, list[str]]:
    return await standings.metric_names_by_group(context.session, digests)


async def _last_change(context: Context, _: list[Any]) -> dict[None, datetime]:
    return {None: await last_change(context.session)}
