"""`kernelrank import`, and printing what an import did."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..catalog.digests import Json
from ..catalog.errors import Invalid
from ..ingest.documents import Document
from ..ingest.inputs import opened
from ..ingest.options import CONFIG_FILE, Config, DateOrder, DecimalMark, ReadOptions, options_from
from ..ingest.publish import publish
from ..ingest.summary import Summary
from ..schema.context import Catalog
from .catalog import with_catalog
from .dry_run import dry_run_json, placements_of, show_dry_run
from .progress import progress_bar
from .terminal import remark, show, show_json

AsJson = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
SkipInvalid = Annotated[bool, Option("--skip-invalid", help="Keep the good records, and list the rest.")]


def import_files(
    names: Annotated[
        list[str], Argument(metavar="FILE|DIR|URL|-...", help="Plain, gzip or zstd, in any order.")
    ],
    dry_run: Annotated[
        bool,
        Option(
            "--dry-run",
            help="Show each column's role and the standings that would result, and store nothing.",
        ),
    ] = False,
    as_json: AsJson = False,
    skip_invalid: SkipInvalid = False,
    source: Annotated[str | None, Option(help="The source to credit, or the harness of the traces.")] = None,
    project: Annotated[str | None, Option(help="Whose results these are.")] = None,
    revision: Annotated[str | None, Option(help="The version of the code that was measured.")] = None,
    timezone: Annotated[
        str | None, Option(help="The zone of times that have none: Europe/Oslo or +02:00.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=COLUMN", help="The table's column that has a role, such as gpu."),
    ] = None,
    value: Annotated[str | None, Option(metavar="COLUMN", help="The table's column to rank by.")] = None,
    axis: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column that is part of the work, and separates groups."),
    ] = None,
    label: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column to keep with each run, which separates nothing."),
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column to leave out.")] = None,
    wide: Annotated[
        bool, Option("--wide", help="Each column with no other role is an implementation.")
    ] = False,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="What a table doesn't say.")
    ] = None,
    passing: Annotated[
        list[str] | None,
        Option(metavar="WORD", help="A table's word for success. Unknown words are then failures."),
    ] = None,
    date_order: Annotated[
        DateOrder | None, Option(case_sensitive=False, help="How to read 03/04/2026 in a table.")
    ] = None,
    decimal: Annotated[
        DecimalMark | None, Option(case_sensitive=False, help="The decimal mark of a table's numbers.")
    ] = None,
    encoding: Annotated[
        str | None, Option(help="The files' encoding, where it is not detected rightly.")
    ] = None,
    keep_apart: Annotated[
        bool, Option("--keep-apart", help="Tell apart definitions that have one signature by their names.")
    ] = False,
    config: Annotated[
        Path | None,
        Option(metavar="FILE", help=f"Options in TOML. A folder's {CONFIG_FILE} is read unasked."),
    ] = None,
) -> None:
    """Import results: all of them, or none. The format of each file is told from its content."""
    flags = options_from(
        {
            "source": source,
            "project": project,
            "revision": revision,
            "timezone": timezone,
            "columns": [_assignment("--column", text, "gpu=device") for text in column or ()],
            "value": value,
            "axes": axis,
            "labels": label,
            "ignore": ignore,
            "wide": wide,
            "passing": passing,
            "set": [_assignment("--set", text, "gpu=H100") for text in assignments or ()],
            "date_order": date_order,
            "decimal": decimal,
            "encoding": encoding,
            "keep_apart": keep_apart,
        }
    )

    async def work(catalog: Catalog) -> tuple[Summary, list[Json]]:
        summary = await import_documents(
            catalog, documents, flags, skip_invalid=skip_invalid, dry_run=dry_run
        )
        return summary, await placements_of(catalog, documents, flags) if dry_run else []

    with opened(names) as found:
        documents = _configured(found, names, config, flags)
        summary, placements = with_catalog(work)
    if as_json:
        show_json({**summary.as_json(), **(dry_run_json(summary, placements) if dry_run else {})})
        return
    if dry_run:
        show_dry_run(summary, placements)
    show_summary(summary, dry_run=dry_run)


def _configured(
    documents: list[Document], names: list[str], given: Path | None, flags: ReadOptions
) -> list[Document]:
    """Each document with its own options: the flags, over the given file or else that of its folder."""
    files = {"": given} if given else {f"{Path(name)}": Path(name, CONFIG_FILE) for name in names}
    configs = {folder: Config.at(file) for folder, file in files.items() if given or file.is_file()}

    def options_of(name: str) -> ReadOptions:
        found = (each for folder, each in configs.items() if given or Path(name).is_relative_to(folder))
        return flags.over(next(found, Config()).options_for(name))

    return [replace(document, options=options_of(document.name)) for document in documents]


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


def _assignment(flag: str, text: str, example: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals and value):
        raise Invalid(f"{flag} {text!r} should be NAME=VALUE, such as {example}.")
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
