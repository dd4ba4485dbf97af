"""pytest-benchmark and Google Benchmark, run for real."""

import json
import os
import subprocess
import sys
from statistics import fmean

import pytest

from support.tool_files import Read

PYTEST = """
import pytest

@pytest.mark.parametrize("n", [100, 1000])
@pytest.mark.parametrize("how", ["sum", "max"])
def test_reduce(benchmark, how, n):
    benchmark.pedantic({"sum": sum, "max": max}[how], (range(n),), rounds=12)

def test_broken(benchmark):
    benchmark(lambda: 1 / 0)
"""
GOOGLE = """
import google_benchmark as benchmark

@benchmark.register
@benchmark.option.arg_name("n")
@benchmark.option.arg(1000)
@benchmark.option.iterations(20)
def total(state):
    while state:
        sum(range(state.range(0)))

@benchmark.register
def broken(state):
    state.skip_with_error("wrong answer")

benchmark.main()
"""


def output_of(folder, script, *arguments):
    (folder / "test_it.py").write_text(script)
    # pytest-benchmark times nothing where it sees the variables of an xdist worker.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True)
    assert (folder / "out.json").exists(), done
    return (folder / "out.json").read_text()


def test_pytest_benchmark(tmp_path):
    text = output_of(
        tmp_path, PYTEST, "-m", "pytest", "-p", "pytest_benchmark.plugin", "--benchmark-json=out.json"
    )
    read = Read(text, set={"gpu": "H100"}, column={"implementation": "how"})
    written = json.loads(text)["benchmarks"]
    assert read.all("value") == pytest.approx([each["stats"]["median"] * 1e9 for each in written], abs=1)
    assert (read.all("name"), read.groups) == ([each["params"]["how"] for each in written], 2)


@pytest.mark.parametrize("aggregates_only", ["false", "true"])
def test_google_benchmark(tmp_path, aggregates_only):
    flags = ["out=out.json", "repetitions=3", f"report_aggregates_only={aggregates_only}"]
    text = output_of(tmp_path, GOOGLE, "test_it.py", *(f"--benchmark_{flag}" for flag in flags))
    runs = {run["name"]: run for run in Read(text, set={"gpu": "H100"}).runs}
    mean = fmean(row["real_time"] for row in json.loads(text)["benchmarks"] if row["name"].endswith("_mean"))
    assert runs["total"]["value"] == pytest.approx(mean, abs=1)
    assert (runs["total"]["samples"], runs["total"]["axes"]) == (3, {"n": 1000})
    if aggregates_only == "false":
        assert runs["broken"]["status"] == "runtime_error"
