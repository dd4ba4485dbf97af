"""Numbers with a decimal point or a decimal comma, with or without a mark between thousands."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from decimal import Decimal

from ...catalog.errors import Invalid
from ..options import DecimalMark
from ..results.names import NO_VALUE

PLAIN_NUMBER = re.compile(r"[0-9]{1,20}\.[0-9]{1,20}")
_POINT_OR_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")
_QUANTITY = re.compile(r"([-+−]?[0-9.,][0-9.,' ]*(?:[eE][-+]?[0-9]{1,3})?) ?([^\W\d][\w/]*)?")
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{3}})+)(?:[{point}]\d*)?|[{point}]\d+)"
        r"(?:e[-+]?\d+)?"
    )
    for mark, point, thousands in ((DecimalMark.POINT, ".", ","), (DecimalMark.COMMA, ",", "."))
}
_UNMARKED = {
    DecimalMark.POINT: str.maketrans("", "", ",' "),
    DecimalMark.COMMA: str.maketrans(",", ".", ".' "),
}


def split_quantity(cell: str) -> tuple[str, str]:
    """The number and the unit beside it. Either may be empty."""
    match = _QUANTITY.fullmatch(cell) if len(cell) <= 100 else None
    return (match[1].strip().lower().replace("−", "-"), match[2] or "") if match else ("", "")


def _readings(number: str) -> dict[DecimalMark, Decimal]:
    return {
        mark: Decimal(number.translate(_UNMARKED[mark]))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(number)
    }


@dataclass(slots=True)
class Marks:
    """What some cells show: decimal marks that they prove, and marks in them that could be either kind."""

    proven: set[DecimalMark] = field(default_factory=set)
    doubtful: set[str] = field(default_factory=set)

    def learn(self, number: str) -> None:
        if _POINT_OR_THOUSANDS.fullmatch(number):
            self.doubtful.add(".")
        elif len(readings := _readings(number)) == 1:
            self.proven.update(readings)
        elif len(set(readings.values())) > 1:
            self.doubtful.add("." if "." in number else ",")


class Numbers:
    """1,234 can be read two ways. The option decides, else the table's other numbers, else its separator."""

    def __init__(self, given: DecimalMark | None, separator: str, shown: Collection[Marks]) -> None:
        self._given = given
        self._separator = separator
        self._proven = {mark for marks in shown for mark in marks.proven}
        self._doubtful = {mark for marks in shown for mark in marks.doubtful}
        # Where a lone point is decimal, most cells need no second reading.
        is_doubted = self._proven != {DecimalMark.POINT} and (self._proven or "," in self._doubtful)
        self._is_plain = (given or self.assumption) is DecimalMark.POINT or not (given or is_doubted)

    @property
    def assumption(self) -> DecimalMark | None:
        """Semicolons separate cells where commas are decimal, so there a lone point or comma is a guess."""
        if self._separator != ";" or self._given or self._proven or len(self._doubtful) != 1:
            return None
        return DecimalMark.COMMA if "," in self._doubtful else DecimalMark.POINT

    @property
    def has_decimal_commas(self) -> bool:
        if mark := self._given or self.assumption:
            return mark is DecimalMark.COMMA
        return self._proven == {DecimalMark.COMMA} or (not self._proven and self._separator == ";")

    def in_cell(self, cell: str, column: str) -> float | None:
        """For a tool's column, whose unit is known."""
        if cell.lower().lstrip("-") in NO_VALUE:
            return None
        number, unit = split_quantity(cell)
        if unit or (amount := self.read(number)) is None:
            raise Invalid(f"{cell!r:.60} is not a number.", field=column)
        return float(amount)

    def read(self, number: str) -> Decimal | None:
        """None where it is not a number."""
        if self._is_plain and PLAIN_NUMBER.fullmatch(number):
            return Decimal(number)
        readings = _readings(number)
        if len(set(readings.values())) <= 1:
            return next(iter(readings.values()), None)
        if mark := self._given or self.assumption:
            return readings[mark]
        if len(self._proven) == 1:
            return readings[next(iter(self._proven))]
        if not self._proven and "." in number and "," not in self._doubtful:
            return readings[DecimalMark.POINT]
        raise Invalid(
            f"{number} is {readings[DecimalMark.POINT]} with a decimal point and "
            f"{readings[DecimalMark.COMMA]} with a decimal comma. Say which with --decimal point or comma."
        )
