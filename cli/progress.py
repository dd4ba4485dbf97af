"""A progress bar for an import, which follows how far into its files the readers are."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import BinaryIO

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TimeElapsedColumn

from ..ingest.files.documents import Document


class _TrackedDocument:
    def __init__(self, document: Document) -> None:
        self.document = replace(document, open=self._open)
        self.size = 0
        self._original = document
        self._file: BinaryIO | None = None
        self._reached = 0
        with suppress(OSError), document.open() as file:
            self.size = file.seek(0, os.SEEK_END)

    def _open(self) -> BinaryIO:
        self._file = self._original.open()
        return self._file

    def position(self) -> int:
        """A closed file that was seen being read has been read to its end."""
        if self._file and not self._file.closed:
            self._reached = self._file.tell()
        elif self._reached:
            self._reached = self.size
        return self._reached


@contextmanager
def progress_bar(documents: Sequence[Document]) -> Iterator[tuple[list[Document], Callable[[str], None]]]:
    """The documents to read in place of these, and what to call with each step. Shown only on a terminal."""
    console, watched = Console(stderr=True), [_TrackedDocument(document) for document in documents]
    columns = (SpinnerColumn(), "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Reading", total=sum(file.size for file in watched) + 1)

        def report(step: str) -> None:
            progress.update(task, description=step, completed=sum(file.position() for file in watched))

        yield [file.document for file in watched], report
