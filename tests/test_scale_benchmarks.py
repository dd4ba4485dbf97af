"""The scale and import benchmarks run from start to end, at a size too small to mean anything."""

import json
import subprocess
import sys

from support.shared_data import CHECKOUT


def lines_of(module: str, *arguments: str) -> list[str]:
    command = [sys.executable, "-m", module, *arguments]
    return subprocess.check_output(command, cwd=CHECKOUT, text=True).splitlines()


def test_the_import_benchmark_imports_both_sizes_and_ends_with_its_figures():
    real, small, large, figures = lines_of("bench.imports", "--runs=300", "--generated-only")
    assert "left out" in real
    assert " 30 runs in " in small
    assert " 300 runs in " in large
    assert json.loads(figures)["memory_growth"] > 0


def test_the_scale_benchmark_gets_an_answer_to_every_question_and_ends_with_its_ratios(tmp_path):
    plans = tmp_path / "plans.txt"
    *table, ratios = lines_of(
        "bench.scale", "--runs=600", "--seconds=0.01", "--repeats=1", f"--plans={plans}"
    )
    assert list(json.loads(ratios)) == ["dossier_growth", "leaderboard_growth", "import_growth"]
    for row in ("last page, with interval ties", "giant: as of, observed", "runsPublish"):
        assert any(row in line for line in table)
    assert "Seq Scan on sources" in plans.read_text()
