"""Past releases, taken from the repository's history and run beside the checkout with the same dependencies."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from .server import Server, environment, running_server
from .shared_data import CHECKOUT
from .tools import require_tool, skip_outside_ci

# The commit of each release that later versions must stay compatible with.
RELEASES = {"0.1.0": "4e873f8"}

# Asking for every field at once passes the usual limits, and permalinks must not depend on the port.
_SERVER_SETTINGS = {
    "public_url": "https://kernels.example.org",
    "rate_limit": 0,
    "max_tokens": 100_000,
    "max_aliases": 100_000,
    "max_cost": 10**12,
    "request_timeout": 300,
    "statement_timeout": 300,
}


@dataclass
class Version:
    """`variables` make Python import this version, and `probe` runs version_probe.py inside it."""

    folder: Path
    variables: dict[str, str]
    probe: subprocess.Popen[str]

    def ask(self, function: str, *arguments: Any) -> Any:
        print(json.dumps([function, *arguments]), file=self.probe.stdin, flush=True)
        answer = json.loads(self.probe.stdout.readline())
        assert "value" in answer, answer["failure"]
        return answer["value"]

    def run(self, url: str, *arguments: object) -> str:
        """The stdout of a command, which must succeed."""
        status, out, err = self.ask("run", list(map(str, arguments)), {"KERNELRANK_DATABASE_URL": url})
        assert status == 0, f"kernelrank {arguments[0]} failed in {self.folder}:\n{out}{err}"
        return out

    @contextmanager
    def serving(self, url: str) -> Iterator[Server]:
        with ExitStack() as held:
            # With no npm on its path, the server doesn't fetch GraphiQL's bundles.
            with patch.dict(os.environ, self.variables, PATH=""):
                server = held.enter_context(running_server(url, **_SERVER_SETTINGS))
            yield server


@contextmanager
def _version_in(folder: Path, **variables: str) -> Iterator[Version]:
    command = [sys.executable, "-P", Path(__file__).with_name("version_probe.py")]
    with subprocess.Popen(
        command, env=environment() | variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as probe:
        version = Version(folder, variables, probe)
        # Otherwise a version could be compared with itself, and would always agree.
        assert version.ask("folders") == [str(folder)]
        yield version


@contextmanager
def checkout() -> Iterator[Version]:
    with _version_in(CHECKOUT) as version:
        yield version


@contextmanager
def installed(commit: str) -> Iterator[Version]:
    # In CI the checkout may belong to another user, which git refuses unless it is told otherwise.
    git = [require_tool("git"), "-c", f"safe.directory={CHECKOUT}", "-C", CHECKOUT]
    archive = subprocess.run([*git, "archive", commit], capture_output=True, check=False)
    if archive.returncode:
        skip_outside_ci(f"needs the git history, with commit {commit}: {archive.stderr.decode().strip()}")
    with tempfile.TemporaryDirectory(prefix="kernelrank-release-") as parent:
        folder = Path(parent, "kernelrank")
        folder.mkdir()
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        with _version_in(folder, PYTHONPATH=parent, PYTHONDONTWRITEBYTECODE="") as version:
            yield version
