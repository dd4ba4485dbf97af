"""What the person who imports can say that the files don't: as flags, in `kernelrank.toml` or over the API."""

import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, tzinfo
from enum import Enum
from pathlib import Path, PurePath
from typing import Annotated, Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ..catalog.branches import branch_named
from ..catalog.errors import Invalid
from ..catalog.manifests.faults import dotted
from ..catalog.names import slug_of
from .flags import flags

CONFIG_FILE = "kernelrank.toml"
MOST_OPTIONS = 1000


class DateOrder(Enum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


class DecimalMark(Enum):
    POINT = "point"
    COMMA = "comma"


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """`columns` pairs a role with the column that has it."""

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
    columns: tuple[tuple[str, str], ...] = ()
    labels: tuple[str, ...] = ()
    wide: bool = False
    encoding: str | None = None
    passing: tuple[str, ...] = ()
    branch: str | None = None
    wide_operations: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "branch", branch_named(self.branch or ""))

    @property
    def named_columns(self) -> list[str]:
        named = (*self.axes, *self.labels, *self.ignored_columns, *(column for _, column in self.columns))
        return [*named, *filter(None, [self.value_column])]

    @property
    def ranked_column(self) -> str | None:
        """From --value, or else from --column value=NAME."""
        return self.value_column or next(
            (name for role, name in self.columns if role.lower() == "value"), None
        )

    @property
    def source_slug(self) -> str | None:
        return slug_of(self.source) if self.source else None

    @property
    def given(self) -> list[str]:
        """The names of the fields that are set."""
        return [each.name for each in fields(self) if getattr(self, each.name)]

    def only(self, names: Collection[str]) -> "ReadOptions":
        return ReadOptions(**{name: getattr(self, name) for name in names})

    def over(self, base: "ReadOptions") -> "ReadOptions":
        """These options, with `base` for all that they leave unsaid."""
        said, roles = set(self.named_columns), {role for role, _ in self.columns}
        return replace(
            ReadOptions(**{f.name: getattr(self, f.name) or getattr(base, f.name) for f in fields(self)}),
            settings=base.settings | self.settings,
            columns=(
                *(pair for pair in base.columns if pair[0] not in roles and pair[1] not in said),
                *self.columns,
            ),
            axes=(*(name for name in base.axes if name not in said), *self.axes),
            labels=(*(name for name in base.labels if name not in said), *self.labels),
            ignored_columns=(
                *(name for name in base.ignored_columns if name not in said),
                *self.ignored_columns,
            ),
        )


class Suggestion(NamedTuple):
    """Options that a message offers, in addition to those given. `outcome` says what they would give."""

    options: ReadOptions
    outcome: str = ""


class NeedsOptions(Invalid):
    """A record can be read in several ways, or only with an option."""

    def __init__(self, message: str, *suggestions: Suggestion, field: str | None = None) -> None:
        super().__init__(message, field=field)
        self.suggestions = suggestions


def as_flags(options: ReadOptions) -> str:
    """As a shell takes them."""
    given: list[tuple[str, str | None]] = [("wide", None)] * options.wide
    given += [("wide-operations", None)] * options.wide_operations + [
        ("keep-apart", None)
    ] * options.keep_apart
    given += [("column", f"{role}={column}") for role, column in options.columns]
    given += [("value", options.value_column)] if options.value_column else []
    for flag, names in (
        ("axis", options.axes),
        ("label", options.labels),
        ("ignore", options.ignored_columns),
        ("passing", options.passing),
    ):
        given += [(flag, name) for name in names]
    given += [("set", f"{name}={value}") for name, value in options.settings.items()]
    given += [("decimal", options.decimal_mark.value)] if options.decimal_mark else []
    given += [("date-order", options.date_order.value)] if options.date_order else []
    given += [("timezone", str(options.timezone))] if options.timezone else []
    for name in ("source", "project", "revision", "branch", "encoding"):
        given += [(name, getattr(options, name))] if getattr(options, name) else []
    return flags(given)


def with_suggestions(message: str, suggestions: Sequence[Suggestion]) -> str:
    """Each suggestion's options stand on a line of their own, under its outcome, so that they can be copied."""
    lines = [message]
    for options, outcome in suggestions:
        lines += [f"  {outcome}:"] if outcome else []
        lines.append(f"    {as_flags(options)}")
    return "\n".join(lines)


def _text(value: object) -> object:
    """TOML reads 4096, 12.4 and 2026-08-14 as numbers and dates."""
    return value if isinstance(value, dict | list | None) else str(value)


def _pairs(value: object) -> object:
    """From a table, where one role may list several columns."""
    if not isinstance(value, dict):
        return value
    return [
        (name, each)
        for name, given in value.items()
        for each in (given if isinstance(given, list) else [given])
    ]


_Text = Annotated[str, BeforeValidator(_text), Field(max_length=2000)]
_Texts = Annotated[
    tuple[_Text, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(max_length=MOST_OPTIONS),
]
_Pairs = Annotated[tuple[tuple[_Text, _Text], ...], BeforeValidator(_pairs), Field(max_length=MOST_OPTIONS)]


class _Given(BaseModel):
    """The names are those of the API. A list also goes by the name of its flag."""

    model_config = ConfigDict(extra="forbid")

    source: _Text | None = None
    project: _Text | None = None
    revision: _Text | None = None
    branch: _Text | None = None
    timezone: _Text | None = None
    encoding: _Text | None = None
    value_column: _Text | None = Field(None, validation_alias="value")
    settings: _Pairs = Field((), validation_alias="set")
    columns: _Pairs = Field((), validation_alias=AliasChoices("columns", "column"))
    axes: _Texts = Field((), validation_alias=AliasChoices("axes", "axis"))
    labels: _Texts = Field((), validation_alias=AliasChoices("labels", "label"))
    ignored_columns: _Texts = Field((), validation_alias="ignore")
    passing: _Texts = ()
    date_order: DateOrder | None = Field(None, validation_alias=AliasChoices("date_order", "date-order"))
    decimal_mark: DecimalMark | None = Field(None, validation_alias="decimal")
    keep_apart: bool = Field(False, validation_alias=AliasChoices("keep_apart", "keep-apart"))
    wide: bool = False
    wide_operations: bool = Field(False, validation_alias=AliasChoices("wide_operations", "wide-operations"))


def options_from(given: Mapping[str, Any], where: str = "") -> ReadOptions:
    """An option given as None is not given."""
    try:
        checked = dict(
            _Given.model_validate({name: value for name, value in given.items() if value is not None})
        )
    except ValidationError as failure:
        error = failure.errors()[0]
        cause = "there is no such option" if error["type"] == "extra_forbidden" else error["msg"].lower()
        raise Invalid(f"{where}{dotted(error['loc'])}: {cause}.") from None
    checked["timezone"] = None if checked["timezone"] is None else _zone(checked["timezone"])
    checked["settings"] = dict(checked["settings"])
    return ReadOptions(**checked)


def _zone(name: str) -> tzinfo | None:
    try:
        return datetime.strptime(name, "%z").tzinfo if name.startswith(("+", "-")) else ZoneInfo(name)
    except (ValueError, OSError, ZoneInfoNotFoundError):
        raise Invalid(
            f"--timezone {name!r} is not a zone. Write it like Europe/Oslo, UTC or +02:00."
        ) from None


@dataclass(frozen=True, slots=True)
class Config:
    """Options for every file, and further ones for the files that match a pattern."""

    options: ReadOptions = field(default_factory=ReadOptions)
    by_pattern: tuple[tuple[str, ReadOptions], ...] = ()

    @staticmethod
    def at(path: Path) -> "Config":
        try:
            given = tomllib.loads(path.read_text("utf-8-sig"))
        except ValueError as error:
            raise Invalid(f"{path} is not valid TOML: {error}.") from None
        sections = given.pop("files", {})
        if not isinstance(sections, dict) or not all(
            key and isinstance(each, dict) for key, each in sections.items()
        ):
            raise Invalid(f'{path}: write the options of some files under a heading such as [files."*.csv"].')
        return Config(
            options_from(given, f"{path}: "),
            tuple(
                (pattern, options_from(each, f"{path}: {pattern}: ")) for pattern, each in sections.items()
            ),
        )

    def options_for(self, name: str) -> ReadOptions:
        options = self.options
        for pattern, more in self.by_pattern:
            options = more.over(options) if PurePath(name).match(pattern) else options
        return options
