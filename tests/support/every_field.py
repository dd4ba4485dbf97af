"""Selections of every field of a schema's types, and the differences between two answers to one of them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import graphql
from graphql import GraphQLSchema

_ACCESSED = 'accessedAt: "2026-09-01T00:00:00Z"'
_CITATIONS = [f"format: {style}, {_ACCESSED}" for style in ("TEXT", "BIBTEX", "CSL_JSON")]
# The arguments with which a field is selected, once for each. Other fields are selected once, with none.
_ARGUMENTS = {
    "Run.citation": _CITATIONS,
    "Board.citation": _CITATIONS,
    "Run.sourceMetric": ['name: "sol_score"', 'name: "absent"'],
    "Run.rankAsOf": [
        'asOf: {at: "2026-03-04T23:00:00Z"}',
        'asOf: {at: "2100-01-01T00:00:00Z", clock: RECORDED}',
    ],
    "ComparisonGroup.placement": [],  # Its value must be in the group's unit, so it is asked for separately.
    "ComparisonGroup.related": ["first: 3"],
    "ComparisonGroup.standings": ["first: 4"],
    "Board.standings": ["last: 4"],
    "Operation.groups": ["first: 3"],
    "Project.runs": ["first: 3"],
}


class Selections:
    """A selection's depth is how many more nodes it enters. At depth 0 it has only the scalars of a node."""

    def __init__(self, schema: GraphQLSchema, without: frozenset[str] = frozenset()) -> None:
        self.schema = schema
        self._without = without
        self._fragments: dict[str, str] = {}

    def of(self, type_name: str, depth: int = 1) -> str:
        name = f"{type_name}{depth}"
        if name not in self._fragments:
            selected = self.schema.get_type(type_name)
            if graphql.is_abstract_type(selected):
                fields = [
                    f"... {self.of(each.name, depth)}" for each in self.schema.get_possible_types(selected)
                ]
            else:
                fields = self.fields(type_name, depth)
            self._fragments[name] = f"fragment {name} on {type_name} {{ __typename {' '.join(fields)} }}"
        return f"{{ ...{name} }}"

    def fields(self, type_name: str, depth: int) -> list[str]:
        parent, found = self.schema.get_type(type_name), []
        for name, field in parent.fields.items():
            below = graphql.get_named_type(field.type)
            is_leaf, is_node = graphql.is_leaf_type(below), "id" in parent.fields
            if name in self._without or (is_node and depth == 0 and not is_leaf):
                continue
            # An edge's node repeats `nodes`, so its scalars are enough.
            inner_depth = 0 if name == "edges" else depth - is_node
            inner = "" if is_leaf else self.of(below.name, inner_depth)
            if (arguments := _ARGUMENTS.get(f"{type_name}.{name}")) is not None:
                # Fields of two types may meet in one selection, so the alias names the type too.
                found += [
                    f"{name}_{type_name}{n}: {name}({each}) {inner}" for n, each in enumerate(arguments)
                ]
            else:
                found.append(f"{name}_{type_name}: {name} {inner}")
        return found

    def document(self, operation: str) -> str:
        """The operation with the fragments that it uses."""
        text, used = operation, set()
        while wanted := {name for name in self._fragments if f"...{name} " in text} - used:
            text += "".join(f"\n{self._fragments[name]}" for name in sorted(wanted))
            used |= wanted
        return text


def _field(parent: dict[str, Any], key: str) -> str:
    return f"{parent.get('__typename', '')}.{key.partition('_')[0]}"


def fields_with_values(answer: Any) -> set[str]:
    """As `Type.field`, those that are somewhere neither null nor empty."""
    if isinstance(answer, list):
        return set().union(*map(fields_with_values, answer))
    if not isinstance(answer, dict):
        return set()
    filled = {_field(answer, key) for key, value in answer.items() if value not in (None, [], {})}
    return filled.union(*map(fields_with_values, answer.values()))


class Difference(NamedTuple):
    field: str
    was: Any
    now: Any
    path: str


def differences(was: Any, now: Any, field: str = "", path: str = "") -> Iterator[Difference]:
    """Types count too, so 1 is neither 1.0 nor true."""
    if isinstance(was, dict) and isinstance(now, dict) and was.keys() == now.keys():
        for key, value in was.items():
            inner = _field(was, key) if "__typename" in was else field
            yield from differences(value, now[key], inner, f"{path}.{key}")
    elif isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        for index, pair in enumerate(zip(was, now, strict=True)):
            yield from differences(*pair, field, f"{path}[{index}]")
    elif type(was) is not type(now) or was != now:
        yield Difference(field, was, now, path)
