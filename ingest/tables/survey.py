"""What each column of a table holds, learnt from all of its rows before any column gets a role."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from .conventions import NO_VALUE
from .layout import Row, Table, column_key
from .measures import known_unit
from .numbers import split_quantity
from .verdicts import FAILURES, role_of_a_failure

_WHOLE = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([,' ]\d{3})+)([.,]0*)?")
_MOST_NAMES = 1000


@dataclass(slots=True)
class Contents:
    """`failure` is a cell that looks like one, and the role that would take it so."""

    names: set[str] = field(default_factory=set)
    has_text: bool = False
    has_numbers: bool = False
    has_fractions: bool = False
    has_units: bool = False
    differs_from_original: bool = False
    failure: tuple[str, str] | None = None

    def note(self, column: str, cell: str) -> None:
        if cell in self.names or cell.lower() in NO_VALUE:
            return
        if len(self.names) < _MOST_NAMES:
            self.names.add(cell)
        number, unit = split_quantity(cell)
        if any(map(str.isdigit, unit)):
            number = ""  # A shape, such as 8x8.
        if number:
            self.has_numbers = True
            # 7B is a model's size.
            self.has_units |= known_unit(unit) not in (None, "b") if unit else False
            self.has_fractions |= not _WHOLE.fullmatch(number)
        else:
            self.has_text |= column_key(cell) not in FAILURES
        if self.failure is None and (role := role_of_a_failure(column, cell, is_number=bool(number))):
            self.failure = (cell, role)

    @property
    def counts_rows(self) -> bool:
        """Whether it holds 0 or 1 and the numbers that follow, as the row numbers of pandas and R do."""
        # `int` refuses a number of thousands of digits.
        if not all(name.isdecimal() and len(name) < 20 for name in self.names):
            return False
        numbers = sorted(map(int, self.names))
        return not numbers or (numbers[0] <= 1 and numbers[-1] - numbers[0] == len(numbers) - 1)


def survey(table: Table, columns: Collection[str]) -> dict[str, Contents]:
    contents = {column: Contents() for column in columns}
    for row in table.rows():
        if isinstance(row, Row):
            for column, found in contents.items():
                found.note(column, row.cells[column])
            for copy, original in table.copies.items():
                contents[copy].differs_from_original |= row.cells[copy] != row.cells[original]
    return contents
