"""A PostgreSQL server that a test may kill, freeze and replicate."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from kernelrank.catalog.errors import KernelrankError
from kernelrank.db.cluster import Cluster

from .postgres import psql
from .server import eventually

PROCESSES = "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()"


def signal_all(processes: list[int], number: signal.Signals) -> None:
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, number)


class StandalonePostgres:
    """Runs `cluster`'s programs on a folder of its own, and listens only on a socket in that folder."""

    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.folder = folder
        self.url = f"postgresql://postgres@{quote(str(folder), safe='')}/postgres"
        self._cluster = cluster
        self._process: subprocess.Popen[str] | None = None

    def create(self) -> None:
        self._cluster.account.take(self.folder)
        options = ("--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C")
        self._cluster.account.run(self._cluster.binaries / "initdb", *options, self.folder)

    def sql(self, statement: str) -> str:
        return psql(self._cluster, self.url, statement)

    def start(self) -> None:
        options = ("-D", self.folder, "-k", self.folder, "-h", "", "-F")
        self._process = self._cluster.account.start(
            self._cluster.binaries / "postgres", *options, output=subprocess.DEVNULL
        )
        eventually(self._answers, "PostgreSQL to start")

    def stop(self) -> None:
        """At once, as in a crash."""
        if self._process is not None:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
            self._process = None

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Connections stay open, and nothing is answered."""
        assert self._process is not None
        processes = [self._process.pid, *map(int, self.sql(PROCESSES).split())]
        signal_all(processes, signal.SIGSTOP)
        try:
            yield
        finally:
            signal_all(processes, signal.SIGCONT)

    def _answers(self) -> bool:
        with suppress(KernelrankError):
            return self.sql("SELECT 1") == "1"
        return False
