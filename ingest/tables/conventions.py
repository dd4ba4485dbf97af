"""How one table writes its numbers and dates, learnt from all of its rows before any is read."""

from collections.abc import Collection, Iterator

from ..items import Notice
from ..options import ReadOptions
from .dates import Dates
from .layout import Row, Table
from .numbers import Numbers, split_quantity

NO_VALUE = {"", "-", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none", "inf", "-inf", "infinity"}


class Conventions:
    def __init__(
        self, table: Table, options: ReadOptions, measured: Collection[str], dated: str | None
    ) -> None:
        self._name = table.document.name
        self.numbers = Numbers(options.decimal_mark, table.header.separator)
        self.dates = Dates(options.date_order)
        for row in table.rows():
            if isinstance(row, Row):
                self.dates.learn(row.cells.get(dated or "", ""))
                for column in measured:
                    self.numbers.learn(row.cells.get(column, ""))

    def remarks(self) -> Iterator[Notice]:
        if mark := self.numbers.assumption:
            yield Notice(
                f"{self._name} was read with a decimal {mark.value}. If that marks thousands there, "
                "--decimal says so."
            )

    def setting(self, cell: str) -> int | str:
        """Only whole numbers are numbers: as versions, 2.10 and 2.1 differ."""
        number, unit = split_quantity(cell)
        amount = None if unit else self.numbers.read(number)
        if amount is None:
            return cell.casefold()
        return int(amount) if amount == int(amount) and abs(amount) < 2**53 else str(amount)
