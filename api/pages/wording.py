"""The API's names, instants and counts, as pages spell them."""

import json
import re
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


def kernel(run: Json) -> str:
    """What tells a run from its entrant's others: the implementation's name and revision, with no repeats."""
    name, revision = run["implementation"]["name"], run["implementation"]["revision"] or ""
    if re.fullmatch("[0-9a-f]{40,}", revision):
        revision = revision[:7]
    # A submission's name only spells its number again.
    if name == entrant(run) or (
        revision.startswith("submission-") and name.endswith(revision.partition("-")[2])
    ):
        return revision
    return f"{name} · {revision}" if revision and revision not in name else str(name)


def json_text(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


FILTERS: dict[str, Callable[..., Any]] = {
    spell.__name__: spell for spell in (words, day, minute, counted, entrant, kernel, json_text)
}
