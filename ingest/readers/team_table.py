"""Any table in CSV or TSV. Its rows go through the one mapping, `ingest.tables.mapping`."""

from collections.abc import Iterator
from typing import Any

from ..documents import Document
from ..items import Item
from ..options import ReadOptions
from ..reading import Reader, Reading, Stage
from ..tables.layout import Header, Table, column_key, find_header, likely_header
from ..tables.mapping import items_in
from ..tables.roles import is_known


def _header(document: Document) -> Header | None:
    """A file that was only found in a folder must show by its columns, or by --wide, that it holds results."""
    options = document.options or ReadOptions()
    named = set(map(column_key, options.named_columns))
    header = find_header(document, lambda column: column in named or is_known(column))
    if header.known_columns >= 2:
        return header
    is_meant = not document.found_in_folder or options.wide or (named and header.known_columns)
    return likely_header(document) if is_meant else None


def _recognises(document: Document, first: Any) -> bool:
    return _header(document) is not None


def _read(document: Document, reading: Reading) -> Iterator[Item]:
    header = _header(document)
    assert header
    return items_in(Table.of(document, header), reading.options)


READER = Reader("a table in CSV or TSV, with a header", _recognises, _read, Stage.RESULTS)
