"""Running operations for a caller, in the same way whatever the transport."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from ...catalog.errors import Unavailable
from ...catalog.roles import Account
from ...schema.execution import Operation, Response, Service
from ..guards.callers import Caller, Callers
from ..guards.workload import Workload
from .parameters import Call, Calls
from .replies import has_error

MAX_LOGGED_NAME = 100


class ReplicatedService(Service):
    """A query whose replica failed under it is run again, whole, on the primary."""

    async def execute(
        self, operation: Operation, variables: dict[str, Any] | None, viewer: Account | None
    ) -> Response:
        response = await super().execute(operation, variables, viewer)
        if operation.kind == "query" and has_error(response, Unavailable.code):
            with self.catalog.database.without_replicas():
                return await super().execute(operation, variables, viewer)
        return response


class Operations:
    def __init__(self, service: Service, callers: Callers, workload: Workload) -> None:
        self.callers = callers
        self.workload = workload
        self._service = service
        self._calls = Calls(service)

    def prepare(self, parameters: object, notes: dict[str, object]) -> Call:
        call = self._calls.prepare(parameters)
        if call.operation.name:
            notes["operation"] = call.operation.name[:MAX_LOGGED_NAME]
        return call

    async def execute(self, call: Call, caller: Caller, notes: dict[str, object]) -> Response:
        if call.operation.kind == "mutation":
            async with self.workload.turn_to_write():
                response = await self._service.execute(call.operation, call.variables, caller.account)
        else:
            response = await self._service.execute(call.operation, call.variables, caller.account)
        if "errors" in response:
            notes["error"] = response["errors"][0]["extensions"]["code"]
            # What a mutation did get done must be told. Half the answer to a query is of no use.
            if call.operation.kind == "query" and has_error(response, Unavailable.code):
                return _only_the_outage(response)
        return response

    async def subscribe(self, call: Call, caller: Caller) -> AsyncGenerator[Response, None]:
        """Events are read only as fast as the caller takes them. The rest wait in the database."""
        responses = self._service.subscribe(call.operation, call.variables, caller.account)
        async with aclosing(responses):
            async for response in responses:
                await self.callers.confirm(caller)
                if has_error(response, Unavailable.code):
                    # With this event's cursor, or a later one, the client would resume past what it lacks.
                    yield _only_the_outage(response)
                    return
                yield response


def _only_the_outage(response: Response) -> Response:
    outage = next(error for error in response["errors"] if error["extensions"]["code"] == Unavailable.code)
    return {**response, "data": None, "errors": [outage]}
