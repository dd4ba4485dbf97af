"""The formats. To add one, write its reader and list it here."""

from ..documents import Document, Unreadable
from ..items import Place
from ..reading import Reader
from ..records import first_record
from . import export, manifests, run_page

READERS = (export.READER, manifests.READER, run_page.READER)


def reader_for(document: Document) -> Reader:
    """A format is told from content, never from a file's name."""
    if not document.head.strip():
        raise Unreadable(Place(document.name), "the file is empty.")
    first, failure = None, None
    try:
        first = first_record(document)
    except Unreadable as error:
        # A table's title can look like the start of YAML.
        failure = error
    for reader in READERS:
        if reader.recognises(document, first):
            return reader
    formats = ", ".join(reader.name for reader in READERS)
    raise failure or Unreadable(Place(document.name), f"the format is not one of these: {formats}.")
