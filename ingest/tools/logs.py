"""A tool's CSV, among the other lines of a saved console log."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from ...catalog.errors import Invalid
from ..documents import Document, Unreadable
from ..items import Place, Problem, Remark, Skipped
from ..mapping.spelling import CONTROL_CHARACTER
from ..tables.layout import SEPARATORS, cleaned, column_key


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
    """A header is a line with all of these `columns`. A log is searched to its end only if it starts with a mark."""

    columns: tuple[str, ...]
    log_marks: tuple[str, ...]
    is_a_row: Callable[[list[str]], bool]

    def is_in(self, document: Document) -> bool:
        """A README may quote the header, but has no row of figures under it."""
        is_a_log = any(mark in document.head for mark in self.log_marks)
        with suppress(Unreadable):
            for row in self._rows(
                document.name, document.lines() if is_a_log else document.head.splitlines()
            ):
                if isinstance(row, LoggedRow) and (
                    not document.found_in_folder or len(row.cells) > len(self.columns)
                ):
                    return True
        return False

    def rows(self, document: Document) -> Iterator[LoggedRow | Remark]:
        return self._rows(document.name, document.lines())

    def _rows(self, name: str, lines: Iterable[str]) -> Iterator[LoggedRow | Remark]:
        header: list[str] = []
        separator, table, others = "", 0, 0
        for number, line in enumerate(lines, 1):
            if not line.strip(f'{SEPARATORS}" \n'):
                continue
            if found := self._header_in(line):
                (separator, header), table = found, table + 1
                continue
            try:
                cells = _cells(line, separator) if header else []
            except csv.Error as error:
                if self.is_a_row([each.strip('"') for each in line.split(separator)]):
                    yield Problem(Place(name, number), f"this row can't be split into cells ({error}).")
                continue
            if not (header and self.is_a_row(cells)):
                others += 1
            elif control := CONTROL_CHARACTER.search("".join(cells)):
                yield Problem(
                    Place(name, number), f"a cell holds the control character {control[0]!r}. Remove it."
                )
            else:
                yield LoggedRow(Place(name, number), table, separator, header, cells)
        if others:
            yield Skipped("lines of a log around a table", others)

    def _header_in(self, line: str) -> tuple[str, list[str]] | None:
        if self.columns[-1].rpartition("_")[2] in line.casefold():
            for separator in SEPARATORS:
                with suppress(csv.Error):
                    keys = list(map(column_key, _cells(line, separator)))
                    if set(keys).issuperset(self.columns):
                        while not keys[-1]:
                            keys.pop()
                        return separator, keys
        return None


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.strip(" \n")], delimiter=separator, skipinitialspace=True, strict=True), [])
    return list(map(cleaned, cells))
