"""Connecting to PostgreSQL, and turning its outages into errors that users can act on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import asyncpg
from asyncpg import Record

from ..catalog.errors import TimedOut, Unavailable

if TYPE_CHECKING:
    from asyncpg.pool import PoolConnectionProxy

Connection: TypeAlias = "asyncpg.Connection[Record] | PoolConnectionProxy[Record]"
Pool: TypeAlias = "asyncpg.Pool[Record]"

# JIT compilation takes longer than any of our statements saves by it.
SERVER_SETTINGS = {"application_name": "kernelrank", "jit": "off", "timezone": "UTC"}

_OUTAGES = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
)


@contextmanager
def explained_outages() -> Iterator[None]:
    try:
        yield
    except asyncpg.QueryCanceledError as error:
        raise TimedOut("The query passed its time limit. Ask for less, or narrow the filter.") from error
    except asyncpg.LockNotAvailableError as error:
        raise Unavailable("The catalog is busy with another write. Try again shortly.") from error
    except _OUTAGES as error:
        raise Unavailable("The database is unavailable. Try again shortly.") from error


async def _keep_session_state(connection: Any) -> None:
    """Nothing sets session state, so the pool's reset query would be a wasted round trip."""


async def open_pool(url: str, *, size: int, statement_timeout: float) -> Pool:
    """`statement_timeout` is in seconds, and 0 turns it off."""
    return await asyncpg.create_pool(
        url,
        min_size=0,
        max_size=size,
        reset=_keep_session_state,
        server_settings={**SERVER_SETTINGS, "statement_timeout": str(round(statement_timeout * 1000))},
    )
