"""The floor: a Starlette route and one statement for each query, with no GraphQL, limits or log."""

import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import asyncpg
import orjson
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

STATEMENTS = {
    "dossier": """
        SELECT r.digest, r.name, r.title, r.status, r.observed_at, r.published_at, r.benchmark, r.evidence_level,
               r.rank, r.value, g.metric, g.statistic, g.unit, g.title AS group_title, g.ranked_count,
               leader.digest AS leader, leader.name AS leader_name, leader.value AS leader_value,
               i.name AS implementation, i.revision, i.language, p.slug AS project, p.name AS project_name,
               w.digest AS workload, o.name AS operation, o.family, t.name AS protocol, t.harness, t.timer,
               e.gpu, e.architecture, e.cuda_toolkit, s.slug AS source, s.name AS source_name, s.license
        FROM peer.run r
        LEFT JOIN peer.comparison_group g ON g.id = r.group_id
        LEFT JOIN peer.run leader ON leader.id = g.leader_id
        LEFT JOIN peer.implementation i ON i.id = r.implementation_id
        LEFT JOIN peer.project p ON p.id = i.project_id
        LEFT JOIN peer.workload w ON w.id = r.workload_id
        LEFT JOIN peer.operation o ON o.digest = w.operation_digest
        LEFT JOIN peer.protocol t ON t.id = r.protocol_id
        LEFT JOIN peer.environment e ON e.id = r.environment_id
        LEFT JOIN peer.source s ON s.id = r.source_id
        WHERE r.digest = $1""",
    "leaderboard": """
        SELECT s.rank, s.tied, s.value, s.ratio_to_leader, r.digest, r.name, r.observed_at, r.evidence_level,
               i.name AS implementation, p.name AS project
        FROM peer.standing s
        LEFT JOIN peer.run r ON r.id = s.run_id
        LEFT JOIN peer.implementation i ON i.id = r.implementation_id
        LEFT JOIN peer.project p ON p.id = i.project_id
        WHERE s.group_id = (SELECT id FROM groups WHERE digest = $1::text)
        ORDER BY s.sort_value, s.evidence DESC, s.observed_at, s.digest LIMIT 50""",
}


async def answer(request: Request) -> Response:
    ref = orjson.loads(await request.body())["variables"]["ref"]
    rows = await request.state.pool.fetch(STATEMENTS[request.path_params["query"]], ref)
    return Response(orjson.dumps({"data": [dict(row) for row in rows]}), media_type="application/json")


async def _leave_as_it_is(connection: asyncpg.Connection) -> None:
    """asyncpg would send a statement to reset each connection that comes back."""


@asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[dict[str, object]]:
    async with asyncpg.create_pool(
        os.environ["DATABASE_URL"], reset=_leave_as_it_is, server_settings={"jit": "off"}
    ) as pool:
        yield {"pool": pool}


if __name__ == "__main__":
    app = Starlette(routes=[Route("/{query}", answer, methods=["POST"])], lifespan=lifespan)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        config = uvicorn.Config(app, loop="uvloop", http="httptools", access_log=False, proxy_headers=False)
        uvicorn.Server(config).run([listener])
