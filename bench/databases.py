"""Filled databases for the benchmarks, in a temporary folder or kept in a named one."""

import argparse
import asyncio
import hashlib
import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import asyncpg

from kernelrank.db.cluster import Cluster, private_cluster

from .catalogs import write_catalog
from .release import RELEASE_COMMIT, commit_in
from .serving import CURRENT, MEGABYTE, Program, real_export


class Catalog(NamedTuple):
    """Illustrative runs, or KernelIndex's export if no number of runs is given."""

    runs: int | None = None
    plain: bool = False
    one_group: bool = False
    with_export: bool = False

    @property
    def name(self) -> str:
        shape = "group" if self.one_group else "plain" if self.plain else "giants"
        return f"{'export_and_' * self.with_export}{shape}_{self.runs}" if self.runs else "export"

    def __str__(self) -> str:
        if not self.runs:
            return "KernelIndex's export"
        made_up = f"{self.runs:,} illustrative runs" + " in one group" * self.one_group
        return f"{EXPORT} and {made_up}" if self.with_export else made_up

    @contextmanager
    def file(self) -> Iterator[Path]:
        """Of a catalog `with_export`, it holds only the illustrative runs."""
        if self.runs:
            with tempfile.TemporaryDirectory(prefix="kernelrank-bench-") as folder:
                path = Path(folder, "illustrative.jsonl")
                write_catalog(path, self.runs, plain=self.plain, one_group=self.one_group)
                yield path
        elif export := real_export():
            yield export
        else:
            raise SystemExit("KernelIndex's export is not beside the checkout.")


EXPORT = Catalog()


class Import(NamedTuple):
    runs: int
    seconds: float
    start_up_seconds: float
    peak_bytes: int

    @property
    def seconds_per_run(self) -> float:
        """Without the start-up, which would make a small import look slow and so flatter a large one."""
        return (self.seconds - self.start_up_seconds) / self.runs

    def __str__(self) -> str:
        return (
            f"{self.runs:>9,} runs in {self.seconds:6.1f} s, {self.seconds_per_run * 1e6:4.0f} µs a run "
            f"after {self.start_up_seconds:.1f} s of start-up, peak memory {self.peak_bytes / MEGABYTE:.0f} MB"
        )


def sql(database_url: str, statement: str, *arguments: object) -> list[asyncpg.Record]:
    """One statement, on a connection of its own."""

    async def fetch() -> list[asyncpg.Record]:
        connection = await asyncpg.connect(database_url)
        try:
            rows: list[asyncpg.Record] = await connection.fetch(statement, *arguments)
            return rows
        finally:
            await connection.close()

    return asyncio.run(fetch())


def timed_import(program: Program, empty_database_url: str, file: Path) -> Import:
    start_up = program.run(empty_database_url, "migrate")
    used = program.run(empty_database_url, "import", "--json", file)
    [(runs,)] = sql(empty_database_url, "SELECT count(*) FROM runs")
    return Import(runs, used.seconds, start_up.seconds, used.peak_bytes)


@dataclass(frozen=True)
class Databases:
    """A database counts as filled once it has a note: a file beside the cluster that is written last."""

    cluster: Cluster

    @property
    def release(self) -> Program:
        return commit_in(self.cluster.data.root, RELEASE_COMMIT)

    def empty(self, name: str) -> str:
        self._drop(name)
        return self.cluster.url(name)

    def fill_with_release(self, catalog: Catalog) -> None:
        """That database is only ever copied, so it stays as the release left it."""
        if not self._note(name := f"release_{catalog.name}").exists():
            print(f"Importing {catalog} with the release…", file=sys.stderr)
            with catalog.file() as file:
                self.release.run(url := self.empty(name), "import", "--json", file)
            sql(url, "VACUUM ANALYZE")
            self._note(name).write_text("{}")

    def copy_of_release(self, catalog: Catalog) -> str:
        """The copy takes the place of the catalog's current database."""
        self.fill_with_release(catalog)
        return self.copy(f"release_{catalog.name}", catalog.name)

    def current(self, catalog: Catalog) -> str:
        """The catalog in this checkout's tables: as kept, or migrated from the release's, or imported."""
        if self.is_kept(catalog.name):
            return self.cluster.url(catalog.name)
        if self._note(f"release_{catalog.name}").exists():
            print(f"Migrating a copy of the release's {catalog}…", file=sys.stderr)
            CURRENT.run(self.copy_of_release(catalog), "migrate")
            return self.keep(catalog)
        print(f"Importing {catalog}…", file=sys.stderr)
        with catalog.file() as file:
            if catalog.with_export:
                self.current(EXPORT)
                CURRENT.run(self.copy(EXPORT.name, catalog.name), "import", "--json", file)
                return self.keep(catalog)
            return self.keep(catalog, timed_import(CURRENT, self.empty(catalog.name), file))

    def for_commit(self, catalog: Catalog, commit: Program) -> str:
        """The catalog in that commit's tables. If they are this checkout's, the database is the same."""
        if (migrations := _digest_of_migrations(commit)) == _digest_of_migrations():
            return self.current(catalog)
        if not self._note(name := f"{catalog.name}_{migrations[:12]}").exists():
            print(f"Filling the other commit's tables with {catalog}…", file=sys.stderr)
            if self._note(f"release_{catalog.name}").exists():
                commit.run(self.copy(f"release_{catalog.name}", name), "migrate")
            else:
                with catalog.file() as file:
                    commit.run(self.empty(name), "import", "--json", file)
            sql(self.cluster.url(name), "VACUUM ANALYZE")
            self._note(name).write_text("{}")
        return self.cluster.url(name)

    def keep(self, catalog: Catalog, imported: Import | None = None) -> str:
        """Note that the catalog's current database is whole, and do what autovacuum soon would."""
        sql(url := self.cluster.url(catalog.name), "VACUUM ANALYZE")
        self.note_as_kept(catalog.name, imported)
        return url

    def is_kept(self, name: str) -> bool:
        """Whether this database is whole, and in this checkout's tables."""
        note = self._note(name)
        return note.exists() and json.loads(note.read_text())["migrations"] == _digest_of_migrations()

    def note_as_kept(self, name: str, imported: Import | None = None) -> None:
        self._note(name).write_text(json.dumps({"migrations": _digest_of_migrations(), "import": imported}))

    def import_of(self, catalog: Catalog) -> Import | None:
        """The figures of the import that filled the current database. One that was migrated has none."""
        figures = json.loads(self._note(catalog.name).read_text())["import"]
        return Import(*figures) if figures else None

    def _note(self, name: str) -> Path:
        return self.cluster.data.root / f"{name}.json"

    def copy(self, original: str, name: str) -> str:
        self._drop(name)
        self._administer(f"CREATE DATABASE {name} TEMPLATE {original} STRATEGY FILE_COPY")
        return self.cluster.url(name)

    def _drop(self, name: str) -> None:
        self._note(name).unlink(missing_ok=True)
        self._administer(f"DROP DATABASE IF EXISTS {name}")

    def _administer(self, statement: str) -> None:
        sql(self.cluster.url("postgres"), statement)


def _digest_of_migrations(program: Program = CURRENT) -> str:
    files = sorted((program.package / "db" / "migrations").glob("[0-9]*"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def add_keep_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the databases here, and use those that already are"
    )


@contextmanager
def databases_in(folder: Path | None) -> Iterator[Databases]:
    """The cluster is set up as a user's private cluster is. With no folder, it is temporary."""
    with ExitStack() as stack:
        if folder is None:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kernelrank-bench-")))
            folder.chmod(0o711)  # Under root, the server runs as another user.
        yield Databases(stack.enter_context(private_cluster(folder)))
