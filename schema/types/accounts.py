"""Accounts."""

from collections.abc import Iterable

from ...catalog.roles import Role
from ..describing import attribute, object_type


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
