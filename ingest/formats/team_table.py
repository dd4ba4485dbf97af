"""Any table in CSV or TSV. Its rows go through the one mapping, `ingest.tables.mapping`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..files.documents import Document, Unreadable
from ..items import Item, Notice, Skipped
from ..options import ReadOptions
from ..reading import ALL_OPTIONS, Reader, Reading, Stage
from ..tables.assignment import Assignment, is_a_report
from ..tables.layout import Header, Table, column_key, find_header, likely_header
from ..tables.mapping import items_in
from ..tables.roles import is_known
from . import cutlass, nsight


def _header(document: Document) -> Header | None:
    """A file that was only found in a folder must show by its columns, or by --wide, that it holds results."""
    options = document.options or ReadOptions()
    named = set(map(column_key, options.named_columns))
    header = find_header(document, lambda column: column in named or is_known(column))
    if header.known_columns >= 2:
        # A tool's table that a README quotes is no table of a team's.
        line = document.head.split("\n", header.lines_above + 1)[header.lines_above]
        return None if cutlass.SIGNATURE.header_in(line) or nsight.SIGNATURE.header_in(line) else header
    is_meant = not document.found_in_folder or options.wide or (named and header.known_columns)
    return likely_header(document) if is_meant else None


def _unasked_report(document: Document) -> Table | None:
    """A table in a folder that looks like Triton's, and that no option speaks of."""
    with suppress(Unreadable):
        if document.found_in_folder and (header := likely_header(document)) and not header.lines_above:
            table = Table.of(document, header)
            return table if is_a_report(table, document.options or ReadOptions()) else None
    return None


def _recognises(document: Document, first: Any) -> bool:
    return bool(_header(document) or _unasked_report(document))


def _read(document: Document, reading: Reading) -> Iterator[Item]:
    if header := _header(document):
        yield from items_in(Table.of(document, header), reading.options)
    elif table := _unasked_report(document):
        # Its look proves too little to refuse the whole folder.
        yield Skipped(f"table that looks like Triton's, {document.name}")
        advice = ""
        try:
            Assignment(table, reading.options)
        except Unreadable as refusal:
            advice = f" Of the file by itself, {refusal.problem.message}"
        yield Notice(
            f"{document.name} was not read. If it holds results, give it `wide = true` in kernelrank.toml.{advice}"
        )


READER = Reader(
    "a table in CSV or TSV, with a header", _recognises, _read, Stage.RESULTS, options=ALL_OPTIONS
)
