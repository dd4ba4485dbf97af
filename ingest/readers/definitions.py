"""The definitions that go with traces."""

from collections.abc import Iterator
from typing import Any

from ...catalog.errors import Invalid
from ..documents import Document
from ..items import Item
from ..mapping.checking import each_record
from ..mapping.definitions import Definition, operation_of
from ..reading import Reader, Reading


def _recognises(document: Document, first: Any) -> bool:
    return isinstance(first, dict) and len(first.keys() & {"op_type", "axes", "inputs", "outputs"}) >= 3


def _items(record: Any, reading: Reading) -> list[Item]:
    definition, notices = Definition.read(record, "A definition")
    operation = operation_of(definition)
    if (
        reading.definitions.setdefault(definition.name, operation.manifest).digest
        != operation.manifest.digest
    ):
        raise Invalid(f"this import holds two different definitions of {definition.name}. Keep one of them.")
    return [*notices, operation]


def _read(document: Document, reading: Reading) -> Iterator[Item]:
    return each_record(document, lambda record, place: _items(record, reading))


READER = Reader("a kernel definition", _recognises, _read)
