"""`kernelrank import`, and printing what an import did."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from typer import Option

from ..catalog.digests import Json
from ..ingest.files.documents import Document
from ..ingest.options import ReadOptions
from ..ingest.publish import publish
from ..ingest.summary import Summary
from ..schema.context import Catalog
from .catalog import with_catalog
from .progress import progress_bar
from .reading_flags import Files, ReadingFlags, with_reading_flags
from .terminal import remark, show, show_json, warn

AsJson = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
SkipInvalid = Annotated[bool, Option("--skip-invalid", help="Keep the good records, and list the rest.")]


@with_reading_flags
def import_files(
    names: Files,
    reading: ReadingFlags,
    dry_run: Annotated[
        bool,
        Option(
            "--dry-run",
            help="Show each column's role and the standings that would result, and store nothing.",
        ),
    ] = False,
    as_json: AsJson = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Import results: all of them, or none. The format of each file is told from its content."""
    options = reading.options
    if dry_run:
        # It needs the schema, which is slow to build.
        from .dry_run import dry_run_json, placements_of, show_dry_run

    async def work(catalog: Catalog) -> tuple[Summary, list[Json]]:
        summary = await import_documents(
            catalog, documents, options, skip_invalid=skip_invalid, dry_run=dry_run
        )
        return summary, await placements_of(catalog, documents, options) if dry_run else []

    with reading.documents(names) as documents:
        summary, placements = with_catalog(work)
    if as_json:
        show_json({**summary.as_json(), **(dry_run_json(summary, placements) if dry_run else {})})
        return
    if dry_run:
        show_dry_run(summary, placements)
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


def _counts(counts: Counter[str]) -> str:
    ordered = sorted((+counts).items(), key=lambda pair: pair[0] != "runs")
    return ", ".join(f"{count:,} {kind.removesuffix('s') if count == 1 else kind}" for kind, count in ordered)


def show_summary(summary: Summary, *, dry_run: bool = False) -> None:
    warn(*summary.warnings)
    for line in summary.problem_lines():
        remark(f"Skipped as invalid: {line}")
    show(f"{'Would add' if dry_run else 'Added'}: {_counts(summary.added) or 'nothing'}.")
    if summary.upload:
        remark(f"This is upload {summary.upload_id}, which `upload retract` can undo.")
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
