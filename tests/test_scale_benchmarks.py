"""The benchmarks that need no network run from start to end, at a size too small to mean anything."""

import json
import os
import subprocess
import sys

import pytest

from support.shared_data import CHECKOUT

QUESTIONS = ("dossier", "leaderboard", "runs_page", "groups_page", "comparison", "project_runs")

needs_release = pytest.mark.skipif(
    subprocess.run("git cat-file -e 4e873f8", shell=True, cwd=CHECKOUT, capture_output=True).returncode != 0,
    reason="The release is not in this checkout's git history.",
)


@pytest.fixture
def lines_of(cluster):
    """The benchmarks share the tests' cluster, and so the catalogs and the copy of the release that they keep."""
    # They start dozens of commands, and each would compile the package again.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

    def run(module, *arguments):
        command = [sys.executable, "-m", module, *arguments, f"--keep={cluster.data.root}"]
        return subprocess.check_output(command, cwd=CHECKOUT, env=env, text=True).splitlines()

    return run


@needs_release
def test_the_import_benchmark_imports_with_both_programs_and_ends_with_its_figures(lines_of):
    _, _, small, large, few, many, figures = lines_of(
        "bench.imports", "--runs=100", "--rounds=1", "--generated-only"
    )
    assert small.startswith("| 100 rows of CSV |") and large.startswith("| 400 rows of CSV |")
    assert few.startswith("| 5 older commits, after 25 runs |") and many.startswith("| 20 older")
    assert {"csv_speedup", "memory_growth", "back_dated_time_growth"} <= json.loads(figures).keys()


@needs_release
def test_the_upgrade_benchmark_migrates_both_of_the_releases_catalogs(lines_of):
    *_, small, large, figures = lines_of("bench.upgrade", "--runs=300")
    assert small.startswith("| 30 illustrative runs |")
    assert large.startswith("| 300 illustrative runs |")
    assert json.loads(figures)["megabytes"] > 0


def test_the_memory_benchmark_sends_every_request_and_says_whether_memory_is_level(lines_of):
    *_, last_sample, _, verdict, figures = lines_of("bench.memory", "--runs=600", "--requests=200")
    assert last_sample.startswith("| 200 |")
    assert verdict.startswith("Level" if json.loads(figures)["level"] else "Not level")


def test_the_scale_benchmark_gets_an_answer_to_every_question_and_ends_with_its_ratios(lines_of, tmp_path):
    plans = tmp_path / "plans.txt"
    *table, ratios = lines_of(
        "bench.scale", "--runs=600", "--seconds=0.01", "--rounds=1", "--repeats=1", f"--plans={plans}"
    )
    assert list(json.loads(ratios)) == [f"{name}_growth" for name in (*QUESTIONS, "import")]
    for row in ("last page, with interval ties", "giant: as of, observed", "runsPublish"):
        assert any(row in line for line in table)
    assert "Refused: none" in table
    assert "Seq Scan on sources" in plans.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="It needs 127.0.0.2 and the sizes of shared pages.")
def test_the_fairness_benchmark_says_what_each_client_got(lines_of):
    *table, figures = lines_of(
        "bench.fairness", "--runs=30", "--generated-only", "--seconds=0.01", "--cases=repeated_digest"
    )
    assert any("repeated_digest" in line and "1 × answered" in line for line in table)
    assert json.loads(figures)["longest_wait_ms"] > 0
