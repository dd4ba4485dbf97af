"""Running commands and servers as processes of their own, and measuring what they use."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import psutil

from kernelrank.db.cluster import Cluster

CHECKOUT = Path(__file__).resolve().parents[1]
REAL_DATA = CHECKOUT.parent / "shared" / "data"
KERNELRANK = Path(sys.executable).with_name("kernelrank")
# Kept from one run to the next, and out of the repository.
DOWNLOADS = CHECKOUT / ".venv" / "bench"
PATIENCE_SECONDS = 120
SAMPLE_SECONDS = 0.02
MEGABYTE = 10**6
# The limiter does all of its work, and never refuses.
UNREACHABLE_RATE = 100_000_000


def real_export() -> Path | None:
    """KernelIndex's export, where it lies beside the checkout."""
    return max(REAL_DATA.glob("kernelindex/catalog-*.jsonl.zst"), default=None)


def postmaster_of(cluster: Cluster) -> int:
    return int((cluster.data.cluster / "postmaster.pid").read_text().split()[0])


def environment(database_url: str, **settings: object) -> dict[str, str]:
    """This process's variables, with exactly these settings: `pool_size=4` is KERNELRANK_POOL_SIZE=4."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("KERNELRANK_")}
    settings = {"database_url": database_url, **settings}
    return inherited | {f"KERNELRANK_{name.upper()}": str(value) for name, value in settings.items()}


class Usage(NamedTuple):
    """What a command took, and what it printed."""

    seconds: float
    peak_bytes: int
    output: bytes


@dataclass(frozen=True)
class Program:
    """The `kernelrank` command of this checkout, or of the copy of the package that is in `folder`."""

    folder: Path | None = None

    @property
    def package(self) -> Path:
        return self.folder / "kernelrank" if self.folder else CHECKOUT

    def environment(self, database_url: str, **settings: object) -> dict[str, str]:
        return environment(database_url, **settings) | (
            {"PYTHONPATH": str(self.folder)} if self.folder else {}
        )

    def start(self, database_url: str, *arguments: str | Path, stdout: IO[bytes] | int) -> psutil.Popen:
        return psutil.Popen([KERNELRANK, *arguments], env=self.environment(database_url), stdout=stdout)

    def run(self, database_url: str, *arguments: str | Path) -> Usage:
        """Memory is sampled, because a child's `ru_maxrss` starts at its parent's."""
        began, peak = time.perf_counter(), 0
        with tempfile.TemporaryFile() as output:
            process = self.start(database_url, *arguments, stdout=output)
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, process.memory_info().rss)
                time.sleep(SAMPLE_SECONDS)
            if process.returncode:
                raise subprocess.CalledProcessError(process.returncode, process.args)
            output.seek(0)
            return Usage(time.perf_counter() - began, peak, output.read())


CURRENT = Program()


def _family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    """Used so far by a process and its descendants, living or ended."""
    total = 0.0
    for process in _family(pid):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


@dataclass(frozen=True)
class Server:
    base_url: str
    pid: int

    @property
    def graphql_url(self) -> str:
        return f"{self.base_url}/graphql"

    def resident_bytes(self) -> int:
        """Of its largest process, which for kernelrank is the worker."""
        return max(int(process.memory_info().rss) for process in _family(self.pid))

    def proportional_bytes(self) -> int:
        """Of all its processes together, counting once the pages that they share. Linux only."""
        total = 0
        for process in _family(self.pid):
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
        return total


@contextmanager
def running(command: Sequence[str | Path], env: Mapping[str, str], cwd: Path = CHECKOUT) -> Iterator[Server]:
    """Any server that prints its loopback address once it is ready. Its log goes to a temporary file."""
    with tempfile.NamedTemporaryFile(prefix="kernelrank-bench-log-") as log:
        process = subprocess.Popen(
            command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
        )
        try:
            yield Server(_announced_url(process, Path(log.name)), process.pid)
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(PATIENCE_SECONDS)
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def _announced_url(process: subprocess.Popen[bytes], log: Path) -> str:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := re.search(r"(http://127\.0\.0\.1:\d+)\D", log.read_text())):
        if process.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"A server did not start. It said:\n{log.read_text()}")
        time.sleep(0.05)
    return found[1]


@contextmanager
def kernelrank_server(
    database_url: str, *, program: Program = CURRENT, address_space: int | None = None, **settings: object
) -> Iterator[Server]:
    """One worker, as shipped but for these settings. `response_cache=0` turns that cache off."""
    settings = {"data_dir": DOWNLOADS, "rate_limit": UNREACHABLE_RATE, **settings}
    cap = ["sh", "-c", f'ulimit -v {address_space // 1024} && exec "$@"', "sh"] if address_space else []
    command: list[str | Path] = [*cap, KERNELRANK, "serve", "--port=0"]
    with running(command, program.environment(database_url, **settings)) as server:
        yield server
