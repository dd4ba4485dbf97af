"""What an operation will read, worked out before it runs: which columns, and whether one statement will do."""

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from graphql import (
    FieldNode,
    FragmentSpreadNode,
    GraphQLField,
    GraphQLNamedType,
    GraphQLObjectType,
    GraphQLSchema,
    InlineFragmentNode,
    OperationDefinitionNode,
    SelectionSetNode,
    get_named_type,
)
from strawberry.types.field import StrawberryField

from ...db.reads.projection import Selected, Table
from ..common.rows import CLASS_OF, TABLE_OF
from .cost import Fragments
from .definitions import python_class, strawberry_field

_SEVERAL = 2


class ReadPlan(NamedTuple):
    """`joined` is the list that the root field reads in its own statement, where there is one."""

    selected: Selected
    needs_snapshot: bool
    joined: tuple[GraphQLField, FieldNode] | None


def plan_reads(schema: GraphQLSchema, operation: OperationDefinitionNode, fragments: Fragments) -> ReadPlan:
    """Fields count whether or not a directive skips them."""
    walk = _Walk(schema, fragments)
    statements = walk.selections(
        operation.selection_set, schema.get_root_type(operation.operation), None, None
    )
    joined = walk.joinable[0] if len(walk.joinable) == walk.joining_fields == 1 else None
    return ReadPlan(frozenset(walk.selected), statements - bool(joined) > 1, joined)


class _Walk:
    def __init__(self, schema: GraphQLSchema, fragments: Fragments) -> None:
        self.selected: set[tuple[str, str]] = set()
        self.joinable: list[tuple[GraphQLField, FieldNode]] = []
        self.joining_fields = 0
        self._schema = schema
        self._fragments = fragments
        self._spread: dict[tuple[object, ...], int] = {}

    def selections(
        self,
        selections: SelectionSetNode,
        parent: GraphQLNamedType | None,
        table: Table | None,
        joins: str | None,
    ) -> int:
        """How many statements they may send. `table` is given where a relation led to the parent."""
        statements = 0
        for each in selections.selections:
            if isinstance(each, FieldNode):
                statements += self._field(each, parent, table, joins)
            elif isinstance(each, InlineFragmentNode):
                narrowed = (
                    self._schema.get_type(each.type_condition.name.value) if each.type_condition else parent
                )
                statements += self.selections(each.selection_set, narrowed, table, joins)
            else:
                fragment = self._fragments[cast(FragmentSpreadNode, each).name.value]
                if (key := (fragment.name.value, table, joins)) not in self._spread:
                    narrowed = self._schema.get_type(fragment.type_condition.name.value)
                    self._spread[key] = self.selections(fragment.selection_set, narrowed, table, joins)
                statements += self._spread[key]
        return statements

    def _field(
        self, node: FieldNode, parent: GraphQLNamedType | None, table: Table | None, joins: str | None
    ) -> int:
        if not isinstance(parent, GraphQLObjectType) or node.name.value.startswith("__"):
            return 0  # An interface has only `id`, which is made from columns that are always read.
        definition = parent.fields[node.name.value]
        field = strawberry_field(definition)
        assert field
        table, metadata = table or TABLE_OF.get(python_class(parent)), field.metadata
        for path in metadata.get("reads", "").split():
            self._select(table, path.split("."))
        below: list[Table | None] = [None]
        if table and field.base_resolver is None:
            below = [self._select(table, [field.python_name])]
        elif "any_table" in metadata:
            below = list(_tables_of(get_named_type(definition.type).name))
        if field.python_name == joins:
            self.joinable.append((definition, node))
        self.joining_fields += "joins" in metadata
        inner, returned = node.selection_set, get_named_type(definition.type)
        return _statements(field, returned, metadata) + max(
            self.selections(inner, returned, each, metadata.get("joins")) if inner else 0 for each in below
        )

    def _select(self, table: Table | None, path: list[str]) -> Table | None:
        """Returns the table that the path's last name leads to, if that is a relation."""
        name, *rest = path
        if name[0].isupper():
            for each in _tables_of(name):
                self._select(each, rest)
            return None
        assert table and (name in table.columns or name in table.relations), name
        self.selected.add((table.name, name))
        related = table.relations[name].table if name in table.relations else None
        return self._select(related, rest) if rest else related


def _tables_of(type_name: str) -> list[Table]:
    return [table for table, cls in CLASS_OF.items() if cls.__name__ == type_name]


def _statements(field: StrawberryField, returned: GraphQLNamedType, metadata: Mapping[str, Any]) -> int:
    """A resolver that waits, or gives a list to page through, may send several unless it says otherwise."""
    if "statements" in metadata:
        return int(metadata["statements"])
    return _SEVERAL if field.is_async or returned.name.endswith("Connection") else 0
