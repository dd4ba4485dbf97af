"""Files as the API's `DocumentInput`s, and the API's messages about them in the terms of the command line."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

from ..catalog.digests import Json
from ..catalog.errors import Invalid
from ..catalog.uploads import MOST_DOCUMENTS
from ..ingest.files.documents import Document, Unreadable
from ..ingest.files.records import first_record, records
from ..ingest.flags import with_flags
from ..ingest.formats import READERS, definitions, reader_for, traces
from ..ingest.items import Place, Problem
from ..ingest.options import ReadOptions
from ..ingest.reading import Reader
from ..ingest.stream import prepared


@dataclass
class Sending:
    """`warnings` are what the server can't know, because it gets only decoded text of known formats."""

    documents: list[Json] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # For each document that joins several files, where each of its lines came from.
    origins: dict[str, list[Place]] = field(default_factory=dict)

    def explained(self, message: str) -> str:
        """A message of the API, with flags for options and with the user's own files and lines."""
        for name, places in self.origins.items():
            if (line := re.match(rf"{re.escape(name)}:(\d+)", message)) and int(line[1]) <= len(places):
                message = f"{places[int(line[1]) - 1]}{message[line.end() :]}"
        return with_flags(message)


def sending(given: Sequence[Document]) -> Sending:
    sent = Sending()
    documents = [each for document in given if (each := _to_send(document, sent.warnings))]
    if not documents:
        raise Invalid("\n".join([*sent.warnings, "No file is of a known format."]))
    joined: defaultdict[tuple[str, str], list[Document]] = defaultdict(list)
    for document in documents:
        if len(documents) > MOST_DOCUMENTS and _is_joinable(document, reader := reader_for(document)):
            joined[reader.name, repr(document.options)].append(document)
        else:
            sent.documents.append(_input(document.name, _text_of(document), document))
    for files in joined.values():
        sent.documents.append(_joined(files, sent.origins))
    if len(sent.documents) > MOST_DOCUMENTS:
        raise Invalid(
            f"These are {len(documents):,} files, and one request takes {MOST_DOCUMENTS}. Only traces and "
            "their definitions are joined for you. Put the other results in fewer files, or send them in parts."
        )
    return sent


def _to_send(document: Document, warnings: list[str]) -> Document | None:
    """None for a file that `import` would skip."""
    document, reader = prepared(document, ReadOptions())
    if document.found_in_folder and reader not in READERS:
        warnings.append(f"Skipped a file of no known format, {document.name}.")
        return None
    if warning := document.encoding_warning:
        if first_record(document) is not None:  # JSON and YAML are Unicode by definition.
            return replace(document, encoding="utf-8")
        warnings.append(warning)
    return document


def _text_of(document: Document) -> str:
    text = "".join(document.lines())
    if (position := text.find("\0")) >= 0:
        place = Place(document.name, text.count("\n", 0, position) + 1)
        raise Unreadable(place, "it holds a NUL character, so it is not text or --encoding is needed.")
    return text


def _is_joinable(document: Document, reader: Reader) -> bool:
    """Whether its records mean the same in any file. A table's rows, and a timer's fallback, speak for their file."""
    if reader is traces.READER:
        return not any(map(traces.TIMER_FALLBACK.search, document.lines()))
    return reader is definitions.READER


def _joined(files: list[Document], origins: dict[str, list[Place]]) -> Json:
    """The files' records as JSON lines."""
    name = files[0].name[-150:] + f" and {len(files) - 1:,} more" * (len(files) > 1)
    lines, origins[name] = [], []
    for document in files:
        for record in records(document):
            if isinstance(record, Problem):
                raise Invalid(str(record))
            lines.append(json.dumps(record.value, separators=(",", ":")) + "\n")
            origins[name].append(record.place)
    return _input(name, "".join(lines), files[0])


def _input(name: str, content: str, document: Document) -> Json:
    return {"name": name, "content": content, "options": options_input(document.options or ReadOptions())}


def options_input(options: ReadOptions) -> Json:
    """The API's `ReadOptions`. It has no encoding, for it takes text."""
    given = {
        "project": options.project,
        "revision": options.revision,
        "branch": options.branch,
        "source": options.source,
        "timezone": options.timezone and _zone_name(options.timezone),
        "set": [{"name": name, "value": value} for name, value in options.settings.items()],
        "columns": [{"name": role, "value": column} for role, column in options.columns],
        "value": options.value_column,
        "axes": list(options.axes),
        "labels": list(options.labels),
        "ignore": list(options.ignored_columns),
        "wide": options.wide,
        "wideOperations": options.wide_operations,
        "passing": list(options.passing),
        "dateOrder": options.date_order and options.date_order.value,
        "decimal": options.decimal_mark and options.decimal_mark.value,
        "keepApart": options.keep_apart,
    }
    return {name: value for name, value in given.items() if value}


def _zone_name(zone: tzinfo) -> str:
    return zone.key if isinstance(zone, ZoneInfo) else f"{datetime.now(zone):%z}"
