"""Accounts: what anyone sees of one, and what maintainers see and change."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from asyncpg import Record

from ...catalog.accounts import INVITATION_LIFE, invitation_link
from ...catalog.community import checked_reason
from ...catalog.roles import Action, Role, require
from ...db.trust import accounts
from ..common.connections import After, Before, Connection, First, Last, connect
from ..common.describing import argument, attribute, field, field_with, object_type
from ..common.user_errors import WRITE_COST, Reason, UserError, with_user_errors
from ..context import Context, Info

Name = Annotated[str, argument("The account's name.")]
Roles = Annotated[list[Role], argument("All the roles that it is to have.")]
IdempotencyKey = Annotated[
    str | None,
    argument("Send the same key with the same token or session, and you get the same unused link again."),
]


def in_order(roles: Iterable[Role]) -> list[Role]:
    held = set(roles)
    return [role for role in Role if role in held]


@object_type
class Account:
    """A person or a program that signs in or holds a token."""

    name: str = attribute("Its name, unique in this catalog.")
    roles: list[Role] = attribute("What it may do.")

    @staticmethod
    def held_in(columns: tuple[int, str, list[str]]) -> "Account":
        return Account(name=columns[1], roles=in_order(map(Role, columns[2])))


@object_type
class ManagedAccount:
    """An account as its holder and maintainers see it."""

    name: str = attribute("Its name, unique in this catalog.")
    roles: list[Role] = attribute("What it may do.")
    issuer: str | None = attribute("The address of the provider that it signs in through, if any.")
    subject: str | None = attribute("That provider's lasting id for the person.")
    invited_until: datetime | None = attribute("When its unused invitation expires.")
    disabled_at: datetime | None = attribute("Set while it is disabled.")
    has_password: bool = attribute("Whether it has chosen a password.")
    needs_invitation: bool = attribute("Whether it has no way in, as after an invitation expired unused.")

    @staticmethod
    def held_in(row: Record) -> "ManagedAccount":
        names = (
            "name",
            "issuer",
            "subject",
            "invited_until",
            "disabled_at",
            "has_password",
            "needs_invitation",
        )
        same = {name: row[name] for name in names}
        return ManagedAccount(roles=in_order(map(Role, row["roles"])), **same)


async def _managed_accounts_in(context: Context, rows: list[Record]) -> list[ManagedAccount]:
    return [ManagedAccount.held_in(row) for row in rows]


@object_type
class AccountPayload:
    """The account as it now stands, or why nothing changed."""

    account: ManagedAccount | None = attribute("Null where there are errors.", default=None)
    user_errors: list[UserError] = attribute("Empty on success.", default_factory=list)


@object_type
class InvitationPayload:
    """An account with the link that signs in to it, or why nothing changed."""

    account: ManagedAccount | None = attribute("Null where there are errors.", default=None)
    link: str | None = attribute(
        f"It works once, within {INVITATION_LIFE.days} days. It is not stored.", default=None
    )
    user_errors: list[UserError] = attribute("Empty on success.", default_factory=list)

    @staticmethod
    def of(context: Context, row: Record, code: str) -> "InvitationPayload":
        link = invitation_link(context.catalog.public_url, code)
        return InvitationPayload(account=ManagedAccount.held_in(row), link=link)


@object_type
class AccountQueries:
    @field
    def viewer(self, info: Info) -> Account | None:
        """The account of your token or session, with the roles that you hold through it."""
        viewer = info.context.viewer
        return Account(name=viewer.name, roles=in_order(viewer.roles)) if viewer else None

    @field
    async def own_account(self, info: Info) -> ManagedAccount | None:
        """The account of your token or session, with how it signs in and all the roles that it has."""
        viewer = info.context.viewer
        row = await info.context.reading(accounts.fetch).load(viewer.id) if viewer else None
        return ManagedAccount.held_in(row) if row else None

    @field
    def accounts(
        self,
        info: Info,
        name_contains: Annotated[
            str | None, argument("Only those whose name holds this, in any case.")
        ] = None,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[ManagedAccount]:
        """The accounts, newest first. For a MAINTAINER."""
        require(info.context.viewer, Action.MANAGE_ACCOUNTS)
        listing = accounts.listing(name_contains)
        return connect(info.context, listing, _managed_accounts_in, (first, after, last, before))


@object_type
class AccountMutations:
    @field_with(cost=WRITE_COST)
    @with_user_errors(InvitationPayload)
    async def account_invite(
        self, info: Info, name: Name, roles: Roles, idempotency_key: IdempotencyKey = None
    ) -> InvitationPayload:
        """Make an account and a link that signs in to it, as a MAINTAINER. You pass the link on yourself."""
        maintainer = require(info.context.viewer, Action.MANAGE_ACCOUNTS)
        invited = await accounts.invite(
            await info.context.primary(), name.strip(), roles, maintainer, idempotency_key or None
        )
        return InvitationPayload.of(info.context, *invited)

    @field_with(cost=WRITE_COST)
    @with_user_errors(InvitationPayload)
    async def account_reinvite(
        self, info: Info, name: Name, idempotency_key: IdempotencyKey = None
    ) -> InvitationPayload:
        """Make a new link for an account that has no provider, as a MAINTAINER. Its password, sessions and link end."""
        maintainer = require(info.context.viewer, Action.MANAGE_ACCOUNTS)
        invited = await accounts.reinvite(
            await info.context.primary(), name, maintainer, idempotency_key or None
        )
        return InvitationPayload.of(info.context, *invited)

    @field_with(cost=WRITE_COST)
    @with_user_errors(AccountPayload)
    async def account_set_roles(self, info: Info, name: Name, roles: Roles) -> AccountPayload:
        """Give an account exactly these roles, as a MAINTAINER. Its tokens and sessions lose the others at once."""
        maintainer = require(info.context.viewer, Action.MANAGE_ACCOUNTS)
        row = await accounts.set_roles(await info.context.primary(), name, roles, maintainer)
        return AccountPayload(account=ManagedAccount.held_in(row))

    @field_with(cost=WRITE_COST)
    @with_user_errors(AccountPayload)
    async def account_disable(self, info: Info, name: Name, reason: Reason) -> AccountPayload:
        """End an account's sessions, tokens and invitations, and hide its attestations, as a MAINTAINER."""
        maintainer = require(info.context.viewer, Action.MANAGE_ACCOUNTS)
        row = await accounts.disable(await info.context.primary(), name, checked_reason(reason), maintainer)
        return AccountPayload(account=ManagedAccount.held_in(row))

    @field_with(cost=WRITE_COST)
    @with_user_errors(AccountPayload)
    async def account_enable(self, info: Info, name: Name, reason: Reason) -> AccountPayload:
        """Let a disabled account sign in again, and show its attestations, as a MAINTAINER."""
        maintainer = require(info.context.viewer, Action.MANAGE_ACCOUNTS)
        row = await accounts.enable(await info.context.primary(), name, checked_reason(reason), maintainer)
        return AccountPayload(account=ManagedAccount.held_in(row))
