"""A public catalog that all these tests share, and that signs people in through both kinds of provider."""

import uuid
from contextlib import ExitStack

import pytest

from support.catalogs import api_on
from support.illustrative import entry
from support.mock_site import on_loopback
from support.pages import Visitor
from support.postgres import migrated_database
from support.providers import GitHub, oidc_settings, openid_provider
from support.server import running_server
from support.serving import new_token


@pytest.fixture(scope="session")
def issuer(tmp_path_factory):
    with openid_provider(tmp_path_factory.mktemp("provider")) as url:
        yield url


@pytest.fixture(scope="session")
def github():
    with on_loopback(GitHub()) as mock:
        yield mock


@pytest.fixture(scope="session")
async def catalog(cluster):
    with migrated_database(cluster) as url:
        async with api_on(url) as api:
            yield api


@pytest.fixture(scope="session")
def site(catalog, issuer, github):
    # Two workers, because a sign-in may begin at one and end at the other.
    settings = {"rate_limit": 0, "cors_origins": "*", **oidc_settings(issuer), **github.settings}
    with running_server(catalog.url, workers=2, **settings) as server:
        yield server


@pytest.fixture
def visitor_of():
    with ExitStack() as opened:

        def visitor_of(server):
            visitor = Visitor(server.url)
            opened.callback(visitor.http.close)
            return visitor

        yield visitor_of


@pytest.fixture
def visitor(site, visitor_of):
    return visitor_of(site)


@pytest.fixture
def name():
    return f"illustrative-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def signed_in(site, catalog, visitor_of):
    """A visitor of a new account, which has every role unless some are named."""

    async def signed_in(*roles, name=None):
        return visitor_of(site).sign_in(await new_token(catalog.url, *roles, name=name))

    return signed_in


@pytest.fixture
async def run(catalog, name):
    """Of 880 µs, alone in its group."""
    await catalog.load(run := entry(880_000, op=name.replace("-", "_"), title=f"Run of {name}"))
    return run
