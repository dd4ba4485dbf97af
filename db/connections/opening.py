"""Opening a connection, directly or through a pooler."""

import asyncio
import socket
from collections.abc import Mapping
from typing import TypeAlias

import asyncpg
from asyncpg import Record

from .url import MALFORMED, CantConnect, Target, Unusable, read_url

Connection: TypeAlias = "asyncpg.Connection[Record]"

CONNECT_SECONDS = 5

SHARED_SESSIONS = (
    "its URL leads to a pooler in transaction or statement mode, which loses the prepared statements, "
    "settings and LISTEN that kernelrank needs. Use the database's direct URL, or a pooler in session mode"
)


class Connector:
    """Opens connections to one server. Its failures raise `CantConnect`."""

    def __init__(self, url: str, settings: Mapping[str, str], *, seconds: float = CONNECT_SECONDS) -> None:
        """`settings` override the URL's, and the URL's `connect_timeout` overrides `seconds`."""
        self._url = url
        self._settings = settings
        self._seconds = seconds
        self._keeps_sessions = False
        self._checking = asyncio.Lock()

    async def open(self, *, check_again: bool = False) -> Connection:
        """The first connection also checks for a pooler that shares sessions."""
        target = read_url(self._url)
        seconds = target.connect_seconds or self._seconds
        try:
            async with asyncio.timeout(seconds):
                connection = await asyncpg.connect(target.asyncpg_url, timeout=seconds)
                try:
                    await self._set_up(connection, target, check_again)
                except BaseException:
                    connection.terminate()
                    raise
        except TimeoutError as error:
            raise CantConnect(f"it did not answer within {seconds:g} s") from error
        except (asyncpg.ClientConfigurationError, asyncpg.UndefinedObjectError) as error:
            raise Unusable(str(error)) from error
        except (
            OSError,
            asyncpg.PostgresError,
            asyncpg.InterfaceError,
            asyncpg.TargetServerAttributeNotMatched,
        ) as error:
            raise CantConnect(str(error) or type(error).__name__) from error
        except (ValueError, OverflowError):
            # Its message may quote a piece of the password that was taken for the port.
            raise Unusable(MALFORMED) from None
        return connection

    async def _set_up(self, connection: Connection, target: Target, check_again: bool) -> None:
        _set_tcp_options(connection, target)
        # Before any setting is made, for a shared session would pass it on to the pooler's other clients.
        async with self._checking:
            if check_again or not self._keeps_sessions:
                self._keeps_sessions = await _keeps_sessions(connection, target)
            if not self._keeps_sessions:
                raise Unusable(SHARED_SESSIONS)
        # PgBouncer refuses most settings at start-up. A statement with parameters would take two round trips.
        settings = {"application_name": "kernelrank", **target.settings, **self._settings}
        calls = (
            f"set_config({_literal(name)}, {_literal(value)}, false)" for name, value in settings.items()
        )
        await connection.execute(f"SELECT {', '.join(calls)}")


async def _keeps_sessions(connection: Connection, target: Target) -> bool:
    """Whether each client has a server process to itself, for as long as it is connected."""
    own = await _process_of(connection)
    # A pooler greets its clients with a made-up process id.
    if own == connection.get_server_pid():
        return True
    # An idle pooler may hand one client the same process every time, but then it hands it to a second too.
    other = await asyncpg.connect(target.asyncpg_url)
    try:
        others = await _process_of(other)
        if others == own:
            return False
        # The order is uneven, for a pooler that hands out its processes in turn.
        for client, process in [(other, others), (connection, own), (connection, own), (other, others)]:
            if await _process_of(client) != process:
                return False
        return True
    finally:
        other.terminate()


async def _process_of(connection: Connection) -> int:
    # A statement with a name would stay behind in a shared session.
    statement = await connection.prepare("SELECT pg_backend_pid()", name="")
    process: int = await statement.fetchval()
    return process


def _set_tcp_options(connection: Connection, target: Target) -> None:
    # asyncpg has no public way to its socket.
    link = connection._transport.get_extra_info("socket")  # type: ignore[attr-defined]
    if link is None or link.family == socket.AF_UNIX:
        return
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, target.keepalive)
    for name, value in target.tcp_options.items():
        # As in libpq, an option that the system lacks has no effect.
        if hasattr(socket, name):
            link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _literal(text: str) -> str:
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
