"""Databases and data folders for tests.

To run PostgreSQL's programs, use `cluster.account.run(cluster.binaries / "initdb", ...)` (or `.start`)
on a folder made with `cluster.account.take(...)` inside `reachable_folder()`.
"""

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kernelrank.db.cluster import Cluster
from kernelrank.db.cluster.data_dir import DataDir
from kernelrank.db.cluster.locks import is_held_exclusively


@contextmanager
def reachable_folder() -> Iterator[Path]:
    """A temporary folder that the server's user can enter, which under root it can't with `tmp_path`."""
    with tempfile.TemporaryDirectory(prefix="kernelrank-test-", dir="/tmp") as name:
        Path(name).chmod(0o711)
        yield Path(name).resolve()


@contextmanager
def data_dir_beside(cluster: Cluster) -> Iterator[Path]:
    """A fresh data folder, which borrows `cluster`'s programs if those had to be downloaded."""
    with reachable_folder() as folder:
        prefix = cluster.binaries.parent
        if prefix.name.startswith("postgresql-"):
            (folder / prefix.name).symlink_to(prefix)
        yield folder


def has_stopped(data: DataDir) -> bool:
    return not (is_held_exclusively(data.keeper_lock) or (data.cluster / "postmaster.pid").exists())


def psql(cluster: Cluster, url: str, statement: str) -> str:
    """Run SQL without an event loop, and return its rows as text."""
    return cluster.account.run(cluster.binaries / "psql", "-XqAt", "-c", statement, url).strip()


@contextmanager
def temporary_database(cluster: Cluster) -> Iterator[str]:
    """The URL of a new database with nothing in it."""
    name = f"test_{uuid.uuid4().hex}"
    url = cluster.url(name)
    try:
        yield url
    finally:
        psql(cluster, url.replace(name, "postgres"), f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
