import graphql
import pytest

from support.releases import RELEASES, checkout, installed


@pytest.fixture(scope="session", params=RELEASES)
def release(request):
    with installed(RELEASES[request.param]) as version:
        yield version


@pytest.fixture(scope="session")
def head():
    with checkout() as version:
        yield version


@pytest.fixture(scope="session")
def released_schema(release):
    return graphql.build_schema(release.run("", "schema"))
