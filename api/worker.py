"""One process that answers requests."""

import asyncio
import gc
import resource
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn

from .app import App
from .protocol import BoundedHttpProtocol
from .settings import Settings

BACKLOG = 2048
# Longer than the minute for which load balancers reuse a connection, so that they close it first.
KEEP_ALIVE_SECONDS = 75
# A request makes thousands of short-lived objects and few cycles. The default would collect during each.
YOUNG_OBJECTS = 20_000


class _Server(uvicorn.Server):
    def __init__(self, app: App, settings: Settings, supervisor: socket.socket) -> None:
        config = uvicorn.Config(
            app,
            loop="uvloop",
            http=BoundedHttpProtocol,
            ws="websockets-sansio",
            ws_max_size=settings.max_body_bytes,
            ws_per_message_deflate=False,
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=BACKLOG,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=round(settings.shutdown_timeout),
        )
        super().__init__(config)
        self._app = app
        self._supervisor = supervisor

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        signal.signal(signal.SIGTERM, self.handle_exit)
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)
        # The supervisor never writes, so its socket becomes readable only when it is closed.
        asyncio.get_running_loop().add_reader(self._supervisor.fileno(), self._supervisor_left)
        with suppress(OSError):
            self._supervisor.send(b"\n", socket.MSG_DONTWAIT)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.end_subscriptions()
        await super().shutdown(sockets)

    def _supervisor_left(self) -> None:
        asyncio.get_running_loop().remove_reader(self._supervisor.fileno())
        self.should_exit = True


def run_worker(app: App, settings: Settings, listener: socket.socket, supervisor: socket.socket) -> None:
    """Tells the supervisor when it is ready, and serves until the supervisor closes its socket or dies."""
    # Each connection is a file, and the usual allowance of 1,024 is less than the subscriptions may take.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    _Server(app, settings, supervisor).run([listener])
