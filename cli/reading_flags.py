"""The flags that say how to read files. `import`, `publish` and `check` share them."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..catalog.errors import Invalid
from ..ingest.files.documents import Document
from ..ingest.files.download import is_url
from ..ingest.files.inputs import STANDARD_INPUT, TokenFor, opened
from ..ingest.options import CONFIG_FILE, Config, DateOrder, DecimalMark, ReadOptions, options_from
from .terminal import warn

Files = Annotated[list[str], Argument(metavar="FILE|DIR|URL|-...", help="Plain, gzip or zstd, in any order.")]


@dataclass(frozen=True)
class ReadingFlags:
    source: Annotated[str | None, Option(help="The source to credit, or the harness of the traces.")] = None
    project: Annotated[str | None, Option(help="Whose results these are.")] = None
    revision: Annotated[str | None, Option(help="The version of the code that was measured.")] = None
    branch: Annotated[str | None, Option(help="The branch of the code that was measured.")] = None
    timezone: Annotated[
        str | None, Option(help="The zone of times that have none: Europe/Oslo or +02:00.")
    ] = None
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=COLUMN", help="The table's column that has a role, such as gpu."),
    ] = None
    value: Annotated[str | None, Option(metavar="COLUMN", help="The table's column to rank by.")] = None
    axis: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column that is part of the work, and separates groups."),
    ] = None
    label: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column to keep with each run, which separates nothing."),
    ] = None
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column to leave out.")] = None
    wide: Annotated[bool, Option("--wide", help="Each column with no other role is an implementation.")] = (
        False
    )
    wide_operations: Annotated[
        bool, Option("--wide-operations", help="Each column with no other role is an operation.")
    ] = False
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="What a table doesn't say.")
    ] = None
    passing: Annotated[
        list[str] | None,
        Option(metavar="WORD", help="A table's word for success. Unknown words are then failures."),
    ] = None
    date_order: Annotated[
        DateOrder | None, Option(case_sensitive=False, help="How to read 03/04/2026 in a table.")
    ] = None
    decimal: Annotated[
        DecimalMark | None, Option(case_sensitive=False, help="The decimal mark of a table's numbers.")
    ] = None
    encoding: Annotated[str | None, Option(help="The files' encoding, where it is not detected rightly.")] = (
        None
    )
    keep_apart: Annotated[
        bool, Option("--keep-apart", help="Tell apart definitions that have one signature by their names.")
    ] = False
    config: Annotated[
        Path | None,
        Option(metavar="FILE", help=f"Options in TOML. A folder's {CONFIG_FILE} is read unasked."),
    ] = None

    def options(self) -> ReadOptions:
        given = {name: value for name, value in vars(self).items() if name not in ("assignments", "config")}
        given["column"] = [_assignment("--column", text, "gpu=device") for text in self.column or ()]
        given["set"] = [_assignment("--set", text, "gpu=H100") for text in self.assignments or ()]
        return options_from(given)

    @contextmanager
    def documents(self, names: list[str], token_for: TokenFor | None = None) -> Iterator[list[Document]]:
        """Each with its own options: the flags, over the given file or else that of its folder."""
        flags = self.options()
        if not self.config:
            _warn_of_unread_configs(names)
        with opened(names, token_for) as documents:
            given = self.config and Config.at(self.config)
            of_folders = {} if given else _configs_of_folders(names)

            def defaults_of(name: str) -> ReadOptions:
                return (given or _config_of(name, of_folders)).options_for(name)

            yield [replace(each, options=flags, defaults=defaults_of(each.name)) for each in documents]


def _warn_of_unread_configs(names: list[str]) -> None:
    beside = {Path(name).parent / CONFIG_FILE for name in names if Path(name).is_file()}
    for file in sorted(filter(Path.is_file, beside)):
        warn(f"{file} is not read for a file that is named. Name its folder, or give --config.")


def _configs_of_folders(names: list[str]) -> dict[Path, Config]:
    files = (Path(name, CONFIG_FILE) for name in names)
    return {file.parent: Config.at(file) for file in files if file.is_file()}


def _config_of(name: str, of_folders: dict[Path, Config]) -> Config:
    """That of the innermost named folder that holds the file. Standard input and URLs are in none."""
    path = Path(name)
    if name != STANDARD_INPUT and not is_url(name):
        for folder in path.parents:
            if folder in of_folders and ".." not in path.relative_to(folder).parts:
                return of_folders[folder]
    return Config()


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees each field of `ReadingFlags` in place of the command's parameter `reading`."""
    shared = inspect.signature(ReadingFlags).parameters
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "reading"]
    parameters = [*own, *shared.values()]

    @wraps(command)
    def run(**given: Any) -> None:
        reading = ReadingFlags(**{name: given.pop(name) for name in shared})
        command(reading=reading, **given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _assignment(flag: str, text: str, example: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals and value):
        raise Invalid(f"{flag} {text!r} should be NAME=VALUE, such as {example}.")
    return name, value
