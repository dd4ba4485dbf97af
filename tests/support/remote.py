"""The command line in this process, and a relay on loopback that can stand between it and a server."""

import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import httpx
import pytest
from typer.main import get_command

from kernelrank.cli.main import app
from kernelrank.cli.terminal import failing_with

from .mock_site import Answer

# A trouble in which the server gets the request, and the client no reply.
LOST_REPLY = Answer()
_COMMAND = get_command(app)


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self) -> Any:
        return json.loads(self.out)


def command_line(capsys: pytest.CaptureFixture[str]) -> Callable[..., Done]:
    def run(*arguments: object, status: int = 0, **settings: object) -> Done:
        """With exactly these settings: `token="t"` is KERNELRANK_TOKEN=t."""
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
            for name in [name for name in os.environ if name.startswith("KERNELRANK_")]:
                patch.delenv(name)
            # A command that turns to the local catalog unasked fails here, and starts no cluster.
            for name, value in {"database_url": "postgresql:///none?host=/nonexistent", **settings}.items():
                patch.setenv(f"KERNELRANK_{name.upper()}", str(value))
            patch.setenv("no_proxy", "127.0.0.1")
            with failing_with(1):
                _COMMAND([*map(str, arguments)], prog_name="kernelrank")
        done = Done(ended.value.code, *capsys.readouterr())
        assert done.status == status, done
        assert "token" not in settings or str(settings["token"]) not in done.out + done.err
        return done

    return run


@dataclass
class Relay:
    """`troubles` are given first, one to each POST. Then it asks `target`, or with none answers 200."""

    target: str | None
    url: str = ""
    troubles: list[Answer] = field(default_factory=list)
    bodies: list[bytes] = field(default_factory=list)

    def answer(self, path: str, headers: dict[str, str], body: bytes) -> Answer | None:
        self.bodies.append(body)
        trouble = self.troubles.pop(0) if self.troubles else None
        if trouble is not None and trouble is not LOST_REPLY:
            return trouble
        if self.target is None:
            return Answer()
        reply = httpx.post(self.target + path, content=body, headers=headers, trust_env=False, timeout=60)
        return None if trouble else Answer(reply.content, reply.status_code)


@contextmanager
def relaying(target: str | None = None) -> Iterator[Relay]:
    relay = Relay(target)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            sent = self.rfile.read(int(self.headers["content-length"]))
            if (answer := relay.answer(self.path, dict(self.headers), sent)) is None:
                return
            body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
            self.send_response_only(answer.status)
            for name, value in {"Content-Length": str(len(body)), **answer.headers}.items():
                self.send_header(name, value)
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        relay.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield relay
        finally:
            server.shutdown()
            thread.join()
