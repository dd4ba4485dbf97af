"""A served catalog, asked through its API and watched through its database."""

import asyncio
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import asyncpg
import httpx

from ..catalogs import GIANT_WITH_INTERVALS, GIANT_WITHOUT_INTERVALS
from ..load import BadResponse
from ..serving import Server, kernelrank_server

# PostgreSQL plans a prepared statement afresh five times, and from then on may keep one plan for all values.
REPEATS = 8
_COUNTED = 3

ORDINARY_GROUPS = f"""
    SELECT g.*, o.slug AS operation FROM groups g JOIN operations o ON o.id = g.operation_id
    WHERE o.slug NOT IN ('{GIANT_WITH_INTERVALS}', '{GIANT_WITHOUT_INTERVALS}')"""
GIANT_GROUPS = f"SELECT id FROM groups EXCEPT SELECT id FROM ({ORDINARY_GROUPS}) ordinary"


@dataclass(frozen=True)
class Subject:
    database_url: str
    server: Server
    client: httpx.Client
    connection: asyncpg.Connection
    runner: asyncio.Runner
    repeats: int

    def sql(self, statement: str, *arguments: object) -> list[asyncpg.Record]:
        rows: list[asyncpg.Record] = self.runner.run(self.connection.fetch(statement, *arguments))
        return rows

    def column(self, statement: str, *arguments: object) -> list[Any]:
        return [row[0] for row in self.sql(statement, *arguments)]

    def ask(self, query: str, *, token: str | None = None, **variables: object) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        body = {"query": query, "variables": variables}
        answer = self.client.post(self.server.graphql_url, json=body, headers=headers).json()
        if "errors" in answer:
            raise BadResponse(answer["errors"][0]["message"])
        data: dict[str, Any] = answer["data"]
        return data

    def settled_and_slowest(self, work: Callable[[], object]) -> tuple[float, float]:
        """In milliseconds: the median of the last few times, and the slowest of all."""
        times = [milliseconds(work) for _ in range(self.repeats)]
        return statistics.median(times[-_COUNTED:]), max(times)

    def only_group_of(self, operation: str) -> str:
        groups = self.ask(f'{{ operation(ref: "{operation}") {{ groups {{ nodes {{ id }} }} }} }}')
        [group] = groups["operation"]["groups"]["nodes"]
        return str(group["id"])


@contextmanager
def served(database_url: str, repeats: int) -> Iterator[Subject]:
    """With no response cache, which would answer every repeated question."""
    with (
        kernelrank_server(database_url, response_cache=0) as server,
        httpx.Client(timeout=120, trust_env=False) as client,
        asyncio.Runner() as runner,
    ):
        connection = runner.run(asyncpg.connect(database_url, server_settings={"jit": "off"}))
        try:
            yield Subject(database_url, server, client, connection, runner, repeats)
        finally:
            runner.run(connection.close())


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000
