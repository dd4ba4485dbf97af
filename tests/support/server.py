"""The real `kernelrank serve`, as a process of its own on a free loopback port."""

import atexit
import json
import os
import re
import shutil
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import httpx

from .processes import KERNELRANK as KERNELRANK
from .processes import Process, start
from .processes import environment as environment
from .shared_data import CHECKOUT

T = TypeVar("T")

PATIENCE_SECONDS = 60


def eventually(look: Callable[[], T], what: str = "the condition") -> T:
    """The first true answer of `look`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


@cache
def common_data_dir() -> Path:
    """Its GraphiQL bundles are those that the benchmarks keep, so that only the first server fetches them."""
    folder = Path(tempfile.mkdtemp(prefix="kernelrank-data-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (bundles := CHECKOUT / ".venv" / "bench" / "graphiql").mkdir(parents=True, exist_ok=True)
    (folder / bundles.name).symlink_to(bundles)
    return folder


def bearer(token: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {token}"} if token else {}


@dataclass
class Server:
    url: str
    process: Process
    output: Path
    http: httpx.Client

    @property
    def graphql_url(self) -> str:
        return f"{self.url}/graphql"

    @property
    def socket_url(self) -> str:
        return self.graphql_url.replace("http", "ws", 1)

    def post(self, query: str, variables: Any = None, token: str | None = None) -> httpx.Response:
        return self.http.post(
            "/graphql", json={"query": query, "variables": variables}, headers=bearer(token)
        )

    def data(self, query: str, variables: Any = None, token: str | None = None) -> Any:
        """The data of a response that must have no errors."""
        response = self.post(query, variables, token).json()
        assert "errors" not in response, response["errors"]
        return response["data"]

    def log(self) -> list[dict[str, Any]]:
        """The lines written so far, which lag a little behind the responses."""
        lines = self.output.read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines if line.startswith("{")]

    def metric(self, series: str) -> float:
        lines = self.http.get("/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(f"{series} "))


@contextmanager
def running_server(
    database_url: str | None,
    *,
    workers: int = 1,
    arguments: Sequence[str] = (),
    source: Path = CHECKOUT,
    **settings: object,
) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="kernelrank-server-") as folder:
        output = Path(folder, "output")
        settings = {"database_url": database_url or "", "data_dir": common_data_dir(), **settings}
        line = ["serve", "--port=0", f"--workers={workers}", *arguments]
        with Path(os.devnull).open("rb") as nothing, output.open("wb") as file:
            process = start(line, environment(**settings), nothing, file, file, source=source)

        def announced() -> re.Match[str] | None:
            assert process.poll() is None, f"the server stopped:\n{output.read_text()}"
            return re.search(r"(http://127\.0\.0\.1:\d+)\D", output.read_text())

        try:
            url = eventually(announced, "the server to start")[1]
            with httpx.Client(base_url=url, timeout=PATIENCE_SECONDS, trust_env=False) as http:
                yield Server(url, process, output, http)
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE_SECONDS)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
