"""Advice is tried on the rows, and its first reading ranks the right rivals. All figures are illustrative."""

import re

import pytest

from kernelrank.ingest.files.documents import Document
from support.csv_tools import STATED, offered, read_with, standings


def first_advice(text):
    return offered(read_with(text, "").problems)[0]


def as_advised(text):
    return read_with(text, first_advice(text))


@pytest.mark.parametrize(
    ("text", "groups"),
    [
        pytest.param(
            "kernel,n,time_ms,pct_of_best,regs\nlib,512,1.0,100.0,80\nplain,512,8.0,12.5,20\nfused,512,2.0,50.0,40\n",
            [["lib", "fused", "plain"]],
            id="columns that follow from the kernel or the result",
        ),
        pytest.param(
            "case,m,kernel,ms,share\ns,8,lib,1,100%\ns,8,mine,4,25%\nl,64,lib,5,100%\nl,64,mine,10,50%\n",
            [["lib", "mine"]] * 2,
            id="percentages",
        ),
        pytest.param(
            "matrix,scheme,ms\nweb,csr,1.5\nweb,ell,1.25\nroad,csr,70.5\nroad,ell,90.5\n",
            [["ell", "csr"], ["csr", "ell"]],
            id="two columns of names",
        ),
        pytest.param(
            "kernel,backend,ms\nsum,lib,1.5\nsum,mine,1.25\nsort,lib,1.75\nsort,mine,9.5\n",
            [["mine", "lib"], ["lib", "mine"]],
            id="kernels that are operations",
        ),
        pytest.param(
            "kernel,block,n,ms\nplain,0,64,9.5\ntiled,8,64,2.5\ntiled,16,64,1.5\n",
            [["tiled 16", "tiled 8", "plain 0"]],
            id="tuning",
        ),
        pytest.param(
            "n,cpu,gpu,gain\n64,3.5,0.5,7.0\n128,9.0,0.75,12.0\n",
            [["gpu", "cpu"]] * 2,
            id="a ratio with no name",
        ),
        pytest.param(
            "n,lib_ms,mine_ms,lib_gflops,mine_gflops\n64,2.5,1.5,3,5\n",
            [["mine", "lib"]],
            id="times and rates",
        ),
        pytest.param(
            "n,add_lib,add_mine,sort_lib,sort_mine\n64,2.5,1.5,40.5,50.5\n",
            [["add_mine", "add_lib"]],
            id="two operations side by side",
        ),
        pytest.param(
            "n,tiny_lib,tiny_mine,huge_lib,huge_mine\n64,2.5,1.5,40.5,50.5\n",
            [["tiny_mine", "tiny_lib"]],
            id="two inputs side by side",
        ),
    ],
)
def test_the_first_advice_gives_the_right_rivals(text, groups):
    assert standings(as_advised(text)) == groups


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("kernel,n,ms\nlib,64,1.5\nmine,128,2.5\n", id="a size that follows from the kernel"),
        pytest.param("kernel,Anzahl,ms\nlib,1024,1.5\nmine,4096,2.5\n", id="a size of no known name"),
        pytest.param("kernel,n,ms\ngemm_fp16,64,1.5\ngemm_fp32,64,2.5\n", id="precisions"),
        pytest.param("n,load_ms,compute_ms,store_ms,sum_ms\n64,1.5,2.5,1.25,5.25\n", id="phases"),
        pytest.param("n,h2d,d2h,host_alloc,device_alloc\n64,1.5,2.5,1.25,9.5\n", id="allocations"),
        pytest.param("op,trial,ms\nscan,1,1.5\nscan,2,1.75\nscan,Mean,1.625\n", id="trials"),
        pytest.param(
            "op,impl,iters,total_time_ms\ngemm,a,10,20\ngemm,b,100,100\n", id="totals of other counts"
        ),
        pytest.param("n,h2d_ms,kernel_ms,d2h_ms\n64,1.5,2.5,1.25\n", id="copies"),
        pytest.param("Name,Calls,AverageNs,Percentage\nadd,4,2000,80.0\nfill,2,1000,20.0\n", id="a profile"),
        pytest.param(
            "commit,sum_ms,sort_ms\naaaaaaa,1.5,9.5\nbbbbbbb,1.5,9.25\nccccccc,1.25,9.5\n", id="a history"
        ),
    ],
)
def test_the_first_advice_never_ranks_different_work(text):
    groups = standings(as_advised(text))
    assert groups
    assert all(len(set(names)) == 1 for names in groups)


def test_a_profile_is_ranked_by_its_average():
    result = as_advised("Name,Calls,TotalDurationNs,AverageNs,Percentage\nfill,5,7500,1500,100.0\n")
    (primary,) = result.primaries
    assert (primary.metric, primary.statistic, primary.value) == ("latency", "mean", 1500)


def test_each_of_at_most_three_readings_has_its_outcome():
    text = "n,one_ms,two_ms,three_ms,four_ms\n64,1.5,2.5,3.5,9.5\n128,2.5,3.5,4.5,9.25\n"
    problems = read_with(text, "").problems
    outcomes = re.findall(r"(?m)^  (\d.*):\n    --", problems)
    assert len(outcomes) == len(offered(problems)) == 3
    assert outcomes[0] == "2 groups of 4 rivals, if one, two, three, four do the same work"


def test_results_are_labels_so_that_a_slower_night_stays_in_its_groups():
    header = "m,mine_ms,lib_ms,speedup_fp16,relerr\n"
    before, after = header + "8,1.0,2.0,2.0,1e-07\n16,2.0,3.0,1.5,3e-07\n", header + "8,4.0,2.0,0.5,2e-07\n"
    line = first_advice(before)
    cases = [{run.spec["workloadDigest"] for run in read_with(text, line).runs} for text in (before, after)]
    assert cases[1] < cases[0]


def test_an_import_that_leaves_every_kernel_alone_prints_the_reading_that_would_not():
    text = "op,impl,n,regs,ms\nscan,lib,64,80,1.5\nscan,mine,64,40,1.25\n"
    alone = read_with(text)
    assert (standings(alone), "every kernel is alone" in alone.warnings) == ([["lib"], ["mine"]], True)
    together = read_with(text, f"{STATED} {offered(alone.warnings)[0]}")
    assert (standings(together), "alone" in together.warnings) == ([["mine", "lib"]], False)


def test_a_hosts_name_is_offered_to_be_left_out():
    text = "kernel,host,ms\nlib,build-1,1.5\nmine,build-2,1.25\n"
    assert "--ignore host" in first_advice(text)


def test_a_column_of_passes_is_offered_as_the_verdict():
    text = "kernel,check,ms\nlib,PASS,1.5\nmine,PASS,1.25\n"
    assert standings(read_with(text.replace("PASS,1.25", "FAIL,1.25"), first_advice(text))) == [["lib"]]


def test_an_outcome_counts_the_rows_that_its_reading_refuses():
    text = "kernel,ms,correct\nlib,1.5,ref\nmine,1.25,yes\nother,2.5,mostly\n"
    assert "1 group of 2 rivals, and 1 row to mend" in read_with(text, "").problems


def test_what_a_rival_used_is_a_label():
    assert "--label lib_vram_mb" in first_advice("n,lib_ms,lib_vram_mb,mine_ms\n64,1.5,9.17,1.25\n")


def test_a_column_that_is_worked_out_from_the_rivals_is_none_of_them():
    text = "n,lib_ms,mine_ms,delta_ms\n64,2.5,1.5,0.25\n"
    for result in (as_advised(text), read_with(text, f"--wide --set operation=scan {STATED}")):
        assert standings(result) == [["mine", "lib"]]


@pytest.mark.parametrize(
    ("name", "operation"), [("scan/perf.csv", "scan"), ("results/bench_results.csv", "NAME")]
)
def test_a_file_name_that_says_nothing_is_not_offered_as_the_operation(name, operation):
    assert (
        f"--set operation={operation} "
        in read_with(Document.holding(name, "n,a_ms,b_ms\n8,1.5,2.5\n"), "").problems
    )
