"""Strawberry's decorators, with each docstring as the description that GraphiQL shows."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar, cast, dataclass_transform

import strawberry

T = TypeVar("T", bound=type)
F = TypeVar("F", bound=Callable[..., Any])


def description_of(documented: object) -> str:
    return re.sub(r"(?<!\n)\n(?!\n)", " ", inspect.cleandoc(documented.__doc__ or ""))


def attribute(description: str, **options: Any) -> Any:
    return strawberry.field(description=description, **options)


def long_list(description: str, **options: Any) -> Any:
    """An attribute that is not paged, and can hold as many items as the largest page."""
    return attribute(description, metadata={"long": True}, **options)


def argument(description: str) -> Any:
    return strawberry.argument(description=description)


def field(resolver: F) -> F:
    return cast(F, strawberry.field(resolver, description=description_of(resolver)))


def subscription_field(resolver: F) -> F:
    return cast(F, strawberry.subscription(resolver, description=description_of(resolver)))


def costly_field(cost: int) -> Callable[[F], F]:
    """A field that makes the database work hard enough to count for more than one."""

    def decorate(resolver: F) -> F:
        return cast(
            F, strawberry.field(resolver, description=description_of(resolver), metadata={"cost": cost})
        )

    return decorate


@dataclass_transform(kw_only_default=True, field_specifiers=(attribute, long_list))
def object_type(cls: T) -> T:
    return strawberry.type(cls, description=description_of(cls))


@dataclass_transform(kw_only_default=True, field_specifiers=(attribute,))
def input_type(cls: T) -> T:
    return strawberry.input(cls, description=description_of(cls))
