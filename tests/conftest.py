from collections.abc import Iterator

import pytest
from hypothesis import HealthCheck, settings

from kernelrank.db.cluster import Cluster, private_cluster
from support.postgres import reachable_folder, temporary_database

pytest_plugins = ["support.catalogs", "support.browser"]

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=50,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cluster() -> Iterator[Cluster]:
    with reachable_folder() as folder, private_cluster(folder, disposable=True) as running:
        yield running


@pytest.fixture
def empty_database_url(cluster: Cluster) -> Iterator[str]:
    """A database of this test's own, not yet migrated."""
    with temporary_database(cluster) as url:
        yield url
