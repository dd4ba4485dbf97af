"""Turning the plan for a list's items into one Python expression, which is three times quicker than a loop.

It knows only the easy case, where every value is at hand and valid. On anything else it raises, and the
executor reads that item in the usual way. Resolvers below the root change nothing, so reading twice is harmless.

No text of the query enters the source: keys and readers are passed to it as variables.
"""

from functools import partial
from types import CoroutineType, NoneType
from typing import Any, NoReturn

from graphql import GRAPHQL_MAX_INT

from .plan import Build, Field, Shape

# Writing the expression holds up other requests, and a fragment is written anew wherever it is spread.
MOST_FIELDS = 100
_SMALL = f"-{GRAPHQL_MAX_INT} <= value <= {GRAPHQL_MAX_INT}"


class _NotEasy(Exception):
    pass


def builder_for(shape: Shape) -> Build:
    if shape.build is None:
        shape.build = _unrolled(shape) if _is_modest(shape) else _give_up
    return shape.build


def _is_modest(shape: Shape) -> bool:
    plans, fields = [shape.plan], 0
    while plans and (fields := fields + len(plans[-1])) <= MOST_FIELDS:
        # A JSON value can be of any size, so each must be counted before the next is written.
        if any(field.shape.is_json for *_, field in plans[-1]):
            return False
        plans += [field.shape.plan for *_, field in plans.pop() if field.shape.plan]
    return 0 < fields <= MOST_FIELDS


def _unrolled(shape: Shape) -> Build:
    scope: dict[str, Any] = {"Coroutine": CoroutineType}
    entries = []
    for n, (key, read, verbatim, number, field) in enumerate(shape.plan):
        scope |= {f"key{n}": key, f"field{n}": field, f"otherwise{n}": partial(_complete, field.shape)}
        scope |= {f"read{n}": read, f"verbatim{n}": verbatim, f"number{n}": number}
        kind = f"type(value := {_reading(n, field, varies=read is None)})"
        if number:
            easy = f"value if {kind} is number{n} and {_SMALL}"
        elif verbatim - {NoneType}:
            easy = f"value if {kind} in verbatim{n}"
        else:
            scope[f"inner{n}"] = field.shape.serialize or builder_for(field.shape)
            arguments = "value" if field.shape.serialize else "value, readers"
            easy = f"inner{n}({arguments}) if {kind} is not Coroutine and value is not None"
        entries.append(f"key{n}: {easy} else otherwise{n}(value)")
    build: Build = eval(f"lambda source, readers: {{{', '.join(entries)}}}", scope)
    return build


def _reading(n: int, field: Field, *, varies: bool) -> str:
    if field.attribute:
        return f"source.{field.attribute}"
    return f"readers[field{n}](source)" if varies else f"read{n}(source)"


def _complete(shape: Shape, value: object) -> object:
    if type(value) is CoroutineType:
        value.close()
    elif value is None and shape.nullable:
        return None
    elif value is not None and shape.serialize:
        return shape.serialize(value)
    raise _NotEasy


def _give_up(source: object, readers: object) -> NoReturn:
    """For an inner list, which could be long, an interface, or too many fields."""
    raise _NotEasy
