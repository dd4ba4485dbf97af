from collections.abc import AsyncIterator

import pytest

from kernelrank.db.cluster import Cluster
from kernelrank.schema.execution import Service
from support.toy_schema import toy_service


@pytest.fixture
async def toy(cluster: Cluster) -> AsyncIterator[Service]:
    """The toy schema reads no table, so any database will do."""
    async with toy_service(cluster.url("postgres")) as service:
        yield service
