"""What the person who imports can say that the files don't."""

from dataclasses import dataclass, field
from datetime import tzinfo
from enum import Enum


class DateOrder(Enum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


class DecimalMark(Enum):
    POINT = "point"
    COMMA = "comma"


@dataclass(frozen=True, slots=True)
class ReadOptions:
    source: str | None = None
    project: str | None = None
    revision: str | None = None
    timezone: tzinfo | None = None
    axes: tuple[str, ...] = ()
    settings: dict[str, str] = field(default_factory=dict)
    ignored_columns: tuple[str, ...] = ()
    value_column: str | None = None
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    keep_apart: bool = False
