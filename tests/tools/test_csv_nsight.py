import csv

import pytest

from support.csv_tools import (
    LAUNCHES,
    SAMPLES,
    STATED,
    boards,
    details,
    offered,
    options_in,
    quoted,
    read_with,
    standings,
)
from support.shared_data import needs_shared_data

RIVALS = f"{STATED} --set operation=scan --label block_size"


def plain_rows(name, header_line):
    lines = (SAMPLES / "nsight-compute" / name).read_text().splitlines()
    return list(csv.reader(lines[header_line - 1 :]))


def raw_page(*launches, unit="usecond"):
    metrics = [f"metric_{number}.sum" for number in range(594)]
    header = ["ID", "Process ID", "Process Name", "Kernel Name", "device__attribute_display_name"]
    rows = [
        [number, 77, "app", *launch[:2], *["1"] * 594, launch[2]] for number, launch in enumerate(launches)
    ]
    return quoted([[*header, *metrics, "gpu__time_duration.sum"], [""] * 599 + [unit], *rows])


@needs_shared_data
async def test_the_samples_have_the_durations_of_a_plain_reading(api):
    header, *rows = plain_rows("details-with-log-lines.csv", 4)
    (duration,) = [row for row in rows if row[header.index("Metric Name")] == "Duration"]
    assert (len(header), len(rows), len(duration), duration[13:15]) == (20, 58, 16, ["ns", "406240"])
    header, units, *launches = plain_rows("raw-gtx1080.csv", 6)
    column = header.index("gpu__time_duration")
    assert (len(header), units[column], [row[column] for row in launches]) == (
        400,
        "nsecond",
        ["2,720.00"] * 3,
    )

    await api.load(SAMPLES / "nsight-compute" / "details-with-log-lines.csv", options=options_in(STATED))
    await api.load(SAMPLES / "nsight-compute" / "raw-gtx1080.csv")
    assert sorted((await boards(api)).values()) == [[(1, duration[4], 406240)], [(1, "vecAdd", 2720)]]


@needs_shared_data
def test_the_samples_state_what_they_know_of_the_gpu_and_the_date():
    raw = read_with((SAMPLES / "nsight-compute" / "raw-gtx1080.csv").read_bytes(), "")
    (run,) = raw.runs
    assert run.title.endswith("GTX 1080")
    assert (run.spec["observedAt"][:19], run.spec["timing"]["samples"]) == ("2023-10-01T02:39:05", 3)
    text = (SAMPLES / "nsight-compute" / "details-with-log-lines.csv").read_bytes()
    (line,) = offered(read_with(text, "").problems)
    assert read_with(text, line).runs[0].metadata["labels"]["cc"] == "10"


@pytest.mark.parametrize("metric", ["Duration", "gpu__time_duration.sum"])
@pytest.mark.parametrize(
    ("unit", "written"),
    [
        *(("ns", each) for each in ("1234500", "1,234,500", "1.234.500", "1\u202f234\u202f500", "1’234’500")),
        ("nsecond", "12,34,500"),
        ("us", "1,234.50"),
        ("usecond", "1.234,50"),
        ("msecond", "1,2345"),
        ("second", "0.0012345"),
    ],
)
def test_units_and_locales(metric, unit, written):
    assert read_with(details(("k", 32, unit, written), metric=metric)).values == [1234500]


def test_a_mark_before_three_digits_is_never_guessed():
    assert read_with(details(("k", 32, "ns", "117.344"))).values == [117344]
    text = details(("k", 32, "us", "1.234"))
    assert "--decimal point or comma" in read_with(text).problems
    assert read_with(text, f"{STATED} --decimal point").values == [1234]
    assert read_with(text, f"{STATED} --decimal comma").values == [1234000]


def test_kernels_are_apart_until_the_printed_options_make_them_rivals():
    apart = read_with(LAUNCHES)
    assert apart.group_count == 2
    (line,) = offered(apart.warnings)
    assert standings(read_with(LAUNCHES, f"{STATED} {line}")) == [
        ["tiled(float *, int)", "naive(float *, int)"]
    ]


def test_launches_of_one_size_make_one_run():
    sizes = [
        ("a", 32, "ns", "2000"),
        ("b", 32, "ns", "9000"),
        ("a", 32, "ns", "4000"),
        ("a", 64, "ns", "1000"),
    ]
    result = read_with(details(*sizes))
    assert (result.values, result.runs[0].spec["timing"]["samples"]) == ([3000, 9000, 1000], 2)
    (protocol,) = result.manifests("BenchmarkProtocol")
    assert protocol.spec["harness"]["name"] == "nsight compute"


def test_launches_on_two_unnamed_devices_are_no_repetitions():
    lines = details(("a", 32, "ns", "2000"), ("a", 32, "ns", "4000")).splitlines(keepends=True)
    text = "".join(lines[:3]) + "".join(lines[3:]).replace('"0","9.0"', '"1","9.0"')
    assert (read_with(text).values, read_with(text).group_count) == ([2000, 4000], 2)


def test_a_raw_page_of_600_columns_names_its_gpus():
    text = raw_page(("a", "NVIDIA A100", "2.50"), ("b", "NVIDIA A100", "1.50"), ("b", "NVIDIA H100", "0.50"))
    result = read_with(text, "--set date=2026-03-04 --set operation=scan")
    assert (standings(result), result.values) == ([["b", "a"], ["b"]], [2500, 1500, 500])


def test_a_page_never_takes_the_units_of_the_one_before():
    header, _, row = raw_page(("b", "H100", "3")).splitlines(keepends=True)
    assert "the unit of the duration" in read_with(raw_page(("a", "H100", "2")) + header + row).problems


@pytest.mark.parametrize("written", ["0", "-1", "n/a", "nan", ""])
def test_a_launch_with_no_time_never_ranks(written):
    assert standings(read_with(details(("a", 32, "ns", written), ("b", 32, "ns", "5000")), RIVALS)) == [["b"]]


@pytest.mark.parametrize(
    ("line", "groups"),
    [
        ("", 2),
        ("--ignore block_size", 1),
        ("--label 'Block Size'", 1),
        ("--label block_size --axis 'Kernel Name'", 0),
    ],
)
def test_options_name_its_columns(line, groups):
    result = read_with(LAUNCHES, f"{STATED} --set operation=scan {line}")
    assert result.group_count == groups if groups else "doesn't state its implementation" in result.problems


def test_a_profile_with_no_duration_says_which_metric_to_collect():
    assert "gpu__time_duration.sum" in read_with(details(("a", 32, "%", "5"), metric="Occupancy")).problems


def test_an_error_of_the_profiler_is_pointed_out():
    assert "launches may be missing" in read_with(f"==ERROR== LaunchFailed\n{LAUNCHES}").warnings


def test_an_nvtx_range_separates_launches_and_its_thread_does_not():
    header, *rows = csv.reader(details(*[("a", 32, "ns", "2000")] * 3).splitlines())
    ranges = ['11 "<default domain>:fwd"', '12 "<default domain>:fwd"', '11 "<default domain>:bwd"']
    marked = [[*row, ranges[int(row[0])]] for row in rows]
    result = read_with(quoted([[*header, "thread Domain:Push/Pop_Range"], *marked]))
    assert (len(result.runs), result.group_count) == (2, 2)
