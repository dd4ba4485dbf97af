"""The manual's new stored field, added to a copy of the source whose catalog already holds runs."""

import json
import shutil
import subprocess

from support.doc_examples import examples
from support.nights import row, table
from support.server import KERNELRANK, environment
from support.shared_data import CHECKOUT


def apply(diff, package):
    name, *lines = diff.splitlines(keepends=True)
    file = package / name.removeprefix("# ").strip()
    text = file.read_text() if file.exists() else ""
    before = "".join(line[1:] for line in lines if line.startswith(" "))
    assert text.count(before) == 1, f"{file} has changed"
    file.write_text(text.replace(before, "".join(line[1:] for line in lines)))


async def test_the_field_answers_for_stored_runs_and_for_new_ones(api, tmp_path):
    await api.load(table(row("ours", 10, 1, notes="Stored before."), row("theirs", 12, 1, notes="")))
    package = tmp_path / "kernelrank"
    for layer in ("api", "catalog", "cli", "db", "ingest", "schema"):
        shutil.copytree(CHECKOUT / layer, package / layer)
    shutil.copy(CHECKOUT / "__init__.py", package)
    for diff in examples("extending.md", "diff"):
        apply(diff, package)

    def extended(*arguments, **more):
        settings = environment(database_url=api.url) | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([KERNELRANK, *arguments], env=settings, text=True, **more)

    extended("import", "-", input=table(row("ours", 11, 2, notes="Stored after.")))
    answer = json.loads(extended("query", "{ runs(orderBy: OLDEST) { nodes { description } } }"))
    assert [run["description"] for run in answer["data"]["runs"]["nodes"]] == [
        "Stored before.",
        None,
        "Stored after.",
    ]
    assert "digests are right" in extended("verify")
