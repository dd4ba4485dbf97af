"""The names of accounts, what a token may be given, and how long each way of signing in lasts."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from enum import Enum
from itertools import count
from unicodedata import normalize

from .errors import Forbidden, Invalid
from .roles import Account, Role

SESSION_LIFE = timedelta(days=30)
INVITATION_LIFE = timedelta(days=7)
SIGN_IN_ATTEMPT_LIFE = timedelta(minutes=10)
SESSIONS_PER_ACCOUNT = 50
TOKENS_PER_ACCOUNT_A_DAY = 20
LONGEST_TOKEN_DAYS = 3650
LONGEST_NAME = 100
MOST_PROJECTS = 100
SHORTEST_PASSWORD, LONGEST_PASSWORD = 12, 200
DEVICE_LIFE = timedelta(days=365)


class TokenState(Enum):
    ACTIVE = "active"
    EXPIRED = "expired"
    REVOKED = "revoked"


def check_name(name: str) -> None:
    # Names in parentheses are kept for the operator and for confirmations that an export carries over.
    if not (1 <= len(name) <= LONGEST_NAME and name.isprintable() and name == name.strip()) or name[0] == "(":
        raise Invalid(
            f"An account's name is 1 to {LONGEST_NAME} printable characters, and doesn't start with a space or (.",
            field="name",
        )


def check_new_name(name: str) -> None:
    if "(" in normalize("NFKC", name):
        raise Invalid("Only the names of a provider's accounts have parentheses.", field="name")


def check_password(password: str) -> None:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise Invalid(
            f"A password has {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters.", field="password"
        )


def names_for(given: str, provider: str) -> Iterator[str]:
    """Names to try in turn for a provider's user, such as `octocat (GitHub)` and `octocat 2 (GitHub)`.

    People choose their names at a provider. With the provider's name after it, none can pass for an account
    that the operator makes, or be given that account's roles by mistake. An address loses its domain.
    """
    printable = "".join(each for each in given.partition("@")[0] if each.isprintable() and each not in "()")
    stem = " ".join(printable.split())[:50].strip() or "user"
    yield f"{stem} ({provider})"
    yield from (f"{stem} {number} ({provider})" for number in count(2))


def checked_projects(projects: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys(projects))
    if not all(name.strip() and len(name) <= 200 and name.isprintable() for name in names):
        raise Invalid("A project's name is 1 to 200 printable characters.", field="projects")
    return names


def roles_granted(maker: Account, asked: Iterable[Role] | None) -> frozenset[Role]:
    """The roles of a token that `maker` makes: those asked for, or else all of its own."""
    roles = maker.roles if asked is None else frozenset(asked)
    if lacking := [role.name for role in Role if role in roles - maker.roles]:
        raise Forbidden(f"A token can't have a role that you lack: {', '.join(lacking)}.", field="roles")
    return roles


def projects_granted(maker: Account, asked: Iterable[str]) -> list[str]:
    """The projects of a token that `maker` makes: those asked for, or else those that it is limited to."""
    projects = checked_projects(asked) or list(maker.projects)
    if len(projects) > MOST_PROJECTS:
        raise Invalid(f"A token is limited to at most {MOST_PROJECTS} projects.", field="projects")
    if maker.projects and not set(projects) <= set(maker.projects):
        own = ", ".join(map(repr, maker.projects))
        raise Forbidden(f"Your token is limited to {own}, so it can give no other project.", field="projects")
    return projects


def invitation_link(public_url: str, code: str) -> str:
    """The code is in the query, because paths are logged."""
    return f"{public_url.rstrip('/')}/invitation?code={code}"
