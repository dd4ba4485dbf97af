"""What an upload shows of its documents, and when one of its values is implausible."""

import re
from collections.abc import Sequence
from uuid import UUID

from .refs import Kind, parse_ref

# A value more than this many times better or worse than its group's leader or its series gets a warning.
IMPLAUSIBLE_JUMP = 20
# In one request.
MOST_DOCUMENTS = 100
MOST_NAMES = 100
LONGEST_NAME = 200


def upload_named(text: str) -> UUID | None:
    """From an upload's id or permalink."""
    digits = parse_ref(text, Kind.UPLOAD).uuid_digits
    return UUID(digits) if digits and len(digits) == 32 else None


def public_names(names: Sequence[str]) -> list[str]:
    """Anyone may read these, so they hold no folder, and no credentials or query of a URL."""
    shown = list(dict.fromkeys(map(_public_name, names)))
    if len(shown) > MOST_NAMES:
        shown[MOST_NAMES - 1 :] = [f"… and {len(shown) - MOST_NAMES + 1:,} more"]
    return shown


def _public_name(name: str) -> str:
    if url := re.match(r"(?i)(https?://)(?:[^/?#]*@)?([^?#]*)", name):
        name = url[1] + url[2]
    else:
        name = re.split(r"[/\\]", name)[-1]
    return "".join(each if each.isprintable() else "?" for each in name[:LONGEST_NAME])
