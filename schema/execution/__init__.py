"""From the text of an operation to its answer: limits, validation, execution and masking."""

from .errors import RequestError
from .limits import Limits
from .operation import Operation
from .service import Response, Service

__all__ = ["Limits", "Operation", "RequestError", "Response", "Service"]
