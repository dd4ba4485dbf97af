"""Real files give the runs that the first release gave. test_recorded_digests.py has those of the last."""

from contextlib import ExitStack

import asyncpg

from support.postgres import temporary_database
from support.processes import run_command
from support.releases import installed
from support.shared_data import SHARED_DATA, needs_shared_data

# The release missed that their timer fell back to CUDA events.
CORRECTED = {"flashinfer-a800-gemm.jsonl", "flashinfer-a800-rmsnorm.jsonl"}


def imports():
    """Each file alone, and each trace again with the definitions. The export describes the replies' kernels."""
    files = sorted(path for path in SHARED_DATA.rglob("*") if path.is_file())
    yield from ([path] for path in files)
    traces = SHARED_DATA / "traces"
    yield from ([path, traces / "definitions"] for path in files if path.parent == traces)


async def runs_after(url, last_id):
    connection = await asyncpg.connect(url)
    try:
        return dict(await connection.fetch("SELECT id, digest FROM runs WHERE id > $1", last_id))
    finally:
        await connection.close()


@needs_shared_data
async def test_every_real_file_that_the_release_imported_keeps_its_run_digests(head, cluster):
    release = installed("0.1.0")
    with ExitStack() as held:
        old_url, new_url = (held.enter_context(temporary_database(cluster)) for _ in range(2))
        last_old = last_new = compared = 0
        changed = set()
        for paths in imports():
            line = ["import", *map(str, paths)]
            if run_command(*line, source=release.folder, database_url=old_url).returncode:
                continue
            head.run(new_url, *line)
            old, new = await runs_after(old_url, last_old), await runs_after(new_url, last_new)
            last_old, last_new = max(old, default=last_old), max(new, default=last_new)
            compared += len(old)
            if set(old.values()) != set(new.values()):
                changed.add(paths[0].name)
    assert changed == CORRECTED
    assert compared > 10_000
