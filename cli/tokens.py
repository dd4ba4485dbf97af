"""`kernelrank token`."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from typer import Argument, Option, Typer

from ..catalog.errors import Invalid
from ..catalog.instants import format_instant, parse_instant
from ..catalog.roles import Role
from ..db.trust import accounts, tokens
from ..schema.context import Catalog
from .catalog import with_catalog
from .terminal import remark, show, show_table

commands = Typer(help="Make, list and revoke bearer tokens.", no_args_is_help=True)

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
Name = Annotated[str, Argument(metavar="NAME", help="The account's name.")]


@commands.command()
def create(
    name: Name,
    role: Annotated[
        list[Role] | None,
        Option(
            case_sensitive=False,
            help="A role of the token, which its account gains. Given none, it has the account's.",
        ),
    ] = None,
    expires: Annotated[str | None, Option(help="A span such as 30d, 12h or 90s, or an instant.")] = None,
    project: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Limit the token to a project, and let its account publish there."),
    ] = None,
    read_only: Annotated[bool, Option("--read-only", help="Give the token no role.")] = False,
) -> None:
    """Print a new token, making its account if need be. Only its hash is stored."""
    if read_only and (role or project):
        raise Invalid(
            "A --read-only token has no role and publishes nothing, so leave out --role and --project."
        )
    expires_at = None if expires is None else _expiry(expires)

    async def make(catalog: Catalog) -> tuple[str, set[Role]]:
        pool = catalog.database.primary
        token = await tokens.create_token(
            pool, name, role or (), expires_at, project or (), read_only=read_only
        )
        return token, await tokens.roles_of(pool, token)

    token, held = with_catalog(make)
    show(token)
    if held and not role:
        remark(f"The token has the roles of {name}: {', '.join(each.name for each in Role if each in held)}.")


@commands.command("list")
def list_tokens() -> None:
    """List the tokens, with their accounts and roles, and the projects of limited ones."""
    stored = with_catalog(lambda catalog: tokens.list_tokens(catalog.database.primary))
    any_limited = any(token["projects"] for token in stored)
    rows = [
        [
            str(token["id"]),
            token["name"],
            ",".join(token["roles"]).upper() or "none",
            format_instant(token["created_at"]),
            format_instant(token["expires_at"]) if token["expires_at"] else "never",
            token["state"],
            *[",".join(token["projects"]) or "any"] * any_limited,
        ]
        for token in stored
    ]
    show_table(["ID", "ACCOUNT", "ROLES", "CREATED", "EXPIRES", "STATE", *["PROJECTS"] * any_limited], rows)


@commands.command()
def revoke(
    which: Annotated[
        str, Argument(metavar="ID|NAME|TOKEN", help="An account's name revokes all its tokens.")
    ],
) -> None:
    """Revoke a token, with those that were made through it. It stops working at once, in every process."""
    ids = with_catalog(lambda catalog: tokens.revoke_tokens(catalog.database.primary, which))
    remark(f"Revoked {len(ids)} token{'s' * (len(ids) != 1)}: {', '.join(map(str, ids))}.")


@commands.command()
def roles(
    name: Name,
    role: Annotated[
        list[Role] | None, Option(case_sensitive=False, help="A role that it is to have.")
    ] = None,
) -> None:
    """Give an account exactly these roles, and take away its others."""
    with_catalog(lambda catalog: accounts.set_roles(catalog.database.primary, name, role or ()))
    remark(f"{name} now has {', '.join(given.name for given in role or ()) or 'no role'}.")


def _expiry(text: str) -> datetime:
    now = datetime.now(UTC)
    if span := re.fullmatch(r"([0-9]{1,6})([smhd])", text):
        instant = now + timedelta(seconds=int(span[1]) * _SECONDS_IN[span[2]])
    else:
        try:
            instant = parse_instant(text)
        except Invalid:
            raise Invalid(
                f"--expires {text!r} should be a span such as 30d, or an instant such as 2030-01-31."
            ) from None
    if instant <= now:
        raise Invalid(f"--expires {text} is not in the future.")
    return instant
