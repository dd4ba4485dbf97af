"""Whether a kernel's licence, an SPDX expression, lets it be used on the terms that someone asks for."""

import re
from functools import lru_cache
from typing import Any

from license_expression import ExpressionError, Licensing

from .errors import Invalid

PERMISSIVE = "permissive"
_PERMISSIVE_IDS = re.compile(
    r"mit(-0)?|apache-2\.0|0bsd|bsd-[123]-clause(-clear|-patent)?|isc|zlib|unlicense|cc0-1\.0|bsl-1\.0|ncsa"
    r"|psf-2\.0|upl-1\.0|postgresql"
)
_ID = re.compile(r"[a-z0-9][a-z0-9.+-]{0,99}")
_LICENSING = Licensing()


def wanted_license(text: str) -> str:
    if not _ID.fullmatch(wanted := text.strip().lower()):
        raise Invalid(f"{text!r:.80} should be one SPDX id, such as MIT or Apache-2.0, or `{PERMISSIVE}`.")
    return wanted


@lru_cache(maxsize=4096)
def meets(expression: str, wanted: str) -> bool:
    """One side of an OR is enough, and an AND needs all. What can't be read meets nothing."""
    try:
        return _meets(_LICENSING.parse(expression), wanted)
    except (ExpressionError, IndexError, AssertionError):  # The parser raises all three for a malformed one.
        return False


def _meets(terms: Any, wanted: str) -> bool:
    if terms is None:
        return False
    if isinstance(terms, _LICENSING.OR | _LICENSING.AND):
        every = all if isinstance(terms, _LICENSING.AND) else any
        return every(_meets(each, wanted) for each in terms.args)
    # An SPDX exception only grants more. Any other addition, such as the Commons Clause, may take rights away.
    if exception := getattr(terms, "exception_symbol", None):
        return "exception" in exception.key.lower() and _meets(terms.license_symbol, wanted)
    name: str = terms.key.lower()
    return bool(_PERMISSIVE_IDS.fullmatch(name)) if wanted == PERMISSIVE else name == wanted
