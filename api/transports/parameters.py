"""Reading a request's parameters from JSON or from a URL, with Apollo's automatic persisted queries."""

import sys
from dataclasses import dataclass
from hashlib import sha256
from typing import Any
from urllib.parse import parse_qsl

import orjson
from cachetools import LRUCache

from ...schema.execution import Operation, Service
from ..refusals import Reason, Refusal
from ..settings import MIB

PERSISTED_QUERY_BYTES = 4 * MIB
# What Python spends on a cache entry, apart from its contents.
ENTRY_BYTES = 800
MAX_URL_PARAMETERS = 50

_TYPES = (
    ("query", str, "a string"),
    ("operationName", str, "a string"),
    ("variables", dict, "an object"),
    ("extensions", dict, "an object"),
)


@dataclass(slots=True)
class Call:
    """A prepared operation, and the variables that one request gives it."""

    operation: Operation
    variables: dict[str, Any] | None


def bad_request(message: str) -> Refusal:
    return Refusal(Reason.BAD_REQUEST, message)


def from_json(text: bytes | str, what: str) -> Any:
    """orjson refuses invalid UTF-8, lone surrogates, endless numbers and deep nesting, all in linear time."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise bad_request(f"{what} is not valid JSON: {error}.") from None


def from_url(query_string: bytes) -> dict[str, Any]:
    try:
        pairs = parse_qsl(query_string.decode(), errors="strict", max_num_fields=MAX_URL_PARAMETERS)
    except UnicodeDecodeError:
        raise bad_request("The URL's parameters are not valid UTF-8.") from None
    except ValueError:
        raise bad_request(f"The URL has more than {MAX_URL_PARAMETERS} parameters.") from None
    return {
        name: from_json(value, f"`{name}`") if name in ("variables", "extensions") else value
        for name, value in pairs
    }


class CallPreparer:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._persisted = LRUCache[str, str](
            PERSISTED_QUERY_BYTES, lambda query: sys.getsizeof(query) + ENTRY_BYTES
        )

    def prepare(self, parameters: Any) -> Call:
        if type(parameters) is not dict:
            batch = " Batches are not supported." if type(parameters) is list else ""
            raise bad_request(f'The request must be a JSON object, such as {{"query": "…"}}.{batch}')
        for name, expected, description in _TYPES:
            value = parameters.get(name)
            if value is not None and type(value) is not expected:
                raise bad_request(f"`{name}` must be {description}.")

        query = parameters.get("query")
        extensions = parameters.get("extensions")
        if extensions and extensions.get("persistedQuery") is not None:
            query = self._persisted_query(extensions["persistedQuery"], query)
        if query is None:
            raise bad_request("The request has no `query`.")
        operation = self._service.prepare(query, parameters.get("operationName") or None)
        return Call(operation, parameters.get("variables"))

    def _persisted_query(self, extension: object, query: str | None) -> str:
        match extension:
            case {"version": 1, "sha256Hash": str(digest)}:
                digest = digest.lower()
            case _:
                raise bad_request('`persistedQuery` must be {"version": 1, "sha256Hash": "…"}.')
        if query is None:
            query = self._persisted.get(digest)
            if query is None:
                raise Refusal(Reason.PERSISTED_QUERY_NOT_FOUND, "PersistedQueryNotFound")
        elif sha256(query.encode()).hexdigest() == digest:
            if (
                sys.getsizeof(query) <= PERSISTED_QUERY_BYTES // 8
            ):  # A larger one would evict too many others.
                self._persisted[digest] = query
        else:
            raise bad_request("`sha256Hash` is not the SHA-256 of `query`.")
        return query
