import csv
import re

import pytest

from support.csv_tools import GEMM, SAMPLES, STATED, boards, offered, options_in, read_with, standings
from support.shared_data import needs_shared_data

HEADER, *ROWS = GEMM.splitlines(keepends=True)
STANDINGS = [["large", "small", "large split_k_slices=2"], ["small"]]


def plain_rows(name):
    return list(csv.DictReader((SAMPLES / "cutlass" / name).read_text().splitlines()))


def with_column(title, *cells):
    return "".join(f"{line},{cell}\n" for line, cell in zip(GEMM.splitlines(), (title, *cells), strict=True))


def tagged(title, *cells):
    return "".join(f"{cell},{line}\n" for line, cell in zip(GEMM.splitlines(), (title, *cells), strict=True))


@needs_shared_data
async def test_kernels_at_every_split_meet_in_one_group(api):
    rows = sorted(plain_rows("best.gemm.csv"), key=lambda row: float(row["Runtime"]))
    assert (len(rows), len(rows[0]), len({row["Operation"] for row in rows})) == (12, 51, 3)
    assert len({row["split_k_slices"] for row in rows}) == 4
    await api.load(SAMPLES / "cutlass" / "best.gemm.csv", options=options_in(STATED))
    ((label, board),) = (await boards(api)).items()
    assert {"m=1152", "n=4096", "k=4096"} <= set(re.findall(r"\w+=\d+", label))
    assert board[0] == (1, "cutlass_tensorop_h1688gemm_256x128_32x2_nn_align8", 337369)
    assert [(name.split()[0], value) for _, name, value in board] == [
        (row["Operation"], round(float(row["Runtime"]) * 1e6)) for row in rows
    ]


@needs_shared_data
async def test_each_shape_has_the_winner_of_a_plain_reading(api):
    rows = plain_rows("www.gemm.csv")
    timed = sorted(
        (row for row in rows if row["Disposition"] == "passed"), key=lambda row: float(row["Runtime"])
    )
    assert (len(rows), len(rows[0]), {row["Problem"] for row in rows}) == (1210, 36, {"1"})
    assert [row["Runtime"] for row in rows if row["Disposition"] != "passed"] == ["0"] * 10
    summary = await api.load(SAMPLES / "cutlass" / "www.gemm.csv", options=options_in(STATED))
    assert (summary.added["runs"], summary.ranked) == (1210, 1200)
    found = {re.search(r"\bm=(\d+)", label)[1]: board for label, board in (await boards(api)).items()}
    assert len(found) == 10
    for size, board in found.items():
        expected = [row for row in timed if row["m"] == size]
        assert (board[0][1], len(board)) == (expected[0]["Operation"], len(expected))
    assert found["1024"][0] == (1, "cutlass_tensorop_s1688442gemm_f16_128x128_64x2_tn_align4", 51318)
    assert found["1024"][1][::2] == (2, 51328)


def test_what_is_unstated_is_asked_for_once():
    (line,) = offered(read_with(GEMM, "").problems)
    result = read_with(GEMM, line)
    assert (standings(result), result.values) == (STANDINGS, [500000, 250000, 1125000, 750000])
    assert {(each.statistic, each.unit) for each in result.primaries} == {("mean", "ns")}


def test_a_console_log_is_searched_to_its_end():
    report = "=====\n  Problem ID: 1\n  Provider: CUTLASS\n  Arguments: --m=1,2 --n=64\n" * 2000
    log = f"{report}\nCSV Results:\n\n{GEMM}Done, with no errors\n"
    assert read_with(log).digests == read_with(GEMM).digests


@pytest.mark.parametrize("between", ["", HEADER])
def test_appended_rows_that_start_again_at_problem_1_keep_their_shapes_apart(between):
    assert standings(read_with(GEMM + between + ROWS[0].replace("1024", "512"))) == [*STANDINGS, ["small"]]


def test_an_appended_repetition_joins_its_run():
    result = read_with(GEMM + ROWS[0].replace(",0.5,", ",0.6,"))
    assert (result.values[0], len(result.runs), result.runs[0].spec["timing"]["samples"]) == (550000, 4, 2)


@pytest.mark.parametrize("title", ["clock", "m", "Runtime"])
def test_a_tag_separates_groups_and_replaces_no_column(title):
    result = read_with(tagged(title, 1, 2, 1, 1))
    assert standings(result) == [["small", "large split_k_slices=2"], ["large"], ["small"]]
    assert result.values == read_with(GEMM).values


def test_a_tag_can_name_the_gpu():
    assert (
        read_with(tagged("gpu", *["H100"] * 4), "--set date=2026-03-04T00:00Z").digests
        == read_with(GEMM).digests
    )


def test_several_devices_give_their_mean_and_are_not_ranked_with_one():
    result = read_with(with_column("Runtime_0,Runtime_1", "0.1,0.9", "0.2,0.3", "1,1.25", "0.7,0.8"))
    assert (standings(result), result.values) == (STANDINGS, read_with(GEMM).values)
    assert result.runs[0].spec["workloadDigest"] != read_with(GEMM).runs[0].spec["workloadDigest"]


@pytest.mark.parametrize(
    "outcome",
    [
        *(
            f"{each},success"
            for each in ("incorrect", "failed", "not_run", "not_supported", "invalid_problem")
        ),
        "not_verified,internal",
    ],
)
def test_a_failure_with_a_time_never_ranks(outcome):
    result = read_with(GEMM.replace("large,passed,success", f"large,{outcome}"))
    assert (len(result.runs), standings(result)) == (4, [["small"], ["small"]])


@pytest.mark.parametrize("time", ["0", "-1", "nan", "inf", ""])
def test_a_row_with_no_time_never_ranks(time):
    assert standings(read_with(GEMM.replace(",0.25,", f",{time},")))[0] == ["small", "large split_k_slices=2"]


def test_a_row_that_was_not_verified_ranks_and_says_so():
    result = read_with(GEMM.replace("large,passed", "large,not_verified"))
    assert standings(result) == STANDINGS
    assert [run.metadata["labels"].get("correctness") for run in result.runs[:2]] == [None, "not checked"]


def test_cublas_is_a_rival_under_its_own_name():
    row = ROWS[0].replace("CUTLASS", "cuBLAS").replace(",0.5,", ",0.1,")
    assert standings(read_with(GEMM + row))[0][:3] == ["cuBLAS small", "large", "small"]


@pytest.mark.parametrize(("old", "new"), [("f32", "f16"), ("f16:row", "f16:column"), ("row,1,", "row,0.5,")])
def test_other_numerics_and_layouts_are_other_work(old, new):
    assert read_with(HEADER + ROWS[0] + ROWS[1].replace(old, new)).group_count == 2


def test_convolutions_meet_whatever_their_iterators():
    text = (
        "Problem,Provider,OperationKind,Operation,Disposition,Status,conv_kind,n,h,w,c,k,Activation,"
        "iterator_algorithm,eq_gemm_provider,Runtime\n"
        "1,CUTLASS,conv2d,plain,passed,success,fprop,8,56,56,64,64,f16:nhwc,analytic,none,2.5\n"
        "1,CUTLASS,conv2d,fast,passed,success,fprop,8,56,56,64,64,f16:nhwc,optimized,none,1.5\n"
        "1,CUTLASS,conv2d,back,passed,success,dgrad,8,56,56,64,64,f16:nhwc,optimized,none,0.5\n"
    )
    assert standings(read_with(text)) == [["fast", "plain"], ["back"]]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--axis cta_m", [["small"], ["large", "large split_k_slices=2"], ["small"]]),
        ("--axis split_k_slices", [["large", "small"], ["large"], ["small"]]),
        ("--label m", [["large", "small", "small", "large split_k_slices=2"]]),
        ("--ignore m", [["large", "small", "small", "large split_k_slices=2"]]),
        ("--column implementation=cta_m", [["cta_m=64"], ["cta_m=128"], ["cta_m=128"], ["cta_m=64"]]),
        ("--value GFLOPs", STANDINGS),
        ("--set clocks=locked", STANDINGS),
    ],
)
def test_options_name_its_columns(line, expected):
    result = read_with(GEMM, f"{STATED} {line}")
    assert standings(result) == expected
    assert result.digests != read_with(GEMM).digests


def test_its_gigabytes_are_gibibytes():
    (first, *_) = read_with(GEMM, f"{STATED} --value GB/s").primaries
    assert (first.value, first.unit) in ((12.5, "gib_s"), (pytest.approx(12.5 * 2**30 / 1e9), "gb_s"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Disposition", "Outcome", "has no column Disposition"),
        ("Runtime", "Time", "has no column Runtime"),
        ("Operation,", "Name,", "has no column Operation"),
        (",0.25,", ",fast,", "'fast' is not a number"),
        ("large,passed", "large,fine", "should be one of passed"),
        (",0.75,16.5,54.5\n", ",0.7", "this row has 18 cells"),
    ],
)
def test_damage_is_named_and_never_read_as_a_teams_table(old, new, message):
    assert message in read_with(GEMM.replace(old, new)).problems


def test_a_title_may_be_written_in_words():
    assert read_with(GEMM.replace("OperationKind", "Operation Kind")).digests == read_with(GEMM).digests
