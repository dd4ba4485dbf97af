"""The commands come from docs/deployment.md."""

import json
import os
import subprocess
from pathlib import Path

from kernelrank.db.cluster import Cluster
from support.doc_examples import shell_example
from support.postgres import data_dir_beside, reachable_folder
from support.server import KERNELRANK, Server, environment, running_server
from support.serving import ATTEST, CHANGED, RANK, REINSTATE, RETRACT, command, runs_with

EVERYTHING = """query($run: String!) {
  viewer { name roles }
  runs { totalCount }
  auditLog(last: 5) { nodes { at actor action target } }
  events(last: 5) { nodes { cursor kind at } }
  run(ref: $run) { id manifest rank retraction { at reason } attestations { nodes { body } } }
}"""


def run_example(starting: str, cluster: Cluster, folder: Path, **settings: object) -> None:
    variables = environment(**settings)
    variables["PATH"] = os.pathsep.join([str(cluster.binaries), str(Path(KERNELRANK).parent), os.defpath])
    script = shell_example("deployment.md", starting)
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_dump_taken_while_serving_restores_to_the_same_catalog(
    cluster: Cluster,
    server: Server,
    served_url: str,
    empty_database_url: str,
    token: str,
    runs: list[str],
    tmp_path: Path,
) -> None:
    run = {"run": runs[0]}
    server.data(ATTEST, {**run, "body": "Kept through a restore."}, token)
    server.data(RETRACT, run, token)

    run_example("pg_dump", cluster, tmp_path, database_url=served_url)
    run_example("pg_restore", cluster, tmp_path, database_url=empty_database_url)

    with running_server(empty_database_url) as restored:
        assert restored.data(EVERYTHING, run, token) == server.data(EVERYTHING, run, token)
        assert restored.data(REINSTATE, run, token) == CHANGED
        assert restored.data(RANK, run) == {"run": {"rank": 1}}


def test_a_copy_of_the_data_folder_is_a_working_catalog(cluster: Cluster) -> None:
    with data_dir_beside(cluster) as original, reachable_folder() as folder:
        command("import", "-", stdin=runs_with([100, 200]).text, data_dir=original)
        run_example("cp -a", cluster, folder, data_dir=original)
        answer = command("query", "{ runs { totalCount } }", data_dir=folder / "kernelrank-backup")
    assert json.loads(answer)["data"] == {"runs": {"totalCount": 2}}
