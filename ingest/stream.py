"""Reading many documents as one stream of items."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import orjson

from ..catalog.branches import branch_of, on_branch
from ..catalog.manifests import parse_manifest
from .files.documents import Document, Unreadable
from .formats import READERS, SKIPPING_READER, reader_for
from .items import Content, Notice, Place, Remark, Run
from .options import OPTIONS, ReadOptions
from .reading import KnownSuite, Reader, Reading, Stage
from .summary import MOST_LISTED, Summary


def prepared(document: Document, options: ReadOptions) -> tuple[Document, Reader]:
    """The document with all of its options, and its reader."""
    given = document.options.over(options) if document.options else options
    defaults = document.defaults or ReadOptions()
    own = given.over(defaults)
    document = replace(document, options=own, encoding=document.encoding or own.encoding)
    reader = reader_for(document)
    return replace(document, options=given.over(defaults.only(reader.options)), defaults=None), reader


class Stream:
    """Yields what is to be stored. Problems, warnings and skipped records go to the summary."""

    def __init__(
        self, documents: Sequence[Document], options: ReadOptions, *, skip_invalid: bool = True
    ) -> None:
        """Unless invalid records are to be skipped, it ends once the summary can list no more of them."""
        self._skip_invalid = skip_invalid
        self.summary = Summary()
        # True once part of a document could not be read at all, which refuses the import even with --skip-invalid.
        self.broken = False
        self._reading = Reading(options)
        self._documents: list[tuple[Document, Reader]] = []
        for given in documents:
            try:
                self._documents.append(prepared(given, options))
            except Unreadable as error:
                self._note_unreadable(error)
        if not self.broken:
            self._refuse_unusable_options()

    def _refuse_unusable_options(self) -> None:
        """An option must be of use to at least one of the documents that it is given for."""
        for name, option in OPTIONS.items():
            given = [
                pair for pair in self._documents if getattr(pair[0].options, name) and pair[1] in READERS
            ]
            if given and not any(name in reader.options for _, reader in given):
                formats = ", or to ".join(dict.fromkeys(reader.name for _, reader in given))
                message = f"--{option.flag} does not apply to {formats}. Leave it out."
                self._note_unreadable(Unreadable(Place(given[0][0].name), message))

    @property
    def names(self) -> list[str]:
        """Those of the documents that are read. A folder may hold other files too."""
        return [document.name for document, reader in self._documents if reader is not SKIPPING_READER]

    @property
    def needs_suites(self) -> bool:
        return any(reader.needs_suites for _, reader in self._documents)

    def learn_suites(self, rows: Iterable[Iterable[str]]) -> None:
        for source, name, *manifests in rows:
            workload, operation = (
                parse_manifest(orjson.loads(text), keep_unknown=True) for text in manifests
            )
            self._reading.suites.setdefault((source, name), KnownSuite(workload, operation))

    def stages(self, fetch_suites: Callable[[], Iterable[Iterable[str]]]) -> Iterator[Iterator[Content]]:
        """The items of each stage in turn. The suites are fetched, if a reader needs them, after the first stage."""
        for stage in Stage:
            if stage is Stage.RESULTS and self.needs_suites:
                self.learn_suites(fetch_suites())
            yield self.items(stage)

    def items(self, stage: Stage) -> Iterator[Content]:
        for document, reader in self._documents:
            if reader.stage is stage and not self.summary.cut_short:
                # A shallow copy: what readers learn is still shared.
                reading = replace(self._reading, options=document.options or self._reading.options)
                try:
                    if reader in READERS and (warning := document.encoding_warning):
                        self.summary.note(Notice(warning))
                    for item in reader.read(document, reading):
                        if isinstance(item, Remark):
                            self.summary.note(item)
                            if self.summary.problem_count > MOST_LISTED and not self._skip_invalid:
                                self.summary.cut_short = True
                                return
                        elif isinstance(item, Run) and reading.options.branch:
                            yield self._on_branch(item, reading.options.branch)
                        else:
                            yield item
                except Unreadable as error:
                    self._note_unreadable(error)

    def _on_branch(self, run: Run, branch: str) -> Run:
        """As with every option, what a document itself says wins."""
        if (own := branch_of(run.manifest)) is None:
            return replace(run, manifest=on_branch(run.manifest, branch))
        if own != branch:
            self.summary.note(
                Notice(
                    f"{run.place.document}: runs that name the branch {own!r} keep it, and don't get {branch!r}."
                )
            )
        return run

    def _note_unreadable(self, error: Unreadable) -> None:
        self.broken = True
        self.summary.problem_count += 1
        self.summary.problems.append(error.problem)
