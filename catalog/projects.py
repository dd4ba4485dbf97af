"""Which names are one project's. A slug drops punctuation, so `tile` and `tile+` need more to tell them apart."""

import re
from typing import Literal, TypeAlias

from .names import slug_of

# What a file gives of a project: only its name, only its slug, or a record with both.
KnownBy: TypeAlias = Literal["name", "slug", "record"]


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, or in spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "-", name.casefold()).strip("-")


def distinction(slug: str, name: str) -> str:
    """What tells a project from others that are given this slug: its name, where the slug is made from that."""
    return name_key(name) if slug_of(name) == slug else slug


def is_called(wanted: str, slug: str, name: str, *, described: bool) -> bool:
    """A slug counts where a manifest chose it, and not where it may be another project's name."""
    return name_key(wanted) == name_key(name) or (wanted == slug and (described or slug != slug_of(name)))
