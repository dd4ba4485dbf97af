from contextlib import contextmanager

import graphql
import pytest

from support.every_field import Selections
from support.releases import RELEASES, checkout, installed
from support.side_by_side import DEPENDENT_ON_WRITE_TIMES, Pair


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


@pytest.fixture(scope="session")
def serving_both(release, head, released_schema):
    @contextmanager
    def serve(old_url, new_url, token=None, *, written_apart=False):
        select = Selections(released_schema, DEPENDENT_ON_WRITE_TIMES if written_apart else frozenset())
        with release.serving(old_url) as old, head.serving(new_url) as new:
            yield Pair(old, new, select, token, written_apart)

    return serve
