"""A tool's CSV, among the other lines of a saved console log."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from ...catalog.errors import Invalid
from ..files.documents import Document, Unreadable
from ..items import Place, Problem, Remark, Skipped
from ..options import DecimalMark
from ..results.names import column_key
from .layout import SEPARATORS, as_header, cells_of, control_character_in
from .numbers import Marks, Numbers, split_quantity

_STARTS_A_QUOTATION = re.compile(r'''^\s*(```|~~~[a-z]*$)|[=(] ?[rf]?"""''')
_LINES_TO_A_ROW = 20


class LoggedRow(NamedTuple):
    """`header` holds the keys of the columns. `table` counts the headers so far, since a log may hold several."""

    place: Place
    table: int
    separator: str
    header: list[str]
    cells: list[str]

    def by_column(self, *, whole: bool) -> dict[str, str]:
        if any(self.cells[len(self.header) :]) or (whole and len(self.cells) < len(self.header)):
            raise Invalid(
                f"this row has {len(self.cells)} cells, and the header names {len(self.header)} columns."
            )
        return {key: cell for key, cell in zip(self.header, self.cells, strict=False) if key}


@dataclass(frozen=True, slots=True)
class Signature:
    """A header is a line with all of these `columns`. A log is searched to its end only if it starts with a mark.

    `is_a_row` tells a row, even a damaged one, from a line of the log. It gets the cells by their columns.
    """

    columns: tuple[str, ...]
    log_marks: tuple[str, ...]
    is_a_row: Callable[[dict[str, str]], bool]

    def is_in(self, document: Document) -> bool:
        """In a folder, a README or a script may quote a table, or only its header."""
        is_a_log = any(mark in document.head for mark in self.log_marks)
        lines = iter(document.lines() if is_a_log else document.head.split("\n"))
        with suppress(Unreadable):
            for line in lines:
                if document.found_in_folder and _STARTS_A_QUOTATION.search(line):
                    return False
                if self.header_in(line):
                    if not document.found_in_folder:
                        return True
                    below = self._rows(document.name, chain([line], islice(lines, _LINES_TO_A_ROW)))
                    return not line.startswith("    ") and any(not isinstance(row, Skipped) for row in below)
        return False

    def rows(self, document: Document) -> Iterator[LoggedRow | Remark]:
        return self._rows(document.name, document.lines())

    def numbers_in(self, document: Document, columns: Collection[str], given: DecimalMark | None) -> Numbers:
        """As these columns write them. A spreadsheet may have saved the table with decimal commas."""
        marks, separator = Marks(), ","
        for row in self.rows(document):
            if isinstance(row, LoggedRow):
                separator = row.separator
                for key, cell in zip(row.header, row.cells, strict=False):
                    if key in columns:
                        marks.learn(split_quantity(cell)[0])
        return Numbers(given, separator, [marks])

    def _rows(self, name: str, lines: Iterable[str]) -> Iterator[LoggedRow | Remark]:
        header: list[str] = []
        separator, table, others = "", 0, 0
        for number, line in enumerate(lines, 1):
            if not line.strip(f'{SEPARATORS}" \n'):
                continue
            if found := self.header_in(line):
                (separator, header), table = found, table + 1
                continue
            try:
                cells = cells_of(line, separator) if header else []
            except csv.Error as error:
                if self._is_a_row(header, [each.strip('" ') for each in line.split(separator)]):
                    yield Problem(Place(name, number), f"this row can't be split into cells ({error}).")
                continue
            if not self._is_a_row(header, cells):
                others += 1
            elif problem := control_character_in(cells, Place(name, number)):
                yield problem
            else:
                yield LoggedRow(Place(name, number), table, separator, header, cells)
        if others:
            yield Skipped("lines of a log around a table", others)

    def _is_a_row(self, header: list[str], cells: list[str]) -> bool:
        return len(cells) > 1 and self.is_a_row(dict(zip(header, cells, strict=False)))

    def header_in(self, line: str) -> tuple[str, list[str]] | None:
        if self.columns[0].partition("_")[0] not in line.casefold():
            return None
        spellings = {key.replace("_", ""): key for key in self.columns}
        header = as_header(line.rstrip(f"{SEPARATORS} \n"), lambda key: key.replace("_", "") in spellings)
        keys = [spellings.get(key.replace("_", ""), key) for key in map(column_key, header.titles)]
        return (header.separator, _distinct(keys)) if set(keys).issuperset(self.columns) else None


def _distinct(keys: list[str]) -> list[str]:
    """A user's tag comes first, and may have the name of one of the tool's columns."""
    last = {key: number for number, key in enumerate(keys)}
    return [
        key if not key or last[key] == number else f"{key}_{number + 1}_tag"
        for number, key in enumerate(keys)
    ]
