"""These need no engine: they read the Dockerfile and what `docker-compose config` prints."""

import json
import re
import subprocess
from urllib.parse import urlsplit

import pytest

from kernelrank.api.settings import Settings
from support.shared_data import CHECKOUT
from support.tools import require_tool

PASSWORD = "p@ss/word#1"


@pytest.fixture(scope="module")
def compose():
    command = [require_tool("docker-compose"), "config", "--format=json"]
    environment = {"POSTGRES_PASSWORD": PASSWORD}
    result = subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def test_the_database_is_on_a_volume_and_publishes_no_port(compose):
    postgres = compose["services"]["postgres"]
    assert postgres["volumes"][0]["source"] in compose["volumes"]
    assert "ports" not in postgres


def test_the_api_waits_for_a_healthy_database_and_knows_how_to_log_in(compose):
    api = compose["services"]["api"]
    url = urlsplit(api["environment"]["KERNELRANK_DATABASE_URL"])
    postgres = compose["services"][url.hostname]
    assert api["depends_on"][url.hostname]["condition"] == "service_healthy"
    assert "pg_isready" in postgres["healthcheck"]["test"]
    assert postgres["environment"] == {
        "POSTGRES_USER": url.username,
        "POSTGRES_DB": url.path.lstrip("/"),
        "POSTGRES_PASSWORD": PASSWORD,
    }
    assert api["environment"]["PGPASSWORD"] == PASSWORD


def test_docker_waits_for_the_drain():
    (seconds,) = re.findall(r"stop_grace_period: (\d+)s", (CHECKOUT / "docker-compose.yml").read_text())
    assert int(seconds) > Settings.model_fields["shutdown_timeout"].default


def test_every_setting_reaches_the_container():
    passed = re.findall(r"^      KERNELRANK_(\w+):", (CHECKOUT / "docker-compose.yml").read_text(), re.M)
    # A folder of the host means nothing in the container.
    assert {name.lower() for name in passed} == Settings.model_fields.keys() - {"data_dir"}


def test_the_image_does_not_run_as_root():
    last_stage = (CHECKOUT / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    users = [line.split()[1] for line in last_stage.splitlines() if line.startswith("USER ")]
    assert int(users[-1].partition(":")[0]) != 0
