"""graphql-core's own executor, for the source of a subscription's events and whatever has no compiled plan."""

import asyncio
from collections.abc import AsyncGenerator
from inspect import isawaitable
from typing import Any, cast

import graphql
from graphql import ExecutionResult
from graphql.execution import Executor, create_source_event_stream
from graphql.execution.collect_fields import FragmentDetails

from .operation import Operation
from .plan import Request


async def execute_stock(operation: Operation, request: Request, root: object = None) -> ExecutionResult:
    executor = _executor(operation, request, root)
    try:
        result = executor.execute_operation()
        result = await result if isawaitable(result) else result
        # The siblings of a failed field run on in the background, and must not outlive the session.
        while executor.background_futures:
            await asyncio.wait(executor.background_futures)
        return cast(ExecutionResult, result)
    finally:
        for future in executor.background_futures:
            future.cancel()


async def open_events(operation: Operation, request: Request) -> AsyncGenerator[Any, None] | ExecutionResult:
    """The events that a subscription's resolver yields, or the errors that kept it from starting."""
    events = create_source_event_stream(_executor(operation, request, None))
    return cast(
        "AsyncGenerator[Any, None] | ExecutionResult", await events if isawaitable(events) else events
    )


def _executor(operation: Operation, request: Request, root: object) -> Executor[Any]:
    """Made directly, for `Executor.build` would coerce the variables again."""
    return Executor(
        schema=request.schema,
        fragment_definitions=operation.fragments,
        fragments={name: FragmentDetails(fragment) for name, fragment in operation.fragments.items()},
        root_value=root,
        context_value=request.context,
        operation=operation.definition,
        variable_values=request.variables,
        field_resolver=graphql.default_field_resolver,
        type_resolver=graphql.default_type_resolver,
        subscribe_field_resolver=graphql.default_field_resolver,
    )
