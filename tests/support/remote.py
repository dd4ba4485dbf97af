"""The command line in this process, and a relay on loopback that can stand between it and a server."""

import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import httpx
import pytest
from typer.main import get_command

from kernelrank.cli.main import build_app
from kernelrank.cli.terminal import failing_with

from .mock_site import Answer, Post, Site, on_loopback

# A trouble in which the server gets the request, and the client no reply.
LOST_REPLY = Answer()
_COMMAND = get_command(build_app())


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
class Relay(Site):
    """Where a site would give its usual answer to a POST, this asks `target` if it has one."""

    target: str | None = None

    def answer_post(self, post: Post) -> Answer | None:
        answer = super().answer_post(post)
        if self.target is None or not (answer is self.usual or answer is LOST_REPLY):
            return answer
        reply = httpx.post(
            self.target + post.path, content=post.body, headers=post.headers, trust_env=False, timeout=60
        )
        return None if answer is LOST_REPLY else Answer(reply.content, reply.status_code)


def relaying(target: str | None = None) -> AbstractContextManager[Relay]:
    return on_loopback(Relay(target=target))
