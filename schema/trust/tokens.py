"""The caller's own tokens."""

from datetime import datetime, timedelta
from typing import Annotated

import strawberry
from asyncpg import Record

from ...catalog.accounts import LONGEST_NAME, LONGEST_TOKEN_DAYS, projects_granted, roles_granted
from ...catalog.community import Form
from ...catalog.roles import Action, Role, require
from ...db.trust import tokens
from ..common.connections import After, Before, Connection, First, Last, connect
from ..common.describing import argument, attribute, field, field_with, input_type, object_type
from ..common.user_errors import WRITE_COST, UserError, with_user_errors
from ..context import Context, Info
from .accounts import in_order


@object_type
class Token:
    """A bearer token, without its secret."""

    id: strawberry.ID = attribute("What `tokenRevoke` and `kernelrank token revoke` take.")
    label: str | None = attribute("What it is for. Null for one that the operator made.")
    roles: list[Role] = attribute("Those that it was given and that its account still has.")
    projects: list[str] = attribute(
        "The projects whose runs it may publish. With none, it has no such limit."
    )
    created_at: datetime = attribute("When it was made.")
    expires_at: datetime | None = attribute("When it stops working, if ever.")
    dependents: list[str] = attribute(
        "The labels of the tokens that were made through it, and are revoked with it."
    )

    @staticmethod
    def held_in(row: Record) -> "Token":
        same = {name: row[name] for name in ("label", "projects", "created_at", "expires_at", "dependents")}
        return Token(id=strawberry.ID(str(row["id"])), roles=in_order(map(Role, row["roles"])), **same)


async def _tokens_in(context: Context, rows: list[Record]) -> list[Token]:
    return [Token.held_in(row) for row in rows]


@input_type
class TokenCreateInput:
    """A token for your own account. One that is made through another token ends when that one does."""

    label: str = attribute(f"What it is for, in up to {LONGEST_NAME} characters.")
    roles: list[Role] | None = attribute(
        "Some of your own roles, or all of them unless given. With none, it can only read.", default=None
    )
    projects: list[str] | None = attribute(
        "The only projects whose runs it may publish. Unless given, it has your own limit.", default=None
    )
    days: int | None = attribute("After how many days it expires. Unless given, it does not.", default=None)
    idempotency_key: str | None = attribute(
        "Send the same request with the same key and the same token or session, and you get the same token again.",
        default=None,
    )


@object_type
class TokenPayload:
    """The token, or why nothing changed."""

    token: Token | None = attribute("Null where there are errors.", default=None)
    secret: str | None = attribute("What to send after `Bearer`. Only `tokenCreate` shows it.", default=None)
    user_errors: list[UserError] = attribute("Empty on success.", default_factory=list)


@object_type
class TokenQueries:
    @field
    def tokens(
        self, info: Info, first: First = None, after: After = None, last: Last = None, before: Before = None
    ) -> Connection[Token]:
        """Your active tokens, newest first. A token with limits sees only itself and those made through it."""
        listing = tokens.active_tokens_of(require(info.context.viewer, Action.MANAGE_TOKENS))
        return connect(info.context, listing, _tokens_in, (first, after, last, before))


@object_type
class TokenMutations:
    @field_with(cost=WRITE_COST)
    @with_user_errors(TokenPayload, "input")
    async def token_create(
        self, info: Info, input: Annotated[TokenCreateInput, argument("What it is for, and its limits.")]
    ) -> TokenPayload:
        """Make a token for your own account, up to 20 in 24 hours. It never has more rights than you have."""
        maker = require(info.context.viewer, Action.MANAGE_TOKENS)
        roles, projects = roles_granted(maker, input.roles), projects_granted(maker, input.projects or ())
        with Form() as form:
            label = form.text("label", input.label, LONGEST_NAME)
            if input.days is not None and not 1 <= input.days <= LONGEST_TOKEN_DAYS:
                form.refuse("days", f"`days` takes a number from 1 to {LONGEST_TOKEN_DAYS:,}.")
            key = form.optional_text("idempotencyKey", input.idempotency_key)
        life = timedelta(days=input.days) if input.days else None
        row, secret = await tokens.create_own(
            await info.context.primary(), maker, label, roles, projects, life, key
        )
        return TokenPayload(token=Token.held_in(row), secret=secret)

    @field_with(cost=WRITE_COST)
    @with_user_errors(TokenPayload)
    async def token_revoke(
        self, info: Info, id: Annotated[strawberry.ID, argument("The token's id.")]
    ) -> TokenPayload:
        """Revoke one of your `tokens` at once, with the tokens and sessions that were made through it."""
        owner = require(info.context.viewer, Action.MANAGE_TOKENS)
        return TokenPayload(
            token=Token.held_in(await tokens.revoke_own(await info.context.primary(), owner, id))
        )
