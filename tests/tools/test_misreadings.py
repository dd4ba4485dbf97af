"""Files of the tools that could give a false winner, be refused, or leak a name. All figures are illustrative."""

import json

import pytest

from kernelrank.ingest.summary import ImportRefused
from support.csv_tools import STATED, details, offered, options_in, read_with
from support.tool_files import UNSTATED, Read, attempt, case, google, nvbench, pytest_file, row, state

LEVEL = {**UNSTATED, "level": "1", "implementation": "model"}
CHECK = "query($documents: [DocumentInput!]!) { check(documents: $documents) { userErrors { message } } }"
NVBENCH_CSV = """\
Benchmark,Device,Device Name,N (pow2),N,Skipped,Items,Samples,CPU Time (sec),Noise,\
GPU Time (sec),Noise,Samples,Batch GPU (sec),Tile
scan,0,NVIDIA A100,2^6,64,No,64,100,0.009,0.5,0.002,0.01,900,0.001,
scan,0,NVIDIA A100,2^7,128,Yes,,,,,,,,,
sort,0,NVIDIA A100,2^6,64,No,64,100,0.009,0.5,0.004,0.01,900,0.003,8
"""


def of_program(tool, program, time):
    if tool == "nvbench":
        return json.dumps(
            nvbench(state(time / 1000)) | {"meta": {"argv": [f"/home/who/{program}", "--json"]}}
        )
    return json.dumps(google(row("scan", time), executable=f"/home/who/{program}"))


@pytest.mark.parametrize("tool", ["nvbench", "google"])
@pytest.mark.parametrize("at_once", [True, False])
async def test_two_programs_never_become_one_kernel(api, tool, at_once):
    first, second = of_program(tool, "reduce", 1), of_program(tool, "select", 2)
    line = f"{STATED} --set implementation=ours"
    if not at_once:
        await api.load(first, options=options_in(line))
    files = [first, second] if at_once else [second]
    with pytest.raises(ImportRefused, match="the programs reduce and select") as refusal:
        await api.load(*files, options=options_in(line))
    said = [{"name": name, "value": text} for name, text in {**UNSTATED, "implementation": "ours"}.items()]
    documents = [{"name": "f", "content": each, "options": {"set": said}} for each in files]
    assert "--axis program" in str(refusal.value)
    assert 'axes: ["program"]' in (await api.ask(CHECK, documents=documents))["userErrors"][0]["message"]
    await api.load(*files, options=options_in(f"{line} {offered(str(refusal.value))[0]}"))
    assert len(await api.all_of("series", "label")) == 2


async def test_a_renamed_program_continues_its_series_once_that_is_said(api):
    for day, (program, more) in enumerate([("old", ""), ("new", "--label program"), ("new", "")], 1):
        line = f"--set date=2026-03-0{day} --set implementation=ours {more}"
        await api.load(of_program("nvbench", program, day), options=options_in(line))
    assert len(await api.all_of("series", "label")) == 1


def test_a_programs_name_is_no_part_of_a_digest_and_its_folder_is_not_kept():
    named = read_with(of_program("nvbench", "reduce", 2))
    assert named.digests == read_with(json.dumps(nvbench(state(0.002)))).digests
    assert "/home" not in repr(named.items)


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"metadata": {"hardware": "L40S", "excessive_speedup": True}}, "suspected_reward_hack"),
        ({"compiled": False, "correctness": False, "metadata": {"error": "Evaluation timed out"}}, "timeout"),
        (
            {"correctness": False, "metadata": {"correctness_issue": "Output shape mismatch: 4, 2"}},
            "incorrect_shape",
        ),
    ],
)
def test_kernelbench_says_how_a_sample_ended(changes, status):
    assert Read({"1": [attempt(**changes)]}, set=LEVEL).all("status") == [status]


def test_kernelbench_says_what_it_assumed_until_that_is_set():
    assumed = Read({"1": [attempt()]}, set=LEVEL)
    assert all(each in assumed.said for each in ("CUDA events", "precision"))
    told = Read({"1": [attempt()]}, set=LEVEL | {"timer": "do_bench", "precision": "bf16"})
    assert (told.all("timer"), "KernelBench's files" in told.said) == (["do_bench"], False)
    assert Read({"1": [attempt()]}, set=LEVEL | {"timer": "cuda_event"}).runs == assumed.runs
    assert Read({"1": [attempt()]}, set=LEVEL | {"precision": "bf16"}).all("group") != assumed.all("group")


def test_launches_that_are_far_apart_are_never_averaged():
    text = details(("a", 32, "us", "10.00"), ("a", 32, "us", "1000.00"))
    apart, together = offered(read_with(text).problems)
    assert (
        read_with(text, f"{STATED} {apart}").group_count,
        read_with(text, f"{STATED} {apart}").values,
    ) == (2, [1e4, 1e6])
    assert read_with(text, f"{STATED} {together}").values == [505_000]


def test_hosts_paths_and_addresses_are_stored_only_where_a_label_names_them():
    private = {"host_name": "build-7", "data": "/home/who/data.bin", "contact": "who@example.org"}
    noted = pytest_file(case() | {"extra_info": private})
    message = "BUILD-7 [fd00::7]: -I/home/who/inc in /home/who, see file:///home/who/x or who@example.org"
    failed = google(row("a", error_occurred=True, error_message=message), host_name="build-7")
    for file in (google(row("a", label="on build-7"), **private), noted, failed):
        assert not any(text in repr(Read(file).items) for text in ("build-7", "BUILD-7", "fd00", "who"))
    assert Read(google(row("a"), **private), label="host_name").all("labels")[0]["host_name"] == "build-7"
    launch = details(("a", 32, "ns", "2000"))
    assert "node" not in repr(read_with(launch).items)
    assert read_with(launch, f"{STATED} --label host_name").runs[0].metadata["labels"]["host_name"] == "node"


@pytest.mark.parametrize("name", ["threads", "iterations", "skipped", "real_time"])
def test_a_counter_may_have_the_name_of_a_field_of_the_harness(name):
    text = json.dumps(google(row("a", threads=1)))
    read = Read(text.replace("}]}", f', "{name}": 12.5}}]}}'))
    assert (read.all("value"), read.all("labels")[0][name]) == ([2e6], "12.5")
    assert read.all("group") == Read(text).all("group")


def test_a_skip_that_sounds_like_a_failure_is_only_counted():
    read = Read(nvbench(state(), state(tags={}, is_skipped=True, skip_reason="Type mismatch, or an error.")))
    assert (read.all("status"), sum(read.skipped.values())) == (["passed"], 1)


def test_nvbenchs_csv_gives_the_runs_of_its_json():
    read = Read(NVBENCH_CSV)
    assert (read.all("value"), read.all("axes")[::2]) == (
        [2e6, 1e6, 4e6, 3e6],
        [{"n": 64}, {"n": 64, "tile": 8}],
    )
    tags = {"cold/time/gpu/mean": 0.002, "cold/time/gpu/stdev/relative": 0.01, "cold/sample_size": 100}
    tags |= {"batch/time/gpu/mean": 0.001, "batch/sample_size": 900}
    assert read.runs[:2] == Read(nvbench(state(axes={"N": 64}, tags=tags))).runs
    assert read.skipped == {"states that NVBench skipped": 1}


def test_nvbenchs_csv_keeps_its_axes_as_a_spreadsheet_saves_it_or_is_refused():
    text = "Benchmark,Device,Device Name,N,Skipped,GPU Time (sec)\nscan,0,NVIDIA A100,1024,No,0.00025\n"
    decimal_commas = text.replace(",", ";").replace(".", ",").replace("1024", "1.024")
    for saved in (text.replace("1024", "1 024"), text.replace("1024", '"1,024"'), decimal_commas):
        assert Read(saved).runs == Read(text).runs != []
    moved = "\n".join(",".join(reversed(line.split(","))) for line in text.splitlines())
    assert "columns have been moved" in Read(moved).problems
