"""Reports stay out of the way of the catalog's writes and caches, and those out of theirs."""

import asyncio

import pytest

from kernelrank.db.database import open_database
from kernelrank.db.writes import writing
from kernelrank.schema.root import MUTATIONS_OUT_OF_TURN
from support.catalogs import api_on
from support.postgres import psql
from support.server import eventually
from support.serving import CHANGED, RANK, RETRACT, ask, client_for

FILE_REPORT = """mutation($run: String!) {
    reportCreate(input: {run: $run, reason: OTHER, detail: "Illustrative."}) { report { id } userErrors { code } }
}"""
CLOSE = 'mutation($id: ID!) { reportClose(id: $id, outcome: RESOLVED, note: "Done.") { report { state } } }'
RETRACTION = 'runRetract(run: "x", reason: "x") { __typename }'
BLOCKED = (
    "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
)
# The columns that an import changes in stored runs.
LOCK_RUNS = """
    UPDATE runs SET project_id = project_id, attributed_at = attributed_at, reproducible_at = reproducible_at,
        withdrawn = withdrawn, confirmations = confirmations
    WHERE digest = $1"""


def file_and_close(server, token, run):
    filed = server.data(FILE_REPORT, {"run": run})["reportCreate"]["report"]
    assert server.data(CLOSE, filed, token) == {"reportClose": {"report": {"state": "RESOLVED"}}}


def test_a_report_empties_no_cache(server, token, runs):
    for _ in range(2):
        server.data(RANK, {"run": runs[0]})
    hits = server.metric("kernelrank_response_cache_hits_total")
    file_and_close(server, token, runs[0])
    server.data(RANK, {"run": runs[0]})
    assert server.metric("kernelrank_response_cache_hits_total") == hits + 1


async def test_a_report_does_not_wait_behind_an_import_that_changes_its_run(server, served_url, token, runs):
    async with open_database(served_url) as database, writing(database.primary, "an import") as write:
        assert await write.connection.execute(LOCK_RUNS, runs[0]) == "UPDATE 1"
        file_and_close(server, token, runs[0])


async def test_a_report_does_not_wait_behind_mutations_that_wait(cluster, server, served_url, token, runs):
    async with open_database(served_url) as database, client_for(server, token) as client:
        async with writing(database.primary, "an import"):
            waiting = [asyncio.create_task(ask(client, RETRACT, run=run)) for run in runs]
            await asyncio.to_thread(eventually, lambda: psql(cluster, served_url, BLOCKED) != "0")
            await asyncio.to_thread(file_and_close, server, token, runs[0])
            assert not any(mutation.done() for mutation in waiting)
        assert [response.json()["data"] for response in await asyncio.gather(*waiting)] == [CHANGED] * 3


@pytest.mark.parametrize(("inner", "expected"), [("__typename", True), (RETRACTION, False)])
def test_a_fragment_cannot_hide_another_write_among_reports(api, inner, expected):
    query = f"""mutation {{ reportClose(id: "x", outcome: RESOLVED, note: "x") {{ __typename }} ... {{ ...More }} }}
        fragment More on Mutation {{ {inner} }}"""
    assert (api.service.prepare(query).root_fields() <= MUTATIONS_OUT_OF_TURN) is expected


async def test_reports_that_arrive_together_keep_to_the_daily_limit(served_url, runs):
    async with api_on(served_url) as api:
        for run in runs:
            answers = await asyncio.gather(*(api.ask(FILE_REPORT, run=run) for _ in range(35)))
            assert sum(answer["report"] is not None for answer in answers) == 20
            assert {error["code"] for answer in answers for error in answer["userErrors"]} == {
                "LIMIT_REACHED"
            }
