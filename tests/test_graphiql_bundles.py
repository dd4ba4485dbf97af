"""Fetching and serving GraphiQL's files, with a stand-in for npm."""

import base64
import hashlib
import io
import tarfile
from pathlib import Path

import httpx
import pytest
from starlette.applications import Starlette
from starlette.routing import Route

from kernelrank.api.graphiql import GraphiQL, bundles, fetch_bundles
from kernelrank.api.graphiql.bundles import BUNDLES, Bundle, bundle_path

CONTENT = b"window.example = true;"
EXAMPLE = Bundle(
    "@scope/example", "1.0.0", "a.js", "sha384-" + base64.b64encode(hashlib.sha384(CONTENT).digest()).decode()
)


def package(content: bytes, path: str = "package/a.js") -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        member = tarfile.TarInfo(path)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


@pytest.fixture
def install_npm(tmp_path, monkeypatch):
    monkeypatch.setattr(bundles, "BUNDLES", (EXAMPLE,))
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(archive: bytes, before: str = "") -> Path:
        (tmp_path / "archive").write_bytes(archive)
        npm = tmp_path / "npm"
        npm.write_text(
            f"#!/bin/sh\nPATH=/usr/bin:/bin\n{before}\ncp '{tmp_path}/archive' scope-example-1.0.0.tgz"
        )
        npm.chmod(0o755)
        return npm

    return install


def client_for(data_dir: Path) -> httpx.AsyncClient:
    graphiql = GraphiQL(data_dir)
    app = Starlette(routes=[Route("/graphql", graphiql.page), *graphiql.routes])
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")


def test_bundles_are_fetched_once_and_again_only_if_damaged(tmp_path, install_npm):
    assert not fetch_bundles(tmp_path)
    install_npm(package(CONTENT))
    assert fetch_bundles(tmp_path)
    bundle_path(tmp_path, EXAMPLE).write_text("damaged")
    assert fetch_bundles(tmp_path)
    assert bundle_path(tmp_path, EXAMPLE).read_bytes() == CONTENT
    (tmp_path / "npm").unlink()
    assert fetch_bundles(tmp_path)


@pytest.mark.parametrize(
    ("archive", "before"),
    [
        pytest.param(package(b"something else"), "", id="other content"),
        pytest.param(package(CONTENT, "package/b.js"), "", id="file missing"),
        pytest.param(package(CONTENT)[:60], "", id="truncated"),
        pytest.param(package(CONTENT), "exit 1", id="npm fails"),
        pytest.param(package(CONTENT), "exec sleep 600", id="npm hangs"),
    ],
)
def test_a_fetch_that_goes_wrong_leaves_no_file(tmp_path, monkeypatch, install_npm, archive, before):
    monkeypatch.setattr(bundles, "FETCH_SECONDS", 0.5)
    install_npm(archive, before)
    assert not fetch_bundles(tmp_path)
    assert list((tmp_path / "graphiql").iterdir()) == []


async def test_without_bundles_the_page_links_pinned_files_on_a_cdn(tmp_path):
    async with client_for(tmp_path) as client:
        response = await client.get("/graphql")
    for bundle in BUNDLES:
        assert f'"{bundle.cdn_url}" integrity="{bundle.integrity}"' in response.text
        assert bundle.cdn_url in response.headers["content-security-policy"]


async def test_nothing_else_in_the_data_folder_is_served(tmp_path):
    (tmp_path / "graphiql").mkdir()
    for private in ("postgres.log", "graphiql/other.js"):
        (tmp_path / private).write_text("private")
    async with client_for(tmp_path) as client:
        for name in ("other.js", "..%2Fpostgres.log", "page.py", BUNDLES[0].file_name):
            assert (await client.get(f"/graphiql/{name}")).status_code == 404
