"""The one way to run an operation."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from inspect import isawaitable
from typing import Any

import graphql
import strawberry
from graphql import ExecutionResult, GraphQLError
from graphql.execution import get_variable_values

from ...catalog.errors import KernelrankError
from ...catalog.roles import Account
from ...db.session import Session
from ..context import Catalog, Context
from .errors import Code, RequestError, shown
from .limits import Limits
from .operation import Operation

Response = dict[str, Any]
DEFAULT_LIMITS = Limits()


class Service:
    def __init__(self, schema: strawberry.Schema, catalog: Catalog, limits: Limits = DEFAULT_LIMITS) -> None:
        self.catalog = catalog
        self.limits = limits
        self._schema = schema._schema

    def prepare(self, query: str, operation_name: str | None = None) -> Operation:
        try:
            document = graphql.parse(query, max_tokens=self.limits.tokens)
        except GraphQLError as error:
            raise RequestError(Code.GRAPHQL_PARSE_FAILED, error) from None
        if errors := graphql.validate(self._schema, document):
            raise RequestError(Code.GRAPHQL_VALIDATION_FAILED, *errors)
        definition = graphql.get_operation_ast(document, operation_name)
        if definition is None:
            raise RequestError(Code.OPERATION_RESOLUTION_FAILURE, "Name one of the document's operations.")
        name = definition.name.value if definition.name else None
        return Operation(definition.operation.value, name, "citation" not in query, document, definition)

    async def execute(
        self, operation: Operation, variables: dict[str, Any] | None, viewer: Account | None
    ) -> Response:
        self._check(operation, variables)
        database = self.catalog.database
        pool = await database.pool_for_reading() if operation.kind == "query" else database.primary
        context = Context(self.catalog, Session(pool), viewer)
        try:
            result = graphql.execute(
                self._schema, operation.document, None, context, variables, operation.name
            )
            return _response(await result if isawaitable(result) else result)
        finally:
            with suppress(KernelrankError):
                await context.reset()

    async def subscribe(
        self, operation: Operation, variables: dict[str, Any] | None, viewer: Account | None
    ) -> AsyncGenerator[Response, None]:
        self._check(operation, variables)
        context = Context(self.catalog, Session(self.catalog.database.primary), viewer)
        try:
            stream: Any = graphql.subscribe(
                self._schema, operation.document, None, context, variables, operation.name
            )
            stream = await stream if isawaitable(stream) else stream
            if isinstance(stream, ExecutionResult):
                yield _response(stream)
                return
            async with aclosing(stream):
                async for result in stream:
                    await context.session.close()
                    yield _response(result)
        except KernelrankError as error:
            yield _response(ExecutionResult(None, [graphql.located_error(error)]))
        finally:
            with suppress(KernelrankError):
                await context.reset()

    async def query(
        self, query: str, variables: dict[str, Any] | None = None, viewer: Account | None = None
    ) -> Response:
        try:
            return await self.execute(self.prepare(query), variables, viewer)
        except RequestError as error:
            return {"errors": error.errors}

    def _check(self, operation: Operation, variables: dict[str, Any] | None) -> None:
        definitions = operation.definition.variable_definitions or ()
        values = get_variable_values(self._schema, definitions, variables or {})
        if isinstance(values, list):
            raise RequestError(Code.BAD_USER_INPUT, *values)


def _response(result: ExecutionResult) -> Response:
    errors = {"errors": shown(result.errors)} if result.errors else {}
    return {"data": result.data, **errors, "extensions": {"cost": 0}}
