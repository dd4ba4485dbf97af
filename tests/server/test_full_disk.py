"""A database whose disk refuses writes."""

import asyncio

from kernelrank.db import database
from support.postgres import psql
from support.server import bearer, eventually, running_server
from support.serving import new_token

# PostgreSQL's own error, which a test can't have a real disk give without the right to mount one.
FULL = """
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device'; END $$;
    CREATE TRIGGER refuse BEFORE INSERT ON runs EXECUTE FUNCTION refuse()"""
PUBLISH = """mutation { runsPublish(documents: [{name: "a.csv", content:
    "operation,implementation,gpu,date,median_us\\ngemm,ours,H100,2026-08-01,10"}]) { added } }"""


def test_the_error_the_log_and_readiness_all_tell_of_it(cluster, empty_database_url):
    with running_server(empty_database_url) as server:
        headers = bearer(asyncio.run(new_token(empty_database_url)))
        psql(cluster, empty_database_url, FULL)
        refused = server.http.post("/graphql", json={"query": PUBLISH}, headers=headers)
        assert (refused.status_code, "disk is full" in refused.text) == (503, True)
        ready = server.http.get("/readyz")
        assert (ready.status_code, ready.json()["databases"]) == (503, {"primary": "disk full"})
        eventually(lambda: "No space left on device" in server.output.read_text())


async def test_the_probe_writes_to_the_disk_and_an_old_failure_is_forgotten(api):
    api.pool.disk_full_at = asyncio.get_running_loop().time() - database.DISK_FULL_SECONDS - 1
    assert not await api.database.disk_is_full()
    *settings, query = database._DISK_PROBE.split(";")
    async with api.pool.acquire() as connection, connection.transaction():
        await connection.execute(";".join(settings))
        plan = await connection.fetch(f"EXPLAIN (ANALYZE, BUFFERS) {query}")
    assert any("temp read=" in line and "written=" in line for (line,) in plan)
