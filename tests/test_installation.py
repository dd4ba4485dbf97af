"""The product as a user gets it: built into a wheel, and run on a private cluster."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from kernelrank.db.cluster.data_dir import DataDir
from support.pages import NEW_PASSWORD, Visitor
from support.postgres import data_dir_beside, has_stopped
from support.server import Server, eventually, running_server
from support.shared_data import CHECKOUT
from support.tools import require_tool, skip_outside_ci

SHIPPED = {"__init__.py", "py.typed", "api", "catalog", "cli", "db", "ingest", "schema"}


@pytest.fixture(scope="module")
def tracked_files() -> list[str]:
    listing = subprocess.run(
        [require_tool("git"), "ls-files", "-z"], cwd=CHECKOUT, capture_output=True, text=True
    )
    if not listing.stdout:
        skip_outside_ci("this is not a git checkout")
    return [name for name in listing.stdout.split("\0") if (CHECKOUT / name).is_file()]


@pytest.fixture(scope="module")
def site(tracked_files, tmp_path_factory) -> Path:
    """The wheel, unpacked. It is built from the sdist, so that is checked too."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for name in tracked_files:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, source / name)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=source, check=True)
    (wheel,) = source.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    return site


@pytest.fixture(scope="module")
def data(cluster) -> Iterator[DataDir]:
    with data_dir_beside(cluster) as folder:
        yield DataDir(folder)


@pytest.fixture
def demo(site, data, monkeypatch) -> Iterator[Server]:
    """`kernelrank serve --demo` from the wheel, away from the checkout and with no npm."""
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PATH", str(site))
    monkeypatch.chdir("/")
    with running_server(None, workers=2, arguments=["--demo"], data_dir=data.root) as server:
        yield server


def is_closed(server: Server) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(server.url).port)) != 0


def test_the_wheel_holds_every_source_and_data_file_and_nothing_else(site, tracked_files):
    installed = {str(path.relative_to(site)) for path in site.rglob("*") if path.is_file()}
    assert {name for name in installed if ".dist-info/" not in name} == {
        f"kernelrank/{name}" for name in tracked_files if name.partition("/")[0] in SHIPPED
    }


def test_the_docker_build_sees_everything_that_the_wheel_needs():
    admitted = {line[1:] for line in (CHECKOUT / ".dockerignore").read_text().splitlines() if line[:1] == "!"}
    assert admitted == SHIPPED | {"pyproject.toml", "README.md"}


def test_the_wheel_serves_the_demo_and_ctrl_c_leaves_no_process_behind(demo, site, data):
    where = [sys.executable, "-c", "import kernelrank; print(kernelrank.__file__)"]
    assert subprocess.check_output(where, text=True).startswith(str(site))
    assert demo.data('{ run(ref: "sol-submission-32397") { status } }') == {"run": {"status": "PASSED"}}
    assert "query Leaderboard" in demo.http.get("/graphql", headers={"accept": "text/html"}).text
    page = demo.http.get("/runs/sol-submission-32397").text
    assert "16.5 µs" in page
    stylesheet = re.search(r'href="\.\.(/static/style[^"]+)', page)[1]
    assert demo.http.get(stylesheet).headers["content-type"].startswith("text/css")

    visitor = Visitor(demo.url)
    with closing(visitor.http):
        visitor.send(
            re.search(r"http\S+invitation\S+", demo.output.read_text())[0],
            "Accept and sign in",
            **NEW_PASSWORD,
        )
        assert visitor.send("/account", "Make the token", label="A test").all("#secret")
        assert visitor.open("/maintainers").texts("h2") == ["0 open reports"]

    os.killpg(demo.process.pid, signal.SIGINT)
    assert demo.process.wait(60) == 0
    assert has_stopped(data)
    assert "Traceback" not in demo.output.read_text()
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.process.pid, 0)


def test_killing_the_server_ends_its_workers_and_its_database(demo, data):
    demo.process.kill()
    assert eventually(lambda: has_stopped(data) and is_closed(demo))
