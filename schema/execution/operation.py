"""An operation that has passed every check that needs no variables, and what is remembered about it."""

from collections.abc import Iterator
from typing import Any, cast

import graphql
from cachetools import FIFOCache
from graphql import (
    FieldNode,
    FragmentSpreadNode,
    InlineFragmentNode,
    NonNullTypeNode,
    NullValueNode,
    OperationDefinitionNode,
    VariableNode,
)

from .cost import PAGE_ARGUMENTS
from .errors import Code, RequestError
from .parsing import Parsed
from .plan import Plan
from .read_plan import ReadPlan
from .string_variables import Signatures
from .values import fault_of_text

Selection = FieldNode | InlineFragmentNode | FragmentSpreadNode

# How many costs and plans are kept for one operation, where its variables lead to several.
MAX_VARIANTS = 8


class Operation:
    """`cacheable` is false when the answer can change while the catalog's version stays the same."""

    def __init__(self, query: str, name: str | None, parsed: Parsed) -> None:
        self.key = (query, name)
        self.document = parsed.document
        self.fragments = parsed.fragments
        self.definition = _chosen(parsed, name)
        self.kind: str = self.definition.operation.value
        self.name = self.definition.name.value if self.definition.name else None

        selections = list(self._selections())
        fields = [selection for selection in selections if isinstance(selection, FieldNode)]
        self.cacheable = not any(self._changes_unannounced(field) for field in fields)
        self.page_variables = _variables(
            [a.value for field in fields for a in field.arguments or () if a.name.value in PAGE_ARGUMENTS]
        )
        self.condition_variables = _variables(
            [
                a.value
                for selection in selections
                for d in selection.directives or ()
                for a in d.arguments or ()
            ]
        )

        self.reads = ReadPlan(frozenset(), True, None)
        self.text_variables: Signatures | None = None
        self.costs: FIFOCache[tuple[Any, ...], int] = FIFOCache(MAX_VARIANTS)
        self.plans: FIFOCache[tuple[Any, ...], Plan | None] = FIFOCache(MAX_VARIANTS)

    def root_fields(self) -> set[str]:
        names = {each.name.value for each in self._selections(nested=False) if isinstance(each, FieldNode)}
        return names - {"__typename"}

    def _selections(self, *, nested: bool = True) -> Iterator[Selection]:
        """Every selection that the operation reaches, with each fragment read once."""
        unread = dict(self.fragments)
        pending = [self.definition.selection_set]
        while pending:
            for selection in cast(tuple[Selection, ...], pending.pop().selections):
                yield selection
                if isinstance(selection, FragmentSpreadNode):
                    if fragment := unread.pop(selection.name.value, None):
                        pending.append(fragment.selection_set)
                elif selection.selection_set and (nested or isinstance(selection, InlineFragmentNode)):
                    pending.append(selection.selection_set)

    def _changes_unannounced(self, field: FieldNode) -> bool:
        # A preview that ran out of time says so in its data, and may succeed when it is sent again.
        return field.name.value == "preview" or self._reads_the_clock(field)

    def _reads_the_clock(self, field: FieldNode) -> bool:
        if field.name.value != "citation":
            return False
        date = next((a.value for a in field.arguments or () if a.name.value == "accessedAt"), NullValueNode())
        if isinstance(date, VariableNode):
            types = {d.variable.name.value: d.type for d in self.definition.variable_definitions or ()}
            return not isinstance(types[date.name.value], NonNullTypeNode)
        return isinstance(date, NullValueNode)


def _variables(values: list[graphql.ValueNode]) -> tuple[str, ...]:
    return tuple({value.name.value for value in values if isinstance(value, VariableNode)})


def _chosen(parsed: Parsed, name: str | None) -> OperationDefinitionNode:
    if definition := graphql.get_operation_ast(parsed.document, name):
        return definition
    if name is None:
        message = "The query has several operations. Choose one with `operationName`."
    elif fault := fault_of_text(name):
        message = f"The operation's name holds {fault}."
    else:
        message = f"The query has no operation named '{name}'."
    raise RequestError(Code.OPERATION_RESOLUTION_FAILURE, message)
