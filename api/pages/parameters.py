"""Parameters of an address that take `true` or `false`, or the name of an enum's member."""

from collections.abc import Mapping
from enum import Enum
from typing import Any, TypeVar

from ...catalog.errors import Invalid
from .errors import BadRequest

T = TypeVar("T")


def parse_choice(name: str, kind: type[T], text: str) -> T:
    members: Mapping[str, Any] = (
        kind.__members__ if issubclass(kind, Enum) else {"true": True, "false": False}
    )
    choices: dict[str, T] = {word.lower(): member for word, member in members.items()}
    if (word := text.strip().lower()) not in choices:
        raise Invalid(f"{name} can't be {text!r:.60}. It takes one of: {', '.join(members)}.")
    return choices[word]


def choice_in(parameters: Mapping[str, str], name: str, kind: type[T]) -> T | None:
    """An empty value is none, as a form sends it."""
    try:
        return parse_choice(name, kind, text) if (text := parameters.get(name)) else None
    except Invalid as error:
        raise BadRequest(str(error)) from None


def flag_in(parameters: Mapping[str, str], name: str) -> bool:
    return bool(choice_in(parameters, name, bool))
