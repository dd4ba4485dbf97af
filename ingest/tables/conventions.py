"""How one table writes its numbers and dates, learnt from all of its rows before any is read."""

import re
from collections.abc import Collection, Iterable, Iterator

from ..items import Notice
from ..options import ReadOptions
from .dates import Dates
from .layout import Row
from .numbers import Numbers, split_quantity

NO_VALUE = {"", "-", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none", "inf", "-inf", "infinity"}

_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
# Columns that hold one size, and never a shape.
_ONE_SIZE = re.compile(
    r"[a-z]|x_value|(n|num)_\w+|\w*(batch|len|length|hidden|tokens|rows|cols|elements)(_size|_dim)?"
)


class Conventions:
    def __init__(
        self,
        name: str,
        separator: str,
        rows: Iterable[object],
        options: ReadOptions,
        measured: Collection[str],
        dated: str | None,
        settings: Collection[str],
    ) -> None:
        self._name = name
        self.numbers = Numbers(options.decimal_mark, separator)
        self.dates = Dates(options.date_order)
        self._has_thousands = {column for column in settings if _ONE_SIZE.fullmatch(column)}
        self._has_lists: set[str] = set()
        self._kept_as_written: dict[str, str] = {}
        for row in rows:
            if isinstance(row, Row):
                self.dates.learn(row.cells.get(dated or "", ""))
                for column in measured:
                    self.numbers.learn(row.cells.get(column, ""))
                for column in settings:
                    self._learn_commas(column, row.cells.get(column, ""))

    def _learn_commas(self, column: str, cell: str) -> None:
        """`4,096`, or `512` above `8,192`, shows that commas mark thousands. `64,64` shows that they don't."""
        if _THOUSANDS.fullmatch(cell):
            self._kept_as_written.setdefault(column, cell)
        if (_THOUSANDS.fullmatch(cell) and ",0" in cell) or (cell.isdecimal() and len(cell) <= 3):
            self._has_thousands.add(column)
        elif "," in cell and not _THOUSANDS.fullmatch(cell):
            self._has_lists.add(column)

    def _commas_are_in_numbers(self, column: str, cell: str) -> bool:
        if self.numbers.has_decimal_commas:
            return not _THOUSANDS.fullmatch(cell)
        return "." in cell or (column in self._has_thousands and column not in self._has_lists)

    def remarks(self) -> Iterator[Notice]:
        if mark := self.numbers.assumption:
            yield Notice(
                f"{self._name} was read with a decimal {mark.value}. If that marks thousands there, "
                "--decimal says so."
            )
        for column, cell in self._kept_as_written.items():
            if column not in self._has_lists and not self._commas_are_in_numbers(column, cell):
                yield Notice(
                    f"{self._name}: {cell} in {column} is kept as text, because it may be a shape. If it is one "
                    "number, write it without the comma."
                )

    def setting(self, cell: str, column: str) -> int | str:
        """Only whole numbers are numbers: as versions, 2.10 and 2.1 differ."""
        number, unit = split_quantity(cell)
        is_text = unit or ("," in cell and not self._commas_are_in_numbers(column, cell)) or ", " in cell
        amount = None if is_text else self.numbers.read(number)
        if amount is None:
            return cell.casefold()
        return int(amount) if amount == int(amount) and abs(amount) < 2**53 else str(amount)
