"""Mistakes that a mutation answers with, in place of failing."""

from enum import Enum
from typing import Annotated

import strawberry

from ...catalog import errors
from ...catalog.community import InvalidFields
from ...ingest.summary import ImportRefused
from .describing import argument, attribute, object_type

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


class UserErrors:
    """A block that ends quietly at a user's mistake, and leaves it in `found`. An outage is not one."""

    def __init__(self, *argument_path: str) -> None:
        self.found: list[UserError] = []
        self._path = argument_path

    def __enter__(self) -> "UserErrors":
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> bool:
        code = next((code for code in UserErrorCode if isinstance(raised, code.value)), None)
        if code is None or not isinstance(raised, errors.KernelrankError):
            return False
        if isinstance(raised, ImportRefused):
            self.found = [UserError(code=code, field=["documents"], message=line) for line in raised.lines]
        else:
            self.found = [
                UserError(
                    code=code, field=[*self._path, error.field] if error.field else None, message=str(error)
                )
                for error in (raised.errors if isinstance(raised, InvalidFields) else [raised])
            ]
        return True
