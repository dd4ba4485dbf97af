"""Running operations for a caller, in the same way whatever the transport."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from ...catalog.errors import Unavailable
from ...catalog.roles import Account, Action, may
from ...schema.execution import Operation, Response, Service
from ...schema.trust.reports import writes_only_reports
from ..guards.callers import Caller, Callers
from ..guards.capacity import Capacity
from .parameters import Call, CallPreparer
from .replies import has_error

MAX_LOGGED_NAME = 100


class ReplicatedService(Service):
    """A query whose replica failed under it is run again, whole, on the primary."""

    async def execute(
        self, operation: Operation, variables: dict[str, Any] | None, viewer: Account | None
    ) -> Response:
        # Reports raise no version, so nothing tells whether a replica has them.
        if may(viewer, Action.READ_PRIVATE):
            with self.catalog.database.without_replicas():
                return await super().execute(operation, variables, viewer)
        response = await super().execute(operation, variables, viewer)
        if operation.kind == "query" and has_error(response, Unavailable.code):
            with self.catalog.database.without_replicas():
                return await super().execute(operation, variables, viewer)
        return response


class OperationRunner:
    def __init__(self, service: Service, callers: Callers, capacity: Capacity) -> None:
        self.callers = callers
        self.capacity = capacity
        self._service = service
        self._preparer = CallPreparer(service)

    def prepare(self, parameters: object, log_fields: dict[str, object]) -> Call:
        call = self._preparer.prepare(parameters)
        if call.operation.name:
            log_fields["operation"] = call.operation.name[:MAX_LOGGED_NAME]
        return call

    async def execute(self, call: Call, caller: Caller, log_fields: dict[str, object]) -> Response:
        # A report must not wait for a write slot, whose holders may be waiting behind an import.
        if call.operation.kind == "mutation" and not writes_only_reports(call.operation):
            async with self.capacity.write_slot():
                response = await self._service.execute(call.operation, call.variables, caller.account)
        else:
            response = await self._service.execute(call.operation, call.variables, caller.account)
        if "errors" in response:
            log_fields["error"] = response["errors"][0]["extensions"]["code"]
            # A mutation must report the writes that it made. A query's partial data is dropped.
            if call.operation.kind == "query" and has_error(response, Unavailable.code):
                return _outage_response(response)
        return response

    async def subscribe(self, call: Call, caller: Caller) -> AsyncGenerator[Response, None]:
        """Events are read only as fast as the caller takes them. The rest wait in the database."""
        responses = self._service.subscribe(call.operation, call.variables, caller.account)
        async with aclosing(responses):
            async for response in responses:
                await self.callers.confirm(caller)
                if has_error(response, Unavailable.code):
                    # With this event's cursor, or a later one, the client would resume past what it lacks.
                    yield _outage_response(response)
                    return
                yield response


def _outage_response(response: Response) -> Response:
    outage = next(error for error in response["errors"] if error["extensions"]["code"] == Unavailable.code)
    return {**response, "data": None, "errors": [outage]}
