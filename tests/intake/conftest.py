import os
import subprocess
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from subprocess import CompletedProcess

import pytest

from kernelrank.db.connections.pool import Pool
from kernelrank.db.migrate import migrate
from support.mock_site import Site, mock_site
from support.server import KERNELRANK


@pytest.fixture
def site(monkeypatch: pytest.MonkeyPatch) -> Iterator[Site]:
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with mock_site() as running:
        yield running


@pytest.fixture
async def pool(empty_database_url: str) -> AsyncIterator[Pool]:
    await migrate(empty_database_url)
    connections = Pool(empty_database_url, size=2, statement_timeout=0)
    yield connections
    await connections.close()


@pytest.fixture
def command(empty_database_url: str, tmp_path: Path) -> Callable[..., CompletedProcess[str]]:
    """Runs `kernelrank` on the database of `pool`."""

    def run(*arguments: object) -> CompletedProcess[str]:
        settings = {"KERNELRANK_DATABASE_URL": empty_database_url, "KERNELRANK_DATA_DIR": str(tmp_path)}
        line = [KERNELRANK, *map(str, arguments)]
        return subprocess.run(line, env=os.environ | settings, capture_output=True, text=True, timeout=120)

    return run
