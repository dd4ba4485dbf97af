"""Checking a value against a model, with work that does not grow with the number of its errors."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from .faults import MOST_FAULTS, ManifestError, dotted, explain

Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], value: Any, *, allow_unknown: bool) -> tuple[Model, list[str]]:
    """For a `FailFast` model: the checked value, and the paths of its first unknown fields."""
    try:
        return model.model_validate(value), []
    except ValidationError as failure:
        # Only unknown fields can be this many, and those are found below without describing them all.
        listable = not allow_unknown and failure.error_count() <= 10 * MOST_FAULTS
        errors = failure.errors() if listable else []
    if not errors:
        try:
            unknown = list(islice(_unknown(model.model_validate(value, extra="allow")), MOST_FAULTS))
        except ValidationError as failure:
            errors = failure.errors()
        else:
            if allow_unknown:
                return model.model_validate(value, extra="ignore"), [dotted(path) for path in unknown]
            errors = [ErrorDetails(type="extra_forbidden", loc=path, msg="", input=None) for path in unknown]
    raise ManifestError([explain(error, model) for error in errors[:MOST_FAULTS]])


def _unknown(value: Any, path: tuple[int | str, ...] = ()) -> Iterator[tuple[int | str, ...]]:
    if isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            yield from _unknown(getattr(value, name), (*path, field.alias or name))
        yield from ((*path, name) for name in value.model_extra or ())
    elif isinstance(value, list | dict):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, BaseModel):
                yield from _unknown(item, (*path, step))
