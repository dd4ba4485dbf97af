"""The page on extending, followed in a copy of the source."""

import json
import shutil
import subprocess
from textwrap import indent

import pytest

from support.doc_examples import examples
from support.server import KERNELRANK, environment
from support.shared_data import CHECKOUT


@pytest.fixture
def extended(tmp_path):
    package = tmp_path / "kernelrank"
    for layer in ("api", "catalog", "cli", "db", "ingest", "schema"):
        shutil.copytree(CHECKOUT / layer, package / layer)
    shutil.copy(CHECKOUT / "__init__.py", package)

    def put_before(file, place, text):
        head, found, tail = (package / file).read_text().partition(place)
        assert found, f"{file} has changed"
        (package / file).write_text(head + text + found + tail)

    field, reader = examples("extending.md", "python")
    put_before("schema/runs/run.py", "\n\nasync def ", "\n" + indent(field, "    "))
    assert len(reader.splitlines()) < 30
    (package / "ingest/formats/nightly.py").write_text(reader)
    put_before("ingest/formats/__init__.py", "from . import (", "from . import nightly\n")
    put_before("ingest/formats/__init__.py", "    liger.READER", "    nightly.READER,\n")
    return tmp_path


def test_the_new_format_imports_and_the_new_field_answers(extended, empty_database_url):
    settings = environment(database_url=empty_database_url) | {"PYTHONPATH": str(extended)}
    (line,) = examples("extending.md", "jsonl")
    slower = line.replace("ours", "theirs").replace("0.021", "0.042")
    subprocess.run([KERNELRANK, "import", "-"], input=line + slower, text=True, env=settings, check=True)
    query = "{ comparisonGroups { nodes { standings { nodes { value run { ratioToNext } } } } } }"
    answer = json.loads(subprocess.check_output([KERNELRANK, "query", query], env=settings))
    [group] = answer["data"]["comparisonGroups"]["nodes"]
    assert group["standings"]["nodes"] == [
        {"value": 21_000, "run": {"ratioToNext": None}},
        {"value": 42_000, "run": {"ratioToNext": 2}},
    ]
