"""The one path by which documents enter the catalog."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from asyncpg import Record

from ..catalog.errors import Forbidden
from ..catalog.instants import parse_instant
from ..catalog.roles import PUBLISHERS_TIME, Account
from ..catalog.series import DEFAULT_MAINLINE, Mainline
from ..catalog.sources import Source
from ..db.connections.opening import Connection
from ..db.connections.pool import Pool
from ..db.importing import merge, runs, staging, standings
from ..db.importing.outcome import LARGE, Outcome
from ..db.importing.projects import NamedProject
from . import items
from .files.documents import Document
from .options import ReadOptions
from .reading import Stage
from .rows import Rows
from .stream import Stream
from .summary import MOST_LISTED, ImportRefused, Summary
from .trial.reading_process import PIECE_BYTES, Parent, Pieces, ReadingProcesses

_BATCH_BYTES = 4_000_000
# The staging tables that `known_suites_sql` reads.
_OF_SUITES = ("benchmarks", "workloads", "operations")
# Enough for a trace whose local time was taken as UTC.
_CLOCK_SKEW = timedelta(days=1)


class _DryRun(Exception):
    """Leaves the transaction by way of a rollback."""


class _Read(NamedTuple):
    """What is known once all the documents are read. `broken` is as in `Stream`."""

    summary: Summary
    broken: bool


async def publish(
    pool: Pool,
    documents: Sequence[Document],
    options: ReadOptions = ReadOptions(),  # noqa: B008
    *,
    skip_invalid: bool = False,
    dry_run: bool = False,
    publisher: Account | None = None,
    on_progress: Callable[[str], None] | None = None,
    mainline: Mainline = DEFAULT_MAINLINE,
) -> Summary:
    """Store all of the documents, or none. With no `publisher`, it is the operator who imports."""
    report = on_progress or (lambda _: None)
    stream = await asyncio.to_thread(Stream, documents, options, skip_invalid=skip_invalid)
    summary, rows = stream.summary, Rows()
    try:
        async with pool.acquire() as connection, connection.transaction():
            await _stage(connection, stream, rows, publisher, report)
            await _check_staged(connection, _Read(summary, stream.broken), skip_invalid)
            report(f"Storing {rows.runs:,} runs")
            await _merge(connection, summary, rows.projects, publisher, stream.names, mainline)
            if dry_run:
                summary.upload = None
                summary.standings = await standings.fetch_touched(connection)
                raise _DryRun
    except _DryRun:
        return summary
    if summary.added["runs"] >= LARGE and not publisher:
        report("Updating statistics")
        await merge.tidy(pool)
    return summary


async def publish_sent(
    pool: Pool,
    processes: ReadingProcesses,
    documents: Sequence[Document],
    publisher: Account,
    mainline: Mainline = DEFAULT_MAINLINE,
) -> Summary:
    """As `publish`, for a server: the documents are read in a child, while no connection is held."""

    async def fetch_suites(pieces: Pieces) -> list[Record]:
        async with pool.acquire() as connection, connection.transaction():
            await staging.create(connection)
            async for tables in pieces:
                await staging.copy(connection, {name: tables[name] for name in _OF_SUITES if name in tables})
            return await connection.fetch(staging.known_suites_sql(staged=True))

    pieces = await processes.serving(publisher).run(_send_rows, documents, fetch_suites)
    projects: list[NamedProject] = []
    async with pool.acquire() as connection, connection.transaction():
        await staging.lengthen_statements(connection, PUBLISHERS_TIME)
        await staging.create(connection)
        async for piece in pieces:
            if isinstance(piece, _Read):
                read = piece
            elif isinstance(piece, list):
                projects += piece
            else:
                await staging.copy(connection, piece)
        await _check_staged(connection, read, skip_invalid=False)
        names = [document.name for document in documents]
        await _merge(connection, read.summary, projects, publisher, names, mainline)
    return read.summary


def _send_rows(parent: Parent, documents: Sequence[Document]) -> None:
    """Runs in the child. It sends rows by table, then lists of projects, and last a `_Read`."""
    stream, rows = Stream(documents, ReadOptions(), skip_invalid=False), Rows()
    for of_stage in stream.stages(parent.ask_for_suites):
        content = _within_a_publishers_rights(of_stage, stream.summary)
        while _fill(rows, content, PIECE_BYTES):
            parent.send(rows.take())
    parent.send_in_lists(rows.projects)
    parent.send(_Read(stream.summary.for_a_client(), stream.broken))


async def _stage(
    connection: Connection,
    stream: Stream,
    rows: Rows,
    publisher: Account | None,
    report: Callable[[str], None],
) -> None:
    await staging.create(connection)
    # As `Stream.stages`, which can't await the suites.
    for stage in Stage:
        if stage is Stage.RESULTS and stream.needs_suites:
            stream.learn_suites(await connection.fetch(staging.known_suites_sql(staged=True)))
        content = stream.items(stage)
        if publisher:
            content = _within_a_publishers_rights(content, stream.summary)
        # In a thread, so that the event loop goes on while it parses.
        while await asyncio.to_thread(_fill, rows, content, _BATCH_BYTES):
            await staging.copy(connection, rows.take())
            report(f"Read {rows.runs:,} runs")


async def _check_staged(connection: Connection, read: _Read, skip_invalid: bool) -> None:
    await staging.analyze(connection)
    await _refuse_runs_without_conditions(connection, read.summary)
    if read.broken or (read.summary.problems and not skip_invalid):
        raise ImportRefused(read.summary)


async def _merge(
    connection: Connection,
    summary: Summary,
    projects: list[NamedProject],
    publisher: Account | None,
    names: list[str],
    mainline: Mainline,
) -> None:
    _add_outcome(summary, await merge.merge(connection, projects, publisher, names, mainline))
    if publisher:
        summary.runs = await runs.offered_digests(connection)


def _fill(rows: Rows, content: Iterator[items.Content], size: int) -> bool:
    for item in content:
        rows.add(item)
        if rows.size >= size:
            break
    return rows.size > 0


def _within_a_publishers_rights(
    content: Iterable[items.Content], summary: Summary
) -> Iterator[items.Content]:
    """A publisher gives results. Only the operator sets corrections, baselines, publication dates and credits."""
    for item in content:
        if isinstance(item, items.OperatorOnly):
            raise Forbidden(
                f"{item.place}: corrections, confirmations and attestations can be imported only by the "
                "operator, with `kernelrank import`."
            )
        if isinstance(item, items.Reference):
            summary.note(items.Skipped("bounds and baselines, which only the operator imports"))
        elif isinstance(item, items.Upload):
            summary.note(items.Skipped("uploads of an export, which only the operator imports"))
        elif isinstance(item, items.Artifact):
            # Any run may link to it, and only its content can be checked against its digest.
            if item.content is not None:
                yield items.Artifact.log(item.content)
        elif isinstance(item, Source | items.ExportedId):
            continue
        elif not isinstance(item, items.Run):
            yield item
        elif parse_instant(item.manifest.spec["observedAt"]) > datetime.now(UTC) + _CLOCK_SKEW:
            # It would outdate every true record of its result.
            summary.note(items.Problem(item.place, "the run is observed in the future. Correct its date."))
        else:
            yield replace(item, source=None, published_at=None, restored=False, upload=None)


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
    summary.upload = outcome.upload
    summary.skipped += outcome.skipped
    summary.notices += map(items.Notice, outcome.warnings)
