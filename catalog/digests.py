"""Content digests: SHA-256 over RFC 8785 canonical JSON."""

import hashlib
import re
from typing import Any, TypeAlias

import orjson
import rfc8785

Json: TypeAlias = dict[str, Any]

PREFIX = "sha256:"
LARGEST_EXACT_INTEGER = 2**53 - 1

# orjson is many times faster than rfc8785, and agrees with it on ASCII except for these numbers:
# one with an exponent, one that ends in ".0", and an integer that a double may not hold.
_NUMBER_SPELLED_DIFFERENTLY = re.compile(rb"[:,\[]-?(?:[\d.]+e[-+]?\d+|\d+\.0|\d{16,})[,\]}]")


def canonical_json(value: Json) -> bytes:
    quick = orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    if quick.isascii() and not _NUMBER_SPELLED_DIFFERENTLY.search(quick):
        return quick
    return rfc8785.dumps(_with_doubles(value))


def _with_doubles(value: Any) -> Any:
    """JavaScript writes large doubles without a point, and Python reads those as integers."""
    if isinstance(value, dict):
        return {key: _with_doubles(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_doubles(item) for item in value]
    if isinstance(value, int) and abs(value) > LARGEST_EXACT_INTEGER:
        return float(value)
    return value


def digest_of(value: Json) -> str:
    return digest_of_bytes(canonical_json(value))


def digest_of_bytes(content: bytes) -> str:
    return PREFIX + hashlib.sha256(content).hexdigest()


def hex_of(digest: str) -> str:
    return digest[len(PREFIX) :]


def abbreviated(digest: str, digits: int = 16) -> str:
    return digest[: len(PREFIX) + digits] + "…"
