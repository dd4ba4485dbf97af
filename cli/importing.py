"""`kernelrank import`, and printing what an import did or would do."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from typer import Argument, Option

from ..catalog.digests import Json
from ..catalog.errors import Invalid
from ..db.connections.session import Session
from ..ingest.documents import Document
from ..ingest.inputs import opened
from ..ingest.options import DateOrder, DecimalMark, ReadOptions
from ..ingest.preview import MOST_PREVIEWED
from ..ingest.publish import publish
from ..ingest.summary import Summary
from ..schema.context import Catalog, Context
from ..schema.intake import PreviewedRun, preview_of
from .catalog import with_catalog
from .progress import progress_bar
from .terminal import remark, show, show_json

AsJson = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
SkipInvalid = Annotated[bool, Option("--skip-invalid", help="Keep the good records, and list the rest.")]


def import_files(
    names: Annotated[
        list[str], Argument(metavar="FILE|DIR|URL|-...", help="Plain, gzip or zstd, in any order.")
    ],
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show where the results would rank, and store nothing.")
    ] = False,
    as_json: AsJson = False,
    skip_invalid: SkipInvalid = False,
    source: Annotated[str | None, Option(help="The source to credit, or the harness of the traces.")] = None,
    project: Annotated[str | None, Option(help="Whose results these are.")] = None,
    revision: Annotated[str | None, Option(help="The version of the code that was measured.")] = None,
    timezone: Annotated[
        str | None, Option(help="The zone of times that have none: Europe/Oslo or +02:00.")
    ] = None,
    axis: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A table's column that is an axis.")
    ] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="What a table doesn't say.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A table's column that doesn't matter.")
    ] = None,
    value: Annotated[str | None, Option(metavar="COLUMN", help="The table's column to rank by.")] = None,
    date_order: Annotated[
        DateOrder | None, Option(case_sensitive=False, help="How to read 03/04/2026 in a table.")
    ] = None,
    decimal: Annotated[
        DecimalMark | None, Option(case_sensitive=False, help="The decimal mark of a table's numbers.")
    ] = None,
) -> None:
    """Import results: all of them, or none. The format of each file is told from its content."""
    options = ReadOptions(
        source=source,
        project=project,
        revision=revision,
        timezone=None if timezone is None else _zone(timezone),
        axes=tuple(axis or ()),
        settings=dict(map(_assignment, assignments or ())),
        ignored_columns=tuple(ignore or ()),
        value_column=value,
        date_order=date_order,
        decimal_mark=decimal,
    )

    async def work(catalog: Catalog) -> tuple[Summary, list[Json]]:
        summary = await import_documents(
            catalog, documents, options, skip_invalid=skip_invalid, dry_run=dry_run
        )
        return summary, await _placements(catalog, documents, options) if dry_run else []

    with opened(names) as documents:
        summary, placements = with_catalog(work)
    if as_json:
        show_json({**summary.as_json(), **({"placements": placements} if dry_run else {})})
        return
    for placement in placements:
        show_placement(placement)
    if len(placements) == MOST_PREVIEWED:
        show(f"Only the first {MOST_PREVIEWED} runs are placed.")
    show_summary(summary, dry_run=dry_run)


async def import_documents(
    catalog: Catalog,
    documents: Sequence[Document],
    options: ReadOptions,
    *,
    skip_invalid: bool = False,
    dry_run: bool = False,
) -> Summary:
    with progress_bar(documents) as (watched, report):
        pool = catalog.database.primary
        return await publish(
            pool, watched, options, skip_invalid=skip_invalid, dry_run=dry_run, on_progress=report
        )


async def _placements(catalog: Catalog, documents: Sequence[Document], options: ReadOptions) -> list[Json]:
    context = Context(
        catalog,
        Session(catalog.database.primary),
        None,
        frozenset({("groups", "title"), ("groups", "identity"), ("groups", "digest"), ("groups", "id")}),
    )
    try:
        results, _ = await preview_of(context, documents, options)
        return [placement_of(run) for run in results]
    finally:
        await context.reset()


def _zone(name: str) -> tzinfo | None:
    try:
        return datetime.strptime(name, "%z").tzinfo if name.startswith(("+", "-")) else ZoneInfo(name)
    except (ValueError, OSError, ZoneInfoNotFoundError):
        raise Invalid(
            f"--timezone {name!r} is not a zone. Write it like Europe/Oslo, UTC or +02:00."
        ) from None


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals and value):
        raise Invalid(f"--set {text!r} should be NAME=VALUE, such as gpu=H100.")
    return name, value


def _counts(counts: Counter[str]) -> str:
    ordered = sorted((+counts).items(), key=lambda pair: pair[0] != "runs")
    return ", ".join(f"{count:,} {kind.removesuffix('s') if count == 1 else kind}" for kind, count in ordered)


def show_summary(summary: Summary, *, dry_run: bool = False) -> None:
    for warning in summary.warnings:
        remark(f"Warning: {warning}")
    for line in summary.problem_lines():
        remark(f"Skipped as invalid: {line}")
    show(f"{'Would add' if dry_run else 'Added'}: {_counts(summary.added) or 'nothing'}.")
    if runs := summary.added["runs"]:
        show(f"Of the new runs: {summary.ranked:,} ranked, {runs - summary.ranked:,} unranked.")
    if summary.superseded:
        show(f"Superseded by later records: {_counts(Counter(runs=summary.superseded))}.")
    if +summary.unchanged:
        show(f"Unchanged: {_counts(summary.unchanged)}.")
    for reason, count in summary.skipped.items():
        show(f"Skipped {reason}: {count:,}.")
    if summary.problem_count:
        show(f"Skipped as invalid: {summary.problem_count:,}.")


def placement_of(run: PreviewedRun) -> Json:
    nearest = run.nearest_group
    return {
        "digest": run.digest,
        "title": run.title,
        "value": run.primary.display() if run.primary else None,
        "group": {"id": run.group.id, "title": run.group.title} if run.group else None,
        "rank": run.rank,
        "ratioToLeader": run.ratio_to_leader,
        "nearestGroup": {"id": nearest.id, "title": nearest.title} if nearest else None,
        "differences": [
            {"section": item.section.name, "path": item.path, "run": item.run, "baseline": item.baseline}
            for item in run.differences
        ],
    }


def show_placement(placement: Json) -> None:
    if placement["rank"]:
        ratio = placement["ratioToLeader"]
        where = f"rank {placement['rank']} in {placement['group']['title']}" + (
            f", {ratio:.2f}× today's #1" if ratio else ""
        )
    elif placement["group"] or not placement["value"]:
        where = "unranked"
    else:
        nearest = placement["nearestGroup"]
        where = "in a group that the catalog doesn't have yet" + (
            f"; the nearest is {nearest['title']}, which differs in:" if nearest else ""
        )
    show(f"{placement['title']}: {placement['value'] or 'no measurement'}, {where}")
    for item in placement["differences"][:5]:
        ours, theirs = ("absent" if value is None else value for value in (item["run"], item["baseline"]))
        show(f"    {item['section'].lower()} {item['path']}: {ours} here, {theirs} there")
    if (more := len(placement["differences"]) - 5) > 0:
        show(f"    and {more} more")
