"""Accounts and their tokens. These writes don't wait their turn, so an import never delays a revocation."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import datetime

from asyncpg import Record

from ...catalog.errors import Invalid, NotFound, Unauthenticated
from ...catalog.roles import Account, Role
from ..connections.pool import Pool, explained_outages
from ..writes import OPERATOR, transaction
from . import audit

TOKEN_PREFIX = "kr_"


def _hash(token: str) -> bytes:
    """A token is 256 random bits, so a fast hash without salt is enough."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


async def authenticate(pool: Pool, token: str) -> Account:
    with explained_outages():
        row = await pool.fetchrow(
            """
            SELECT a.id, a.name, a.roles, t.projects,
                   t.revoked_at IS NOT NULL AS revoked, t.expires_at <= now() AS expired
            FROM tokens t JOIN accounts a ON a.id = t.account_id
            WHERE t.hash = $1
            """,
            _hash(token),
        )
    if row is None or row["revoked"] or row["expired"]:
        state = "is unknown" if row is None else "was revoked" if row["revoked"] else "has expired"
        raise Unauthenticated(f"The token {state}. Send a valid one, or none to read without an account.")
    return Account(row["id"], row["name"], frozenset(map(Role, row["roles"])), tuple(row["projects"]))


async def create_token(
    pool: Pool,
    name: str,
    roles: Iterable[Role],
    expires_at: datetime | None = None,
    projects: Iterable[str] = (),
) -> str:
    """The account is made if need be, and gains `roles`. A new one given none is a contributor."""
    # Names in parentheses are kept for the operator and for confirmations that an export carries over.
    if not (1 <= len(name) <= 100 and name.isprintable() and name == name.strip()) or name.startswith("("):
        raise Invalid(
            "An account's name is 1 to 100 printable characters, and doesn't start with a space or (."
        )
    limit = list(dict.fromkeys(projects))
    if not all(project.strip() and len(project) <= 200 and project.isprintable() for project in limit):
        raise Invalid("A project's name is 1 to 200 printable characters.")
    token = TOKEN_PREFIX + secrets.token_urlsafe(32)
    async with transaction(pool) as connection:
        account = await connection.fetchrow(
            """
            INSERT INTO accounts AS a (name, roles) VALUES ($1, coalesce(nullif($2::text[], '{}'), $3))
            ON CONFLICT (name) DO UPDATE SET roles = CASE
                WHEN a.roles = '{}' THEN excluded.roles
                ELSE ARRAY(SELECT DISTINCT unnest(a.roles || $2) ORDER BY 1)
            END
            RETURNING id, roles
            """,
            name,
            sorted({role.value for role in roles}),
            [Role.CONTRIBUTOR.value],
        )
        assert account is not None
        await connection.execute(
            "INSERT INTO tokens (account_id, hash, expires_at, projects) VALUES ($1, $2, $3, $4)",
            account["id"],
            _hash(token),
            expires_at,
            limit,
        )
        limited = f"; projects: {', '.join(limit)}" if limit else ""
        await audit.record(
            connection, OPERATOR, "token.create", name, f"roles: {', '.join(account['roles'])}{limited}"
        )
    return token


async def set_roles(pool: Pool, name: str, roles: Iterable[Role]) -> None:
    values = sorted({role.value for role in roles})
    async with transaction(pool) as connection:
        if not await connection.fetchval(
            "UPDATE accounts SET roles = $2 WHERE name = $1 RETURNING id", name, values
        ):
            raise NotFound(f"No account is named {name!r}.")
        await audit.record(connection, OPERATOR, "account.roles", name, f"roles: {', '.join(values)}")


async def list_tokens(pool: Pool) -> list[Record]:
    with explained_outages():
        return await pool.fetch(
            """
            SELECT t.id, a.name, a.roles, t.projects, t.created_at, t.expires_at,
                   CASE WHEN t.revoked_at IS NOT NULL THEN 'revoked'
                        WHEN t.expires_at <= now() THEN 'expired' ELSE 'active' END AS state
            FROM tokens t JOIN accounts a ON a.id = t.account_id
            ORDER BY t.id
            """
        )


async def revoke_tokens(pool: Pool, which: str) -> int:
    """`which` is a token, a token's id, or else the name of an account, all of whose tokens go."""
    async with transaction(pool) as connection:
        revoked = await connection.fetch(
            """
            UPDATE tokens t SET revoked_at = now()
            FROM accounts a
            WHERE a.id = t.account_id AND t.revoked_at IS NULL AND CASE
                WHEN EXISTS (SELECT FROM tokens WHERE id::text = $1) THEN t.id::text = $1
                ELSE t.hash = $2 OR a.name = $1
            END
            RETURNING t.id, a.name
            """,
            which,
            _hash(which),
        )
        if not revoked:
            raise NotFound(
                "No active token matches. Give a token, its id from `token list`, or an account's name."
            )
        for row in revoked:
            await audit.record(connection, OPERATOR, "token.revoke", row["name"], f"token {row['id']}")
    return len(revoked)
