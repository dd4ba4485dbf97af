"""The documents that a command line names: files, folders, URLs and `-` for standard input."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from ...catalog.errors import Invalid, KernelrankError
from ..http_client import HttpClient, is_url, shown
from ..options import CONFIG_FILE
from .documents import MEGABYTE, Document, SizeLimits

STANDARD_INPUT = "standard input"
# The token to fetch an address with.
TokenFor = Callable[[str], str | None]


class BrokenLink(Document):
    """A link in a folder that leads nowhere. It holds no records, so `--skip-invalid` may pass over it."""


@contextmanager
def opened(names: Sequence[str], token_for: TokenFor | None = None) -> Iterator[list[Document]]:
    """Documents are read more than once, so streams are copied to a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="kernelrank-") as folder:
        documents, problems = [], []
        for number, name in enumerate(dict.fromkeys(names)):
            try:
                documents += _documents_named(name, Path(folder, str(number)), token_for)
            except OSError as error:
                problems.append(f"{error.filename or name}: {error.strerror or error}.")
            except KernelrankError as error:
                problems.append(str(error))
        if problems:
            raise Invalid("\n".join(problems))
        yield documents


def _documents_named(name: str, copy: Path, token_for: TokenFor | None) -> list[Document]:
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise Invalid("`-` reads standard input, and nothing is piped into it.")
        return [_copied(sys.stdin.buffer, copy, STANDARD_INPUT)]
    if is_url(name):
        with HttpClient(token=token_for(name) if token_for else None) as web:
            web.save(name, copy, SizeLimits().decompressed)
        return [Document.at(copy, shown(name))]
    if not name:
        raise Invalid("An empty name was given. Name a file, a folder, a URL or `-`.")
    path = Path(name)
    if path.is_dir():
        if found := [_found(file) for file in _files_in(path, set())]:
            return found
        raise Invalid(f"{name}: the folder holds no files.")
    with path.open("rb") as file:
        return [Document.at(path) if path.is_file() else _copied(file, copy, name)]


def _found(path: Path) -> Document:
    document = replace(Document.at(path), found_in_folder=True)
    return BrokenLink(document.name, document.open) if path.is_symlink() and not path.exists() else document


def _files_in(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Links are followed, each folder once. A broken link is kept, so that reading it says so."""
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == CONFIG_FILE:
            continue
        if path.is_dir():
            if path.resolve() not in visited:
                yield from _files_in(path, visited)
        elif path.is_file() or not os.access(path, os.F_OK):
            yield path


def _copied(stream: BinaryIO, copy: Path, name: str) -> Document:
    limit = SizeLimits().decompressed
    with copy.open("wb") as file:
        while chunk := stream.read(MEGABYTE):
            if file.tell() + len(chunk) > limit:
                raise Invalid(f"{name}: a document may hold at most {limit / MEGABYTE:g} MiB. Split it.")
            file.write(chunk)
    return Document.at(copy, name)
