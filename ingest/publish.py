"""The one path by which documents enter the catalog."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from ..catalog.errors import Forbidden
from ..catalog.instants import parse_instant
from ..catalog.roles import Account
from ..catalog.sources import Source
from ..db.connections.pool import Connection, Pool
from ..db.importing import merge, runs, staging, standings
from ..db.importing.outcome import Outcome
from . import items
from .documents import Document
from .options import ReadOptions
from .reading import Stage
from .rows import Rows
from .stream import Stream
from .summary import MOST_LISTED, ImportRefused, Summary

_BATCH_BYTES = 4_000_000
# Enough for a trace whose local time was taken as UTC.
_CLOCK_SKEW = timedelta(days=1)


class _DryRun(Exception):
    """Leaves the transaction by way of a rollback."""


async def publish(
    pool: Pool,
    documents: Sequence[Document],
    options: ReadOptions = ReadOptions(),  # noqa: B008
    *,
    skip_invalid: bool = False,
    dry_run: bool = False,
    publisher: Account | None = None,
    on_progress: Callable[[str], None] | None = None,
) -> Summary:
    """Store all of the documents, or none. With no `publisher`, it is the operator who imports."""
    report = on_progress or (lambda _: None)
    stream = await asyncio.to_thread(Stream, documents, options, skip_invalid=skip_invalid)
    summary, rows = stream.summary, Rows()
    try:
        async with pool.acquire() as connection, connection.transaction():
            await _stage(connection, stream, rows, publisher, report)
            await _refuse_runs_without_conditions(connection, summary)
            if stream.broken or (summary.problems and not skip_invalid):
                raise ImportRefused(summary)
            report(f"Storing {rows.runs:,} runs")
            what = f"{len(documents)} document{'s' * (len(documents) != 1)}"
            _add_outcome(summary, await merge.merge(connection, rows.projects, publisher, what))
            if publisher:
                summary.runs = await runs.offered_digests(connection)
            if dry_run:
                summary.standings = await standings.fetch_touched(connection)
                raise _DryRun
    except _DryRun:
        return summary
    if summary.added["runs"] >= merge.LARGE and not publisher:
        report("Updating statistics")
        await merge.tidy(pool)
    return summary


async def _stage(
    connection: Connection,
    stream: Stream,
    rows: Rows,
    publisher: Account | None,
    report: Callable[[str], None],
) -> None:
    await staging.create(connection)
    for stage in Stage:
        if stage is Stage.RESULTS and stream.needs_suites:
            stream.learn_suites(await connection.fetch(staging.known_suites_sql(staged=True)))
        content = stream.items(stage)
        if publisher:
            content = _within_a_publishers_rights(content, stream.summary)
        # In a thread, so that a server goes on answering while it parses.
        while await asyncio.to_thread(_fill, rows, content):
            await staging.copy(connection, rows.take())
            report(f"Read {rows.runs:,} runs")
    await staging.analyze(connection)


def _fill(rows: Rows, content: Iterator[items.Content]) -> bool:
    for item in content:
        rows.add(item)
        if rows.size >= _BATCH_BYTES:
            break
    return rows.size > 0


def _within_a_publishers_rights(
    content: Iterable[items.Content], summary: Summary
) -> Iterator[items.Content]:
    """A publisher gives results. Their standing, yardsticks, dates of publication and credits are not theirs to set."""
    for item in content:
        if isinstance(item, items.OperatorOnly):
            raise Forbidden(
                f"{item.place}: corrections, confirmations and attestations can be imported only by the "
                "operator, with `kernelrank import`."
            )
        if isinstance(item, items.Reference):
            summary.note(items.Skipped("bounds and baselines, which only the operator imports"))
        elif isinstance(item, items.Artifact):
            # Any run may link to it, and only its content can be checked against its digest.
            if item.content is not None:
                yield items.Artifact.log(item.content)
        elif not isinstance(item, items.Run):
            if not isinstance(item, Source | items.ExportedId):
                yield item
        elif parse_instant(item.manifest.spec["observedAt"]) > datetime.now(UTC) + _CLOCK_SKEW:
            # It would outdate every true record of its result.
            summary.note(items.Problem(item.place, "the run is observed in the future. Correct its date."))
        else:
            yield replace(item, source=None, published_at=None)


def missing_condition(place: items.Place, kind: str, digest: str) -> items.Problem:
    message = f"the run's {kind}, {digest}, is neither in this import nor in the catalog. Add its manifest."
    return items.Problem(place, message)


async def _refuse_runs_without_conditions(connection: Connection, summary: Summary) -> None:
    total, first = await staging.refuse_runs_without_conditions(connection, MOST_LISTED)
    for row in first:
        for kind in ("protocol", "environment"):
            if row[kind]:
                summary.note(missing_condition(items.Place(row["place"]), kind, row[kind]))
    summary.problem_count += total - len(first)


def _add_outcome(summary: Summary, outcome: Outcome) -> None:
    summary.added, summary.unchanged = +outcome.added, +outcome.unchanged
    summary.ranked, summary.superseded = outcome.ranked, outcome.superseded
    summary.skipped += outcome.skipped
    summary.warnings += outcome.warnings
