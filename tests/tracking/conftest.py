import pytest

from support.postgres import psql
from support.webhooks import receiving


@pytest.fixture
def receiver():
    with receiving() as running:
        yield running


@pytest.fixture
def sql(cluster, api):
    return lambda statement: psql(cluster, api.url, statement)
