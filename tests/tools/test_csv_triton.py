import csv
import re

import pytest

from support.csv_tools import (
    REPORT,
    SAMPLES,
    STATED,
    boards,
    in_a_folder,
    offered,
    options_in,
    read_with,
    standings,
)
from support.shared_data import needs_shared_data

WIDE = f"--wide --set operation=scan {STATED}"


def report(header, *rows, decimals=6):
    lines = (
        ",".join(each if isinstance(each, str) else f"{each:.{decimals}f}" for each in row) for row in rows
    )
    return "\n".join([header, *lines, ""])


def as_advised(text, unit="ms"):
    return read_with(text, f"--set harness=triton {offered(read_with(text, '').problems, unit)[0]}")


@needs_shared_data
async def test_the_sample_has_the_winners_of_a_plain_reading(api):
    path = SAMPLES / "triton" / "layer-norm-backward.csv"
    rows = [list(map(float, row)) for row in list(csv.reader(path.read_text().splitlines()))[1:]]
    assert (len(rows), sum(ours > theirs for _, ours, theirs in rows)) == (30, 29)
    await api.load(path, options=options_in(offered(read_with(path.read_text(), "").problems)[0]))
    found = {int(re.search(r"n=(\d+)", label)[1]): board for label, board in (await boards(api)).items()}
    assert {size: sorted(board) for size, board in found.items()} == {
        size: sorted([(1 + (theirs > ours), "Triton", ours), (1 + (ours > theirs), "Torch", theirs)])
        for size, ours, theirs in rows
    }
    assert sorted(found[1024]) == [(1, "Torch", 261.446801), (1, "Triton", 261.446801)]


def test_the_first_advice_reads_it_and_its_harness_is_never_guessed():
    assert "harness" not in read_with(REPORT, "").problems
    result = as_advised(REPORT)
    assert standings(result) == [["Triton", "Torch"], ["Torch", "Triton"]]
    assert result.manifests("BenchmarkProtocol")[0].spec["harness"]["name"] == "triton"


@pytest.mark.parametrize(
    ("ylabel", "winner"),
    [
        *((each, "Torch") for each in ("GB/s", "TFLOPS", "Memory Bandwidth (GB/s)", "Throughput in GB/s")),
        *((each, "Triton") for each in ("ms", "us", "Execution Time (ms)", "Latency [us]", "time, ms")),
    ],
)
def test_a_ylabel_with_a_unit_gives_the_direction(ylabel, winner):
    text = report(f'N,"Triton ({ylabel})","Torch ({ylabel})"', (64, 1.5, 2.5))
    assert "unit=" not in read_with(text, "").problems
    assert standings(as_advised(text))[0][0] == winner


@pytest.mark.parametrize("label", ["", " ()", " (Performance)", " (Time)", " (higher is better)"])
def test_without_a_unit_the_direction_is_asked_for(label):
    text = report(f"N,Triton{label},Torch{label}", (64, 1.5, 2.5))
    for line in ("", WIDE, f"{WIDE} --axis N"):
        problems = read_with(text, line).problems
        assert "--set unit=NAME" in problems
        assert standings(read_with(text, f"{line} {offered(problems)[0]}")) == [["Triton", "Torch"]]
    assert standings(as_advised(text, "TFLOPS")) == [["Torch", "Triton"]]


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("M,N,K,cuBLAS,Triton", (64, 64, 64, 2.5, 1.5), ["Triton", "cuBLAS"]),
        ("M,N,K,cuBLAS,Triton", (64, 64, 64, 2, 1), ["Triton", "cuBLAS"]),
        ("M,N,K,first,other,third", (64, 64, 64, 2.5, 1, 3), ["other", "first", "third"]),
        ("N,Triton,CUDA", (64, 2.5, 1.5), ["CUDA", "Triton"]),
        ("N,dropout,Triton,Torch", (64, 0.1, 2.5, 1.5), ["Torch", "Triton"]),
        ("size_mb,Triton,Torch", (0.5, 2.5, 1.5), ["Torch", "Triton"]),
        ("shape,causal,Triton,Torch", ('"(8, 64)"', "True", 2.5, 1.5), ["Torch", "Triton"]),
        ("N,dtype,Triton,Torch", ("64", "torch.float16", 2.5, 1.5), ["Torch", "Triton"]),
        ("N,Triton (FP16),Triton (FP8)", (64, 2.5, 1.5), ["Triton (FP16)"]),
        ("N,Triton (FP16) (ms),Triton (FP8) (ms)", (64, 2.5, 1.5), ["Triton (FP16)"]),
        ("N,X,Y,X-min,Y-min,X-max,Y-max", (64, 2.5, 1.5, 0.5, 1.25, 3.5, 4.5), ["Y", "X"]),
        ("N,A (ms),B (ms),A-min (ms),B-min (ms)", (64, 2.5, 1.5, 0.5, 1.25), ["B", "A"]),
    ],
)
def test_the_first_line_finds_where_the_x_columns_end(header, row, expected):
    assert standings(as_advised(report(header, row))) == [expected]


def test_older_versions_wrote_one_decimal():
    text = report("M,N,K,cuBLAS,Triton", (64, 64, 64, 17.1, 4), decimals=1)
    assert standings(as_advised(text, "TFLOPS")) == [["cuBLAS", "Triton"]]


def test_whole_numbers_that_may_be_a_setting_never_rank():
    text = report("N,window,first,other", (64, 1, 2.5, 1.5))
    for result in (as_advised(text), read_with(text, f"{WIDE} --axis N --set unit=ms")):
        assert standings(result) == [["other", "first"]]
    text = report("N,loops,first,other", *((size, 9, 2.5, 1.5) for size in (64, 128, 256)))
    assert "loops could be sizes" in read_with(text, f"{WIDE} --axis N --set unit=ms").problems


@pytest.mark.parametrize("unit", ["ms", "TFLOPS"])
@pytest.mark.parametrize("cell", [0, -1, -137.5, "nan", "inf", "-inf"])
def test_a_failure_is_kept_and_never_ranks(cell, unit):
    result = as_advised(report("N,Triton,Torch", (64, cell, 2.5), (128, 1.5, cell)), unit)
    assert (standings(result), len(result.runs)) == ([["Torch"], ["Triton"]], 4)


def test_six_decimals_of_a_millisecond_are_nanoseconds():
    assert as_advised(report("N,A (ms),B (ms)", (64, 0.004097, 0.004096))).values == [4097, 4096]


def test_options_name_its_columns():
    text = report("M,N,A (ms),B (ms),C (ms)", (64, 1, 3.5, 2.5, 1.5), (64, 2, 4.5, 5.5, 6.5))
    assert standings(read_with(text, f"{WIDE} --ignore 'C (ms)'")) == [["B", "A"], ["A", "B"]]
    assert read_with(text, f"{WIDE} --label N").group_count == 1


@pytest.mark.parametrize("text", [REPORT, report("M,N,K,cuBLAS,Triton", (64, 64, 64, 2.5, 1.5))])
def test_in_a_folder_it_is_read_when_wide_and_else_pointed_out(text):
    unasked = read_with(in_a_folder(text), "")
    assert unasked.summary.skipped == {"table with no known columns, found": 1}
    assert read_with(in_a_folder(text), offered(unasked.warnings)[0]).runs
    assert read_with(in_a_folder(text), WIDE + " --set unit=ms" * (text != REPORT)).runs


def test_moved_columns_keep_their_meaning():
    line = f"{WIDE} --axis N --set harness=triton"
    assert standings(read_with(report("A (ms),N,B (ms)", (2.5, 64, 1.5)), line)) == [["B", "A"]]
    moved = read_with(report("first,other,N", (2.5, 1.5, 64)), f"{line} --set unit=ms")
    assert standings(moved) == [["other", "first"]]
