"""`kernelrank account`."""

from typing import Annotated

from typer import Option, Typer

from ..catalog.accounts import INVITATION_LIFE, invitation_link
from ..catalog.community import checked_reason
from ..catalog.errors import Conflict, Invalid
from ..catalog.roles import Role
from ..db.trust import accounts
from ..schema.context import Catalog
from .catalog import with_catalog
from .terminal import remark, show, show_table
from .tokens import Name, roles

commands = Typer(help="Invite, list, disable and enable accounts, and set their roles.", no_args_is_help=True)

_STATES = {"disabled_at": "disabled", "invited_until": "invited", "needs_invitation": "needs invitation"}
Reason = Annotated[str, Option(help="Why. It goes in the audit log.")]


@commands.command()
def invite(
    name: Name,
    role: Annotated[
        list[Role] | None,
        Option(case_sensitive=False, help="A role of the new account. Given none, it is a contributor."),
    ] = None,
    again: Annotated[
        bool, Option("--again", help="Make a new link for an account, and end its password and sessions.")
    ] = False,
) -> None:
    """Make an account, and print a link to choose its password. The link starts with KERNELRANK_PUBLIC_URL."""
    if again and role:
        raise Invalid("--again keeps the account's roles. Change them with `kernelrank account roles`.")

    async def make_link(catalog: Catalog) -> str:
        pool = catalog.database.primary
        if again:
            _, code = await accounts.reinvite(pool, name)
        else:
            try:
                _, code = await accounts.invite(pool, name, role or [Role.CONTRIBUTOR])
            except Conflict as taken:
                raise Conflict(f"{taken} To invite it again, add --again.") from None
        return invitation_link(catalog.public_url, code)

    show(with_catalog(make_link))
    remark(f"The link works once, within {INVITATION_LIFE.days} days.")


@commands.command("list")
def list_accounts() -> None:
    """List the accounts, with their roles and the providers that they sign in through."""
    rows = [
        [
            account["name"],
            ",".join(account["roles"]).upper() or "none",
            account["issuer"] or "none",
            next((state for column, state in _STATES.items() if account[column]), "active"),
        ]
        for account in with_catalog(lambda catalog: accounts.list_accounts(catalog.database.primary))
    ]
    show_table(["ACCOUNT", "ROLES", "PROVIDER", "STATE"], rows)


commands.command()(roles)


@commands.command()
def disable(name: Name, reason: Reason) -> None:
    """End an account's sessions, tokens and invitations, and hide its attestations."""
    why = checked_reason(reason)
    with_catalog(lambda catalog: accounts.disable(catalog.database.primary, name, why))
    remark(f"{name} is disabled.")


@commands.command()
def enable(name: Name, reason: Reason) -> None:
    """Let a disabled account sign in again, and show its attestations. Its old tokens stay revoked."""
    why = checked_reason(reason)
    with_catalog(lambda catalog: accounts.enable(catalog.database.primary, name, why))
    remark(f"{name} is enabled.")
