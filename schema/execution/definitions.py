"""The way back from graphql-core's types to the Strawberry definitions that they were built from."""

from graphql import GraphQLField, GraphQLObjectType
from strawberry.schema.schema_converter import GraphQLCoreConverter
from strawberry.types.field import StrawberryField

_BACKREF = GraphQLCoreConverter.DEFINITION_BACKREF


def strawberry_field(field: GraphQLField) -> StrawberryField | None:
    """None for the fields of introspection."""
    return field.extensions.get(_BACKREF)


def python_class(type_: GraphQLObjectType) -> type:
    origin: type = type_.extensions[_BACKREF].origin
    return origin
