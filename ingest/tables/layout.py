"""Finding a table's header and separator, and reading its rows."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

from ...catalog.manifests.faults import CONTROL_CHARACTER
from ..files.documents import Document, Unreadable
from ..items import Item, Notice, Place, Problem, Skipped

SEPARATORS = ",;\t"
MOST_COLUMNS = 200
_LINES_SEARCHED = 50
_STARTS_AS_A_NUMBER = re.compile(r"[-+.]?\d")
_SIGNS = re.compile(r"[+#*']")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))


class Header(NamedTuple):
    lines_above: int
    separator: str
    known_columns: int


class Row(NamedTuple):
    place: Place
    cells: dict[str, str]


def cleaned(text: str) -> str:
    """Without the differences that nobody can see: spaces, full-width letters, loose accents."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    return " ".join(text.split())


def control_character_in(cells: list[str], place: Place) -> Problem | None:
    control = CONTROL_CHARACTER.search("".join(cells))
    return (
        Problem(place, f"a cell holds the control character {control[0]!r}. Remove it.") if control else None
    )


def column_key(title: str) -> str:
    """`Latency (µs)`, `latency_us` and `LATENCY US` are one column, `latency_us`."""
    title = cleaned(title).casefold().replace("μ", "u").replace("/", " per ")
    return "_".join(re.findall(r"[^\W_]+", title)) or title


def find_header(document: Document, is_known: Callable[[str], bool]) -> Header:
    """The line near the top that names the most known columns."""
    best = Header(0, SEPARATORS[0], 0)
    if document.head.lstrip().startswith("{"):
        return best
    lines = document.head.split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]
    for number, line in enumerate(lines):
        for separator in SEPARATORS:
            with suppress(csv.Error):
                titles = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                known = sum(map(is_known, set(map(column_key, titles))))
                # A README or a script may list column names too, but has no rows under them.
                below = next(filter(str.strip, lines[number + 1 :]), "")
                doubtful = document.found_in_folder and number and below.count(separator) < len(titles) - 1
                if known > best.known_columns and not doubtful:
                    best = Header(number, separator, known)
    return best


def likely_header(document: Document) -> Header | None:
    """For columns with no known names: the first full line of words with a line of as many cells under it."""
    if document.head.lstrip().startswith(("{", "[{", "[\n")):
        return None
    lines = document.head.split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]
    for number, line in enumerate(lines):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            with suppress(csv.Error):
                rest = (each for each in lines[number:] if each.strip(f"{separator} "))
                rows = list(islice(csv.reader(rest, delimiter=separator, skipinitialspace=True), 2))
                titles, below = rows if len(rows) == 2 and line.strip(f"{separator} ") else ([], [])
                named = sum(any(map(str.isalpha, title)) for title in titles)
                is_full = len(titles) == len(below) and named >= max(2, sum(map(bool, below)) - 1)
                if is_full and any(_STARTS_AS_A_NUMBER.match(cell) for cell in below):
                    return Header(number, separator, 0)
    return None


@dataclass(frozen=True)
class Table:
    """`titles` maps each column's key to its header cell. A column without one is known by its number.

    Where titles repeat, the later column's key ends in `_2`, and `copies` maps it to the first one's.
    """

    document: Document
    header: Header
    titles: dict[str, str]
    copies: dict[str, str]

    @staticmethod
    def of(document: Document, header: Header) -> "Table":
        place, cells = next(_lines(document, header))
        if len(cells) > MOST_COLUMNS:
            raise Unreadable(place, f"a table may have at most {MOST_COLUMNS} columns.")
        titles: dict[str, str] = {}
        copies: dict[str, str] = {}
        taken = set(map(column_key, cells))
        for number, title in enumerate(cells, 1):
            if CONTROL_CHARACTER.search(title) or len(title) > 100:
                raise Unreadable(
                    place, f"the name of column {number} must be plain text of at most 100 characters."
                )
            key = first = column_key(title) or f"column_{number}"
            if first in titles:
                key = next(f"{first}_{n}" for n in count(2) if f"{first}_{n}" not in {*titles, *taken})
                # `CUDA C` and `CUDA C++` have one key, and are not one title.
                if _SIGNS.findall(title) == _SIGNS.findall(titles[first]):
                    copies[key] = first
            titles[key] = title
        return Table(document, header, titles, copies)

    @property
    def place(self) -> Place:
        return Place(self.document.name, self.header.lines_above + 1)

    def remarks(self) -> Iterator[Item]:
        if warning := self.document.encoding_warning:
            yield Notice(warning)
        above = islice(self.document.lines(), self.header.lines_above)
        if skipped := sum(bool(line.strip(f"{SEPARATORS} \n")) for line in above):
            yield Skipped("lines above a table's header", skipped)

    def rows(self) -> Iterator[Row | Problem | Skipped]:
        titles, found = list(self.titles.values()), False
        needed = max(number for number, title in enumerate(titles, 1) if title)
        for place, cells in islice(_lines(self.document, self.header), 1, None):
            if not any(cells) or cells == ["```"]:
                continue
            found = True
            if cells == titles:
                yield Skipped("repeats of a table's header")
            elif len(cells) < needed or any(cells[needed:]):
                yield Problem(
                    place,
                    f"this row has {len(cells)} cells, and the header names {needed} columns. "
                    f"Give each column a name and a cell, and quote any {self.header.separator!r} in a cell.",
                )
            elif problem := control_character_in(cells, place):
                yield problem
            else:
                yield Row(place, dict(zip(self.titles, cells + [""] * len(titles), strict=False)))
        if not found:
            yield Problem(self.place, "the table has a header and no rows.")


def _lines(document: Document, header: Header) -> Iterator[tuple[Place, list[str]]]:
    lines = islice(document.lines(), header.lines_above, None)
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    place = Place(document.name, header.lines_above + 1)
    try:
        for cells in reader:
            yield place, [cleaned(cell) for cell in cells]
            place = Place(document.name, header.lines_above + reader.line_num + 1)
    except csv.Error as error:
        raise Unreadable(place, f"this row can't be split into cells ({error}). Check its quotes.") from None
