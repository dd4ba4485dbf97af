"""The definitions that go with traces."""

from collections.abc import Iterator
from typing import Any

from ...catalog.errors import Invalid
from ...catalog.manifests import Manifest
from ..files.documents import Document
from ..items import Item, Operation
from ..mapping.checking import each_record
from ..mapping.definitions import REFERENCE_LABEL, Definition, operation_of
from ..options import NeedsOptions, ReadOptions, Suggestion
from ..reading import COMMON_OPTIONS, Reader, Reading


def _recognises(document: Document, first: Any) -> bool:
    return isinstance(first, dict) and len(first.keys() & {"op_type", "axes", "inputs", "outputs"}) >= 3


def distinct_operation(definition: Definition, reading: Reading) -> Operation:
    """A digest covers only the signature, so ReLU and softmax would otherwise be ranked against each other."""
    operation = operation_of(definition, keep_apart=reading.options.keep_apart)
    new = operation.manifest
    for other in (*reading.definitions.values(), *(suite.operation for suite in reading.suites.values())):
        if other.digest == new.digest and other.title != new.title and _reference(other) != _reference(new):
            raise NeedsOptions(
                f"{new.title} and {other.title} have one signature but different reference code, so their "
                "results would be ranked together.",
                Suggestion(ReadOptions(keep_apart=True), "To make each an operation of its own"),
            )
    return operation


def _reference(operation: Manifest) -> str | None:
    labels: dict[str, str] = operation.metadata.get("labels", {})
    return labels.get(REFERENCE_LABEL)


def _items(record: Any, reading: Reading) -> list[Item]:
    definition, notices = Definition.read(record, "A definition")
    operation = distinct_operation(definition, reading)
    if (
        reading.definitions.setdefault(definition.name, operation.manifest).digest
        != operation.manifest.digest
    ):
        raise Invalid(f"this import holds two different definitions of {definition.name}. Keep one of them.")
    return [*notices, operation]


def _read(document: Document, reading: Reading) -> Iterator[Item]:
    return each_record(document, lambda record, place: _items(record, reading))


READER = Reader("a kernel definition", _recognises, _read, options=COMMON_OPTIONS | {"keep_apart"})
