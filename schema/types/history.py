"""Records, and the history of a run's rank."""

from __future__ import annotations

import asyncio
from datetime import datetime
from typing import NamedTuple

import asyncpg
import strawberry

from ...catalog import history
from ...catalog.errors import LimitReached
from ...catalog.measurements import speedup
from ...db.reads.history import Timeline, fetch_timelines
from ...db.reads.paging import Key, page_of
from .. import cursors
from ..context import Context
from ..describing import attribute, field, object_type
from ..ladders import farthest
from . import groups, links, runs
from .connections import Connection, Slice
from .run_facts import RunFacts

# About two seconds of work.
_MOST_STEPS = 2_000_000


@object_type
class Record:
    """A ranked run that was strictly better than every ranked run of its group observed before it."""

    run: links.Run = attribute("The run that set it.")
    group: links.ComparisonGroup = attribute("The group that it is a record of.")
    previous: links.Run | None = attribute("The run whose record it broke. Null for a group's first.")
    at: datetime = attribute("When the run was observed.")
    value: float = attribute("Its value, in the group's unit.")
    speedup: float | None = attribute("How many times better it is than the previous record.")
    held_until: datetime | None = attribute("When it was broken. Null while it stands.")


async def records_in(context: Context, rows: list[asyncpg.Record]) -> list[Record]:
    holders = await runs.runs_in(context, rows)
    broken = await runs.load_runs(context, [row["previous"] for row in rows if row["previous"]])
    previous = {run.facts.digest: run for run in broken}
    held_in = await groups.load_groups(context, [run.facts.group or "" for run in holders])
    return [
        _record(run, group, previous.get(row["previous"]), row["held_until"])
        for row, run, group in zip(rows, holders, held_in, strict=True)
    ]


def _record(
    run: runs.Run, group: groups.ComparisonGroup, previous: runs.Run | None, until: datetime | None
) -> Record:
    claim, beaten = run.facts.claim, previous.facts.claim if previous else None
    assert claim is not None
    return Record(
        run=run,
        group=group,
        previous=previous,
        at=run.facts.observed_at,
        value=claim.value,
        speedup=speedup(claim.value, beaten.value, claim.unit) if beaten else None,
        held_until=until,
    )


@object_type
class RankChange:
    """An instant at which a run's rank changed."""

    context: strawberry.Private[Context]
    passed_by: strawberry.Private[str | None]
    at: datetime = attribute("When.")
    rank: int | None = attribute("Its rank from then on. Null from when it was retracted or superseded.")

    @field
    async def overtaken_by(self) -> links.Run | None:
        """The run that pushed it down, or the best of several that came at one instant."""
        return await runs.find_run(self.context, self.passed_by)


class _Subject(NamedTuple):
    run: str
    group: str
    value: float


def rank_changes(
    context: Context, facts: RunFacts, first: int | None, after: str | None
) -> Connection[RankChange]:
    """Paged in memory, because each rank depends on all that came before it."""
    name = "rank_history"
    window = cursors.window_of(name, (Key("at", "timestamptz"),), first, after, None, None)

    async def changes() -> list[history.RankChange]:
        if facts.group is None or facts.sort_value is None:
            return []
        return (
            await context.loader(_histories).load(_Subject(facts.digest, facts.group, facts.sort_value)) or []
        )

    async def load() -> Slice[RankChange]:
        page = page_of(
            [change for change in await changes() if not window.after or change.at > window.after[0]], window
        )
        nodes = [RankChange(context=context, at=at, rank=rank, passed_by=by) for at, rank, by in page.items]
        return Slice(nodes, [(node.at,) for node in nodes], page.has_more)

    async def count() -> int:
        return len(await changes())

    return Connection(list_name=name, window=window, load=load, count=count)


async def _histories(context: Context, subjects: list[_Subject]) -> dict[_Subject, list[history.RankChange]]:
    timelines = await fetch_timelines(
        context.session, farthest((group, value) for _, group, value in subjects)
    )
    if sum(_work(timelines[subject.group]) for subject in subjects) > _MOST_STEPS:
        raise LimitReached(
            "These histories are too long to work out at once. Ask for fewer, or use `rankAsOf`."
        )
    return await asyncio.to_thread(
        lambda: {
            subject: list(history.rank_history(subject.run, subject.value, *timelines[subject.group]))
            for subject in subjects
        }
    )


def _work(timeline: Timeline) -> int:
    """Where intervals tie, the whole ladder is built again at each step."""
    return len(timeline.steps) ** 2 // 2 if timeline.overlaps_tie_until else len(timeline.steps)
