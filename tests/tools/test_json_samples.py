"""Real files of the tools that write JSON, against a plain reading of each."""

import json
from collections import Counter, defaultdict

import pytest

from kernelrank.ingest.publish import publish
from support.tool_files import UNSTATED, Read, document, sample

REF, CMP = "nvbench/test_ref.json", "nvbench/test_cmp.json"
SEGMENTED, CUPY = (
    "google-benchmark/segmented-reduction-2018.json",
    "pytest-benchmark/cupy-vs-numpy-3.2.2.json",
)
COLD, BATCH = "nv/cold/time/gpu/mean", "nv/batch/time/gpu/mean"
LEVEL = UNSTATED | {"level": "1"}


def values_tagged(state, tag):
    summaries = (each for each in state["summaries"] or () if each["tag"] == tag)
    return [item for each in summaries for item in each["data"] if item["name"] == "value"]


def states_of(file):
    return [(benchmark["name"], state) for benchmark in file["benchmarks"] for state in benchmark["states"]]


async def boards(api, *documents):
    """The runs of each group, as (value, implementation, rank), best first."""
    await publish(api.pool, documents)
    found = defaultdict(list)
    for run in await api.all_of("runs", "rank group { id } primary { value } implementation { name }"):
        if run["rank"]:
            found[run["group"]["id"]].append(
                (run["primary"]["value"], run["implementation"]["name"], run["rank"])
            )
    return sorted(map(sorted, found.values()))


def assert_same_winners(found, plain):
    """`plain` holds each group's (nanoseconds, implementation)."""
    expected = sorted(sorted((round(value), name) for value, name in group) for group in plain)
    assert [[run[:2] for run in board] for board in found] == expected
    assert all(board[0][2] == 1 for board in found)


@pytest.mark.parametrize(("name", "cold"), [(REF, 0.0010034715849794225), (CMP, 0.0010034006580799991)])
def test_nvbench_facts(name, cold):
    read = Read(sample(name))
    assert Counter(read.all("timer")) == {"cold_gpu_events": 88, "batch_gpu_events": 88}
    assert (sum(read.skipped.values()), len(set(read.all("name"))), read.groups) == (38, 5, 176)
    assert set(read.all("gpu")) == {"NVIDIA Quadro GV100", "NVIDIA Quadro GP100"}
    assert (read.runs[0]["name"], read.runs[0]["value"]) == ("simple", round(cold * 1e9))
    assert {"blocksize": 64, "numblocks": 64} in read.all("axes")
    if name == REF:
        assert (read.runs[0]["samples"], read.runs[1]["value"], read.runs[1]["interval"]) == (
            499,
            1001476,
            None,
        )


async def test_nvbench_winners(api):
    plain = defaultdict(list)
    for name, state in states_of(json.loads(sample(REF))):
        axes = {axis["name"]: axis["value"] for axis in state["axis_values"] or ()}
        tuning = " ".join(f"{key}={axes.pop(key)}" for key in ("BlockSize", "NumBlocks") if key in axes)
        for tag in (COLD, BATCH):
            for item in values_tagged(state, tag):
                plain[name, state["device"], tag, *axes.items()].append(
                    (float(item["value"]) * 1e9, tuning or name)
                )
    file = document(sample(REF), set=UNSTATED, column={"implementation": ["BlockSize", "NumBlocks"]})
    assert_same_winners(await boards(api, file), plain.values())


async def test_nvbench_no_change_passes_and_a_fifth_slower_fails(api):
    await publish(api.pool, [document(sample(REF), set=UNSTATED, project="lab", revision="ref")])
    slower = json.loads(sample(CMP))
    for _, state in states_of(slower):
        for item in values_tagged(state, COLD) + values_tagged(state, BATCH):
            item["value"] = str(float(item["value"]) * 1.2)
    query = """query($text: String!, $date: String!, $baseline: String) {
        check(baseline: $baseline, documents: [{name: "cmp.json", content: $text,
            options: {project: "lab", revision: "cmp", set: [{name: "date", value: $date}]}}]
        ) { passed results { verdict } } }"""
    for baseline, date in [
        ("ref", "2026-03-05T00:00Z"),
        (None, "2026-03-05T00:00Z"),
        (None, UNSTATED["date"]),
        ("ref", UNSTATED["date"]),
    ]:
        same = await api.ask(query, text=sample(CMP), date=date, baseline=baseline)
        verdicts = Counter(each["verdict"] for each in same["results"])
        assert (same["passed"], verdicts) == (True, {"SAME": 176})
        worse = await api.ask(query, text=json.dumps(slower), date=date, baseline=baseline)
        verdicts = Counter(each["verdict"] for each in worse["results"])
        assert not worse["passed"]
        assert verdicts["SLOWER"] >= 80


async def test_google_winners(api):
    plain, by_cpu = defaultdict(list), defaultdict(list)
    for row in json.loads(sample(SEGMENTED))["benchmarks"]:
        name, _, arguments = row["name"].partition("/")
        name = name.replace("<", " ").rstrip(">")
        plain[arguments].append((row["real_time"], name))
        by_cpu[arguments].append((row["cpu_time"], name))
    assert sum(min(plain[key])[1] != min(by_cpu[key])[1] for key in plain) == 21
    options = {
        "set": UNSTATED | {"operation": "reduce"},
        "column": {"implementation": ["family", "template"]},
    }
    found = await boards(api, document(sample(SEGMENTED), **options))
    assert_same_winners(found, plain.values())
    assert Counter(map(len, found)) == {4: 78, 1: 1}
    value, name = min(plain["num_segments:16/segment_size:256/manual_time"])
    assert (value, name[:35]) == (4527.916266561794, "CUB_BLOCK_SEGMENTED_REDUCTION 64, 4")
    assert Read(sample(SEGMENTED)).lines == [
        "--set operation=NAME --column implementation=family --column implementation=template"
    ]


def test_google_repetitions_of_2018():
    read = Read(text := sample("google-benchmark/memcpy-repetitions-2018.json"))
    rows = json.loads(text)["benchmarks"]
    assert (len(rows), read.all("samples")) == (208, [5] * 26)
    assert read.all("value") == [round(row["real_time"]) for row in rows if row["name"].endswith("_mean")]
    assert (read.runs[0]["axes"], read.runs[0]["value"]) == ({"arg1": 8, "arg2": 0, "arg3": 0}, 19060)
    assert read.runs[0]["others"]["latency", "stddev"] == pytest.approx(79.00293166367375)


def test_google_current_version():
    read = Read(sample("google-benchmark/cpu-1.9.5.json"))
    assert read.all("name") == ["sum_ok"] * 2 + ["sum_error"] + ["sum_complexity"] * 3
    first, _, failed = read.runs[:3]
    assert (first["value"], first["samples"], first["axes"]) == (32308, 3, {"n": 1000})
    assert (failed["status"], failed["value"]) == ("resource_exceeded", None)
    assert first["labels"]["correctness"] == "not checked"


async def test_pytest_winners(api):
    plain = defaultdict(list)
    for each in json.loads(sample(CUPY))["benchmarks"]:
        key = each["name"].partition("[")[0], *each["params"]["shape"]
        plain[key].append((each["stats"]["median"] * 1e9, each["params"]["module"]))
    found = await boards(api, document(sample(CUPY), set=UNSTATED, column={"implementation": "module"}))
    assert_same_winners(found, plain.values())
    assert Counter(board[0][1] for board in found) == {"cupy": 21, "numpy": 3}
    assert [(3146403, "cupy", 1), (16670352, "numpy", 2)] in found
    apart = Read(sample(CUPY))
    assert (apart.groups, apart.lines) == (48, ["--column implementation=module"])
    assert set(apart.all("date")) == {"2019-06-19T17:03:11.272Z"}


def test_pytest_current_version():
    read = Read(sample("pytest-benchmark/cpu-5.1.0.json"))
    assert (len(read.runs), read.runs[0]["name"]) == (3, "test_benchmark1")
    assert (read.runs[0]["value"], read.runs[0]["samples"]) == (2150089415, 5)
    assert "7d93d4c5" in repr(read.items)


@pytest.mark.parametrize(("name", "counts"), [("a", (42, 9, 3)), ("b", (10, 12, 32))])
def test_kernelbench_facts(name, counts):
    text = sample(f"kernelbench/eval_results-{name}.json")
    read = Read(text, set={"date": "2026-03-04", "level": "1", "implementation": name})
    entries = [each[0] if isinstance(each, list) else each for each in json.loads(text).values()]
    kinds = Counter((each["compiled"], each["correctness"]) for each in entries)
    assert (kinds[True, True], kinds[True, False], kinds[False, False]) == counts
    assert [status == "passed" for status in read.all("status")] == [each["correctness"] for each in entries]
    assert read.all("gpu") == ["NVIDIA GeForce RTX 4090"] * 54
    assert "doesn't state its implementation, date, level." in Read(text, set={}).problems


async def test_kernelbench_winners(api):
    plain, documents = defaultdict(list), []
    for name in "ab":
        text = sample(f"kernelbench/eval_results-{name}.json")
        documents.append(document(text, set=LEVEL | {"implementation": name}))
        for problem, entries in json.loads(text).items():
            for each in entries if isinstance(entries, list) else [entries]:
                if each["correctness"]:
                    plain[problem].append((each["runtime"] * 1e6, name))
    text = sample("kernelbench/baseline_time_torch.json")
    documents.append(document(text, set=UNSTATED | {"implementation": "torch"}))
    for level, problems in json.loads(text).items():
        plain |= {(level, name): [(times["mean"] * 1e6, "torch")] for name, times in problems.items()}
    found = await boards(api, *documents)
    assert_same_winners(found, plain.values())
    assert [(4670000, "a", 1), (22100000, "b", 2)] in found
    assert [(7060000, "b", 1), (56900000, "a", 2)] in found
    assert [(5070000, "a", 1), (5070000, "b", 1)] in found
    baseline = Read(text, set=UNSTATED | {"implementation": "torch"})
    assert Counter(axes["level"] for axes in baseline.all("axes")) == {1: 100, 2: 100, 3: 50}
    assert (baseline.runs[0]["value"], set(baseline.all("gpu"))) == (2660000, {"NVIDIA H100 80GB HBM3"})
