import asyncio

import asyncpg
import pytest

from kernelrank.catalog.errors import KernelrankError
from kernelrank.db.migrate import migrate, migrations
from support.illustrative import entry


async def test_processes_that_start_at_once_migrate_once(empty_database_url):
    applied = await asyncio.gather(*(migrate(empty_database_url) for _ in range(4)))
    assert sorted(applied) == [[], [], [], [migration.name for migration in migrations()]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("INSERT INTO schema_migrations VALUES ('9999_later.sql', '')", "later release"),
        ("UPDATE schema_migrations SET checksum = 'other'", "differs"),
    ],
)
async def test_a_database_of_another_release_is_refused(api, change, cause):
    await api.pool.execute(change)
    with pytest.raises(KernelrankError, match=cause):
        await migrate(api.url)


async def test_the_database_itself_refuses_to_change_evidence(api):
    await api.load(run := entry(100), other := entry(200), entry(1, status="timeout"))
    admin = await api.account()
    await api.do(f'runRetract(run: "{other}", reason: "Wrong.")', admin)
    await api.do(f'attestationCreate(input: {{run: "{run}", kind: REPRODUCED, body: "Yes."}})', admin)
    await api.do(f'rerunRecord(input: {{run: "{run}", passed: false, environment: "nvidia-b200"}})', admin)
    changes = {
        "runs": [
            "sort_value = 1",
            "status = 'passed'",
            "withdrawn = false",
            "confirmations = 2",
            "project_id = NULL",
        ],
        "run_manifests": ["manifest = '{}'"],
        "protocols": ["manifest = '{}'"],
        "environments": ["manifest = '{}'"],
        "operations": ["manifest = '{}'"],
        "workloads": ["manifest = '{}'"],
        "implementations": ["manifest = '{}'"],
        "withdrawals": ["reason = 'Other.'"],
        "reruns": ["passed = true"],
        "attestations": ["body = 'No.'"],
        "audit_log": ["actor = 'nobody'"],
        "events": ["run_id = NULL"],
        "sources": [],
        "projects": [],
        "groups": [],
    }
    for table, assignments in changes.items():
        updates = [f"UPDATE {table} SET {assignment}" for assignment in assignments]
        for statement in (*updates, f"DELETE FROM {table}", f"TRUNCATE {table} CASCADE"):
            with pytest.raises(asyncpg.RestrictViolationError, match="append-only"):
                await api.pool.execute(statement)
    assert await api.ranks(run, other) == [1, None]
