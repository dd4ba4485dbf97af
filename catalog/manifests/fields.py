"""The field types that the manifest kinds share."""

import re
from datetime import datetime
from decimal import Decimal, localcontext
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, GetCoreSchemaHandler
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema

from ..digests import LARGEST_EXACT_INTEGER
from ..units import NANOSECONDS_IN, unit_named

# The default of an optional field. It may be left out but not be null, which would change the digest.
ABSENT: Any = None

_DURATION = re.compile(r"([0-9]{1,30}(?:\.[0-9]{1,30})?)\s?(ns|us|µs|μs|ms|s)")
_INSTANT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d:\d\d)", re.ASCII)


def _fail_fast(schema: Any) -> None:
    if isinstance(schema, dict):
        if schema.get("type") in ("list", "dict"):
            schema["fail_fast"] = True
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            _fail_fast(part)


class FailFast(BaseModel):
    """Each of its lists and mappings is checked only as far as its first bad item."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler, /) -> CoreSchema:
        _fail_fast(schema := handler(source))
        return schema


class Section(FailFast):
    model_config = ConfigDict(extra="forbid", strict=True, alias_generator=to_camel, allow_inf_nan=False)


def whole_nanoseconds(duration: Any) -> Any:
    if not isinstance(duration, str):
        return duration
    match = _DURATION.fullmatch(duration)
    if not match:
        raise ValueError('write whole nanoseconds, or a duration such as "0.008 ms"')
    with localcontext(prec=80):
        nanoseconds = Decimal(match[1]) * NANOSECONDS_IN[unit_named(match[2])]
    if nanoseconds != int(nanoseconds):
        raise ValueError(f"{duration} is not a whole number of nanoseconds; round it to one")
    return int(nanoseconds)


def _instant(text: str) -> str:
    if not _INSTANT.fullmatch(text) or not 1970 <= datetime.fromisoformat(text).year <= 9000:
        raise ValueError("write an instant with its zone, such as 2026-08-14T05:38:44Z")
    return text


PATTERNS = {
    (DIGEST := r"^sha256:[0-9a-f]{64}$"): "a digest: sha256: and 64 lower-case hex digits",
    (COMMIT := r"^[0-9a-f]{40}$"): "a commit: 40 lower-case hex digits",
    (TOKEN := r"^[a-z][a-z0-9_]*$"): "a lower-case letter, then lower-case letters, digits or _",
    (NAME := r"^[a-z0-9][a-z0-9._-]*$"): "lower-case letters and digits, with . _ or - between them",
    (SLUG := r"^[a-z0-9][a-z0-9-]*$"): "lower-case letters and digits, with - between them",
    (FORMULA := r"^[a-z0-9_+\-*%/() ]+$"): "arithmetic over lower-case axis names",
}

Digest = Annotated[str, Field(pattern=DIGEST)]
Commit = Annotated[str, Field(pattern=COMMIT)]
Token = Annotated[str, Field(pattern=TOKEN, max_length=200)]
Name = Annotated[str, Field(pattern=NAME, max_length=200)]
Slug = Annotated[str, Field(pattern=SLUG, max_length=100)]
Formula = Annotated[str, Field(pattern=FORMULA, max_length=200)]
Text100 = Annotated[str, Field(max_length=100)]
Text200 = Annotated[str, Field(max_length=200)]
Text500 = Annotated[str, Field(max_length=500)]
Text1000 = Annotated[str, Field(max_length=1000)]
Text2000 = Annotated[str, Field(max_length=2000)]
Integer = Annotated[int, Field(ge=-LARGEST_EXACT_INTEGER, le=LARGEST_EXACT_INTEGER)]
Natural = Annotated[int, Field(ge=0, le=LARGEST_EXACT_INTEGER)]
Positive = Annotated[int, Field(gt=0, le=LARGEST_EXACT_INTEGER)]
# GraphQL's Int has 32 bits.
SampleCount = Annotated[int, Field(gt=0, lt=2**31)]
Tolerance = Annotated[float, Field(ge=0)]
Ratio = Annotated[float, Field(ge=0, le=1)]
Watts = Annotated[float, Field(gt=0)]
Duration = Annotated[Natural, BeforeValidator(whole_nanoseconds)]
Instant = Annotated[str, AfterValidator(_instant)]


class ArtifactLink(Section):
    uri: Text2000
    digest: Digest


class Author(Section):
    name: Text200 = ABSENT
    github: Text100 = ABSENT


class SourceRef(Section):
    url: Text2000


class Metadata(Section):
    name: Name
    title: Text200 = ABSENT
    description: Text2000 = ABSENT
    labels: dict[Token, Text200] = ABSENT
    authors: list[Author] = ABSENT
    source_refs: list[SourceRef] = ABSENT
