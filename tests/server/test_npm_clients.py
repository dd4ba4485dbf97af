import json
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from support.server import PATIENCE_SECONDS, Server
from support.serving import last_cursor
from support.tools import require_tool, skip_outside_ci

Node = Callable[..., Any]


@pytest.fixture(scope="module")
def node(tmp_path_factory: pytest.TempPathFactory) -> Node:
    """Runs a script of clients/, and returns the JSON that it prints."""
    program, npm = require_tool("node"), require_tool("npm")
    folder = shutil.copytree(Path(__file__).with_name("clients"), tmp_path_factory.mktemp("npm") / "clients")
    options = ["--prefer-offline", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
    installed = subprocess.run(
        [npm, "install", "--fetch-retries=0", *options], cwd=folder, capture_output=True, text=True
    )
    if installed.returncode:
        skip_outside_ci(f"npm could not install the clients: {installed.stderr}")

    def run(*arguments: str) -> Any:
        done = subprocess.run(
            [program, *arguments], cwd=folder, capture_output=True, timeout=PATIENCE_SECONDS
        )
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout)

    return run


def test_the_graphql_over_http_audit_passes_in_full(node: Node, server: Server) -> None:
    assert node("audit.js", server.graphql_url) == {"passed": 61, "failed": []}


def test_apollo_client_persists_its_queries(node: Node, server: Server, token: str, runs: list[str]) -> None:
    assert node("apollo.js", server.graphql_url, runs[1], token) == {
        "ranks": [2, 2, None],
        "requests": ["GET hash", "POST query", "GET hash", "POST hash", "POST query", "GET hash"],
    }


@pytest.mark.parametrize("library", ["graphql-ws", "graphql-sse"])
def test_a_subscription_client_mutates_and_hears_of_it(
    node: Node, server: Server, token: str, runs: list[str], library: str
) -> None:
    assert node("subscribe.js", library, server.graphql_url, runs[2], token, last_cursor(server)) == {
        "answers": [{"userErrors": []}],
        "event": {"kind": "RUN_RETRACTED", "run": {"digest": runs[2]}},
    }
