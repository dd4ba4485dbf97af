from contextlib import contextmanager

import graphql
import pytest

from support.corrected_results import CORRECTED
from support.every_field import Selections
from support.releases import HEAD, RELEASES, after, installed
from support.side_by_side import DEPENDENT_ON_WRITE_TIMES, Pair


@pytest.fixture(scope="session", params=RELEASES)
def release(request):
    return installed(request.param)


@pytest.fixture(scope="session")
def head():
    return HEAD


@pytest.fixture(scope="session")
def released_schema(release):
    return graphql.build_schema(release.run("", "schema"))


@pytest.fixture(scope="session")
def serving_both(release, head, released_schema):
    corrected = [each for version in after(release) for each in CORRECTED[version]]

    @contextmanager
    def serve(old_url, new_url, token=None, *, written_apart=False):
        select = Selections(released_schema, DEPENDENT_ON_WRITE_TIMES if written_apart else frozenset())
        with release.serving(old_url) as old, head.serving(new_url) as new:
            yield Pair(old, new, select, corrected, token, written_apart)

    return serve
