"""An operation that has passed every check that needs no variables."""

from dataclasses import dataclass

from graphql import DocumentNode, OperationDefinitionNode


@dataclass(slots=True, eq=False)
class Operation:
    kind: str
    name: str | None
    cacheable: bool
    document: DocumentNode
    definition: OperationDefinitionNode
