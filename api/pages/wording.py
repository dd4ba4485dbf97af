"""The API's names, instants and counts, as pages spell them."""

import json
from collections.abc import Callable
from typing import Any

from ...catalog.digests import Json

_PHRASES = {
    "SOURCE_NATIVE": "Source-native comparison",
    "STRICT_EXACT": "Strict comparison",
    "NOT_PASSED": "It did not pass",
    "NO_MEASUREMENT": "It has no measurement",
    "IMPOSSIBLE_VALUE": "Its value is zero or less",
    "UNKNOWN_DIRECTION": "Its unit has no known better direction",
    "RETRACTED": "It was retracted",
    "SUPERSEDED": "It was superseded",
    "LICENSE_ISSUE": "Licence issue",
}


def words(enum_value: str) -> str:
    return _PHRASES.get(enum_value) or enum_value.replace("_", " ").capitalize()


def day(instant: str) -> str:
    return instant.partition("T")[0]


def minute(instant: str) -> str:
    return f"{instant[:16].replace('T', ' ')} UTC"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def entrant(run: Json) -> str:
    """Whose run it is, or else what ran."""
    implementation = run["implementation"]
    return str((implementation["project"] or implementation)["name"])


def json_text(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


FILTERS: dict[str, Callable[..., Any]] = {
    spell.__name__: spell for spell in (words, day, minute, counted, entrant, json_text)
}
