"""Uploads, undoing them, the warning of a jump, and branches."""

import io

import asyncpg
import pytest

from kernelrank.catalog.roles import Role
from kernelrank.db.migrate import migrate
from kernelrank.ingest.export import export_catalog
from support.catalogs import api_on
from support.illustrative import document_of, entry
from support.postgres import temporary_database

PUBLISH = """mutation($documents: [DocumentInput!]!) {
    runsPublish(documents: $documents) { added upload { id } warnings userErrors { code message } }
}"""


def result(value, day=1, **more):
    """An observation of one and the same result."""
    return entry(value, day=day, native={"externalId": "7"}, **more)


async def send(api, viewer, *content, name="night.json", **options):
    text = content[0] if isinstance(content[0], str) else document_of(*content)
    return await api.ask(PUBLISH, viewer, documents=[{"name": name, "content": text, "options": options}])


async def upload(api, viewer, *entries):
    payload = await send(api, viewer, *entries)
    assert payload["userErrors"] == []
    return payload["upload"]["id"]


def retract(upload_id, reason="Wrong unit."):
    return f'uploadRetract(id: "{upload_id}", reason: "{reason}")'


def reinstate(upload_id):
    return f'uploadReinstate(id: "{upload_id}", reason: "Right after all.")'


async def exported(api):
    await export_catalog(api.pool, (written := io.BytesIO()).write)
    return written.getvalue().decode()


@pytest.fixture
async def ci(api):
    return await api.account(Role.PUBLISHER, name="ci")


@pytest.fixture
async def keeper(api):
    return await api.account(Role.MAINTAINER, name="keeper")


@pytest.fixture
async def empty(cluster):
    with temporary_database(cluster) as url:
        await migrate(url)
        async with api_on(url) as api:
            yield api


async def test_whatever_adds_runs_is_one_upload(api, ci):
    a, b, c = entry(100), entry(110), entry(120)
    assert (await api.load(a, dry_run=True)).as_json()["upload"] is None
    first = (await api.load(a)).as_json()["upload"]
    assert (await api.load(a)).upload is None
    second = await upload(api, ci, a, b, c)
    assert (await send(api, ci, b))["upload"] is None

    fields = "id documents runCount publisher { name } retraction { at } runs { nodes { digest } }"
    listed = await api.all_of("uploads", fields, size=1)
    assert [(each["id"], each["documents"], each["runCount"], each["publisher"]) for each in listed] == [
        (second, ["night.json"], 2, {"name": "ci"}),
        (first, ["runs.json"], 1, None),
    ]
    assert listed[0]["runs"]["nodes"] == [{"digest": c.digest}, {"digest": b.digest}]
    found = (await api.run(a, "upload { id permalink }"))["upload"]
    assert await api.ask(f'{{ upload(id: "{found["permalink"]}") {{ id }} }}') == {"id": first}
    assert await api.ask(f'{{ node(id: "{first}") {{ id }} }}') == {"id": first}
    assert await api.ask('{ upload(id: "upl_nothing") { id } }') is None
    assert await api.codes(retract("upl_nothing"), ci) == ["NOT_FOUND"]
    with pytest.raises(asyncpg.RestrictViolationError):
        await api.pool.execute("UPDATE uploads SET publisher_id = NULL")


async def test_retracting_and_reinstating_move_ranks_with_events_and_an_audit(api, ci, keeper):
    await api.load(old := entry(100))
    sent = await upload(api, ci, fast := entry(50), failed := entry(None, status="timeout"))
    seen = len(await api.all_of("events", "kind"))
    payload = await api.do(retract(sent), ci, "upload { retraction { reason } }")
    assert payload["upload"] == {"retraction": {"reason": "Wrong unit."}}
    assert await api.ranks(old, fast) == [1, None]
    assert await api.run(failed, "retraction { reason }") == {"retraction": {"reason": "Wrong unit."}}
    assert await api.codes(retract(sent), ci) == ["CONFLICT"]

    again = await send(api, ci, fast)
    assert (again["added"], again["upload"], await api.ranks(fast)) == (0, None, [None])
    assert f"kernelrank upload reinstate {sent}" in again["warnings"][0]

    assert (await api.do(reinstate(sent), ci, "upload { retraction { at } }"))["upload"]["retraction"] is None
    assert await api.ranks(old, fast) == [2, 1]
    assert await api.codes(reinstate(sent), ci) == ["CONFLICT"]
    kinds = [event["kind"] for event in await api.all_of("events", "kind")][seen:]
    assert {"RUN_RETRACTED", "RUN_REINSTATED"} < set(kinds)
    assert kinds.count("LEADER_CHANGED") == 2
    log = await api.ask("{ auditLog(first: 2) { nodes { actor action target } } }", keeper)
    assert log["nodes"] == [
        {"actor": "ci", "action": action, "target": sent} for action in ("upload.reinstate", "upload.retract")
    ]
