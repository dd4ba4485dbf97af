"""`kernelrank query` and `kernelrank schema`."""

import sys
from dataclasses import replace
from math import inf
from typing import Annotated

import orjson
from typer import Argument, Exit, Option

from ..api.settings import read_settings
from ..catalog.digests import Json
from ..catalog.errors import Invalid
from ..db.trust.accounts import authenticate
from ..ingest.demo import demo_documents
from ..ingest.publish import publish
from ..schema.context import Catalog
from ..schema.execution import Service
from ..schema.root import schema
from .catalog import with_catalog
from .terminal import show, show_json


def query(
    text: Annotated[str, Argument(metavar="QUERY", help="A GraphQL operation, or - to read it from stdin.")],
    variables: Annotated[str, Option(metavar="JSON", help="Its variables, as a JSON object.")] = "{}",
    token: Annotated[str | None, Option(help="Act as this token's account.")] = None,
    demo: Annotated[bool, Option("--demo", help="Ask the demo's database.")] = False,
) -> None:
    """Run one operation, with no server, and print its answer. It fails if the answer has errors."""
    values = _object_in(variables)
    operation = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace") if text == "-" else text

    async def work(catalog: Catalog) -> Json:
        pool = catalog.database.primary
        if demo:
            await publish(pool, demo_documents())
        viewer = None if token is None else await authenticate(pool, token)
        # The budgets keep one request from stalling others, and here there are none.
        limits = replace(read_settings().limits, server_seconds=inf, database_seconds=inf, response_bytes=inf)
        return await Service(schema, catalog, limits).query(operation, values, viewer)

    answer = with_catalog(work, demo=demo)
    show_json(answer)
    if "errors" in answer:
        raise Exit(1)


def print_schema() -> None:
    """Print the GraphQL schema."""
    show(str(schema))


def _object_in(text: str) -> Json:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise Invalid(f"--variables is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise Invalid('--variables should be a JSON object, such as {"ref": "fe607784"}.')
    return value
