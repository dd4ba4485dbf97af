from collections.abc import Iterator

import pytest

from kernelrank.db.cluster import Cluster
from support.postgres import temporary_database
from support.server import Server, running_server
from support.serving import new_token, publish, runs_with


@pytest.fixture(scope="session")
def served_url(cluster: Cluster) -> Iterator[str]:
    """The database of `server` and `other_server`. Tests share it, so each adds a group of its own."""
    with temporary_database(cluster) as url:
        yield url


@pytest.fixture(scope="session")
def server(served_url: str) -> Iterator[Server]:
    """One worker, with the default settings."""
    with running_server(served_url) as running:
        yield running


@pytest.fixture(scope="session")
def other_server(served_url: str) -> Iterator[Server]:
    """Two workers, open to one other origin."""
    with running_server(served_url, workers=2, cors_origins="https://dashboard.example") as running:
        yield running


@pytest.fixture
async def token(server: Server, served_url: str) -> str:
    return await new_token(served_url)


@pytest.fixture
def runs(server: Server, token: str) -> list[str]:
    """The digests of a new group's three runs, best first."""
    return publish(server, token, runs_with([100, 200, 300]))
