"""Mistakes that a mutation answers with, in place of failing."""

from collections.abc import Callable
from enum import Enum
from functools import wraps
from typing import Annotated, cast

import strawberry

from ...catalog import errors
from ...catalog.community import InvalidFields
from ...ingest.flags import for_the_api
from ...ingest.summary import ImportRefused
from .describing import F, argument, attribute, object_type

WRITE_COST = 1000

Reason = Annotated[str, argument("Why, in 1 to 2,000 characters. It goes in the audit log.")]


@strawberry.enum(description="Why a mutation changed nothing.")
class UserErrorCode(Enum):
    INVALID = errors.Invalid
    NOT_FOUND = errors.NotFound
    UNAUTHENTICATED = errors.Unauthenticated
    FORBIDDEN = errors.Forbidden
    CONFLICT = errors.Conflict
    LIMIT_REACHED = errors.LimitReached


@object_type
class UserError:
    """A mistake in what was sent. Where a mutation has any, it changed nothing."""

    code: UserErrorCode = attribute("What kind of mistake.")
    field: list[str] | None = attribute('The path to the argument at fault, such as `["input", "body"]`.')
    message: str = attribute("The cause, for people.")


def with_user_errors(payload: Callable[..., object], *argument_path: str) -> Callable[[F], F]:
    """The resolver answers a user's mistake with a `payload` that lists it. An outage is not a mistake."""

    def decorate(resolver: F) -> F:
        @wraps(resolver)
        async def resolve(*args: object, **kwargs: object) -> object:
            try:
                return await resolver(*args, **kwargs)
            except tuple(code.value for code in UserErrorCode) as raised:
                return payload(user_errors=_listed(raised, argument_path))

        return cast(F, resolve)

    return decorate


def _listed(raised: errors.KernelrankError, path: tuple[str, ...]) -> list[UserError]:
    code = next(code for code in UserErrorCode if isinstance(raised, code.value))
    if isinstance(raised, ImportRefused):
        return [UserError(code=code, field=["documents"], message=for_the_api(line)) for line in raised.lines]
    return [
        UserError(
            code=code, field=[*path, error.field] if error.field else None, message=for_the_api(str(error))
        )
        for error in (raised.errors if isinstance(raised, InvalidFields) else [raised])
    ]
