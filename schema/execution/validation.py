"""The specification's validation rules, with a bound on the time that they take."""

import graphql
from graphql import DocumentNode, GraphQLSchema
from graphql.validation.rules import overlapping_fields_can_be_merged

from .errors import MAX_REQUEST_ERRORS, Code, RequestError

# Fields that share a response name are compared in pairs. The library's own budget for that lets one
# request take far longer; this one still allows dozens of overlapping fragments in one selection.
overlapping_fields_can_be_merged.MAX_COMPLEXITY_BUDGET = 50_000


def validate(schema: GraphQLSchema, document: DocumentNode) -> None:
    errors = graphql.validate(schema, document, max_errors=MAX_REQUEST_ERRORS - 1)
    if errors and errors[-1].message == "Validation aborted.":
        message = "The query repeats the same fields too often to check that they agree. Select each once."
        raise RequestError(Code.QUERY_TOO_LARGE, message)
    if errors:
        raise RequestError(Code.GRAPHQL_VALIDATION_FAILED, *errors)
