"""Accounts."""

from collections.abc import Iterable

from ...catalog.roles import Role
from ..common.describing import attribute, field, object_type
from ..context import Info


@object_type
class Account:
    """Someone who holds a token. The operator makes accounts with `kernelrank token create`."""

    name: str = attribute("Its name, unique in this catalog.")
    roles: list[Role] = attribute("What it may do.")

    @staticmethod
    def of(name: str, roles: Iterable[Role]) -> "Account":
        held = set(roles)
        return Account(name=name, roles=[role for role in Role if role in held])

    @staticmethod
    def held_in(columns: tuple[int, str, list[str]]) -> "Account":
        return Account.of(columns[1], map(Role, columns[2]))


@object_type
class AccountQueries:
    @field
    def viewer(self, info: Info) -> Account | None:
        """The account of the token that you sent. Reading needs none."""
        viewer = info.context.viewer
        return Account.of(viewer.name, viewer.roles) if viewer else None
