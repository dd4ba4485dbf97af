"""No false winner from a table: what each column is read as, and the options that say otherwise."""

import csv
import io
import json
import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelrank.catalog.grouping import group_of
from kernelrank.catalog.manifests import RunStatus
from kernelrank.catalog.measurements import primary_measurement
from kernelrank.catalog.ranking import sort_value
from kernelrank.catalog.units import lower_is_better
from kernelrank.ingest.options import Config, options_from
from support.csv_tools import offered
from support.intake import read
from support.server import KERNELRANK, environment


def table(header, *rows):
    """The first cell of each row is its implementation."""
    return "\n".join(
        [f"operation,gpu,date,implementation,{header}", *(f"scan,H100,2026-03-04,{row}" for row in rows), ""]
    )


def standings(result):
    """For each group, the implementations that rank in it, best first."""
    groups = {}
    for run in result.runs:
        primary = primary_measurement(run.spec)
        if (value := sort_value(RunStatus(run.spec["status"]), primary)) is not None:
            groups.setdefault(group_of(run.spec, primary), []).append((value, run.title.split(" · ")[0]))
    return sorted([name for _, name in sorted(entries)] for entries in groups.values())


def with_flags(text, line):
    given, words = {}, iter(shlex.split(line))
    for flag in words:
        name, value = flag.removeprefix("--"), flag == "--wide" or next(words)
        if name in ("set", "column"):
            given.setdefault(name, []).append(tuple(value.split("=", 1)))
        elif name in ("axis", "label", "ignore", "passing"):
            given.setdefault(name, []).append(value)
        else:
            given[name] = value
    options = options_from(given)
    return read(text, **{name: getattr(options, name) for name in options.__slots__})


def advice(text):
    return offered(read(text).problems)


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("compile_time_s,tflops", "7,800", "2,40"),
        ("jit_time_ms,Bandwidth (GB/s)", "7,800", "2,40"),
        ("ref_time_ms,tflops", "7,800", "2,40"),
        ("value,unit", "1.1,TFLOPS", "950,GFLOP/s"),
        ("value,unit", "2,TOPS", "950,gflops"),
        ("value,unit", "150,GB/s", "900,Gb/s"),
        ("value,unit", "150,GBps", "900,Gbps"),
        ("value,unit", "0.2,TB/s", "180,GiB/s"),
        ("frames_s", "90", "30"),
        ("Throughput (items/s)", "90", "30"),
        ("tflops,latency_ms,peak_memory_mb,speedup", "9,1,50,2", "3,3,20,1"),
        ("attention_ms", "1", "2"),
    ],
)
def test_the_better_row_wins(header, first, second):
    assert standings(read(table(header, f"b,{second}", f"a,{first}"))) == [["a", "b"]]


@pytest.mark.parametrize(
    "column",
    [
        *(
            "flops",
            "ops",
            "gpu_memory_gb",
            "memory_gb",
            "device_mem_mb",
            "shared_memory_kb",
            "audio_duration_s",
        ),
        *("warmup_time_ms", "timeout_s", "memory_bandwidth_gb_s", "peak_tflops", "speedup_target", "wh"),
    ],
)
def test_a_column_that_only_sounds_like_a_result_separates_groups(column):
    text = table(f"{column},time_ms", "a,40,2", "b,80,1")
    assert standings(read(text)) == [["a"], ["b"]]
    assert column in read(text).warnings
    assert standings(with_flags(text, f"--label {column}")) == [["b", "a"]]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("ours_ms,tflops", "1,2"),
        ("cpu_time_ms,tflops", "1,2"),
        ("timeout_s,score", "1,2.5"),
        ("compile_time_s", "1"),
        ("widgets_s", "1"),
        ("widgets_per_s", "1"),
        ("mean_ms,min_ms", "2,1"),
    ],
)
def test_a_doubtful_value_is_refused_with_options_that_each_work(header, cells):
    text = table(header, f"a,{cells}")
    assert advice(text)
    for line in advice(text):
        assert len(with_flags(text, line).runs) == 1, line


@pytest.mark.parametrize("unit", ["gpu_sec", "cpu_s", "widgets/s", "node_second"])
def test_a_unit_outside_the_table_has_no_direction(unit):
    assert lower_is_better(unit.replace("/", "_")) is None
    assert "not a known unit" in read(table("value,unit", f"a,1,{unit}")).problems


def test_a_metrics_statistic_separates_groups():
    assert len(standings(read(table("metric,value,unit", "a,p50_latency,1,ms", "b,p99_latency,2,ms")))) == 2
    assert "--axis metric" in read(table("metric,value,unit", "a,time,1,ms", "b,kernel_time,2,ms")).problems


@pytest.mark.parametrize(
    ("column", "bad", "good"),
    [
        ("check", "FAIL", "PASS"),
        ("outcome", "OOM", "ok"),
        ("valid", "0", "1"),
        ("error", "CUDA fault", ""),
        ("exit_code", "139", "0"),
    ],
)
def test_a_column_that_may_mark_a_failure_is_asked_about(column, bad, good):
    text = table(f"ms,{column}", f"wrong,1,{bad}", f"right,5,{good}")
    option = advice(text)[0]
    assert standings(with_flags(text, option)) == [["right"]]


def test_unchecked_rows_rank_and_are_named():
    result = read(table("ms,correct", "guess,1,N/A", "blank,2,", "sure,3,True"))
    assert standings(result) == [["guess", "blank", "sure"]]
    assert "guess, blank were not checked" in result.warnings
    assert [run.metadata.get("labels") for run in result.runs] == [{"correctness": "not checked"}] * 2 + [
        None
    ]


@pytest.mark.parametrize("cells", ["-1.0,False", "-7,False", "#DIV/0!,False", "-1,True", "OOM,True"])
def test_a_failed_row_is_stored_unranked_whatever_stands_for_its_value(cells):
    result = read(table("runtime_ms,correctness", f"broken,{cells}", "sound,5,True"))
    assert (len(result.runs), standings(result)) == (2, [["sound"]])


@pytest.mark.parametrize(("one", "other"), [("256,256", "256256"), ("64,0", "64"), ("1,5", "1,50")])
def test_a_shape_with_commas_stays_as_written(one, other):
    result = read(table("tile,us", f'a,"{one}",1.5', f'b,"{other}",2.5', 'c,"8,8",3.5'))
    assert len(standings(result)) == 3
    assert f'"{one}"' in result.manifests("OperationSpec")[0].spec["semantics"]["expression"]


def test_a_repeated_column_is_read_where_its_copies_agree_or_an_option_settles_it():
    assert read(table("n,ms,n", "a,8,1,8")).digests == read(table("n,ms", "a,8,1")).digests
    differing = table("n,ms,n", "a,8,1,4", "b,8,2,5")
    assert "--axis n_2" in read(differing).problems
    assert [
        len(standings(with_flags(differing, flag))) for flag in ("--axis n_2", "--ignore n_2", "--ignore n")
    ] == [2, 1, 1]


def test_a_first_column_with_no_name_is_left_out_only_if_it_counts_rows():
    header = ",operation,gpu,date,implementation,ms\n"
    for first, second, groups in ((0, 1, 1), (128, 256, 2), ("NT", "NN", 2)):
        rows = f"{first},scan,H100,2026-03-04,a,1\n{second},scan,H100,2026-03-04,b,2\n"
        assert len(standings(read(header + rows))) == groups


def test_projects_with_one_slug_keep_their_implementations_apart():
    result = read(table("project,ms", "base,CUDA C,1", "base,CUDA C++,2"))
    assert len({run.spec["implementationDigest"] for run in result.runs}) == 2


def test_the_first_advice_for_a_kernel_column_brings_the_rivals_together():
    text = "kernel,m,median_ms,max_abs_err\nsimple,64,0.9,0\nblocked,64,0.3,2e-6\n"
    assert standings(with_flags(text, advice(text)[0])) == [["blocked", "simple"]]


@pytest.mark.parametrize(
    ("text", "winners"),
    [
        ("m,kernel,mine_ms,theirs_ms\n64,scan,0.3,0.1\n", [["theirs", "mine"]]),
        ("N,CUDA C (GB/s),CUDA C++ (GB/s)\n64.000000,2.5,3.5\n", [["CUDA C++", "CUDA C"]]),
        ("Results,,\n\nsize,Eager,Fused\n64,2.5,1.5\n128,3.5,OOM\n", [["Eager"], ["Fused", "Eager"]]),
        ("n;A median time (µs);B median time (ms)\n64;900,5;0,5\n", [["B", "A"]]),
    ],
)
def test_the_first_advice_for_a_wide_table_reads_it(text, winners):
    assert standings(with_flags(text, advice(text)[0])) == winners


def test_a_wide_tables_sizes_are_never_taken_for_an_implementation():
    said = "--wide --set unit=ms --set operation=scan --set gpu=H100 --set date=2026-03-04"
    assert standings(with_flags("size,Eager,Fused\n64,2.5,1.5\n", said)) == [["Fused", "Eager"]]
    assert "--axis 'Größe'" in with_flags("Größe,Eager,Fused\n64,2.5,1.5\n", said).problems
    assert "--axis 'Größe'" in with_flags("Größe,Eager,Fused\n64,2,1\n", said).problems


def test_advice_guesses_no_unit_and_merges_no_sizes():
    assert "unit=ms" not in read("N,Eager,Fused\n64,2.5,1.5\n").problems
    text = (
        "Tag;Kernel;Fassung;Karte;Größe;Dauer (µs);Ergebnis\n"
        "14.03.2026;scan;a;H100;1.024;1,5;gut\n14.03.2026;scan;b;H100;2.048;2,5;gut\n"
        "14.03.2026;scan;c;H100;1.024;0,5;kaputt\n"
    )
    line = advice(text)[0]
    assert "--column date=Tag --column gpu=Karte" in line
    line = line.replace("--label Ergebnis", "--column status=Ergebnis --passing gut")
    assert standings(with_flags(text, line)) == [["a"], ["b"]]


def test_a_wide_tables_spreads_verdicts_and_summary_make_no_winner():
    text = "shape,old_us,old_std_us,new_us,new_std_us,new_correct\n8x8,5,1,4,2,yes\n9x9,5,1,4,2,no\nGeomean,5,,4,,\n"
    said = "--set operation=scan --set gpu=H100 --set date=2026-03-04 --column correct=new_correct"
    assert standings(with_flags(text, f"--wide {said}")) == [["new", "old"], ["old"]]


def test_options_give_any_column_any_role():
    text = "was,wer,karte,tag,dauer,lauf\nscan,a,H100,2026-03-04,2,7\nscan,b,H100,2026-03-04,1,8\n"
    roles = ["operation=was", "implementation=wer", "gpu=karte", "date=tag"]
    result = with_flags(
        text, " ".join(f"--column {role}" for role in roles) + " --value dauer --set unit=ms --label lauf"
    )
    assert standings(result) == [["b", "a"]]
    assert result.runs[0].metadata["labels"] == {"lauf": "7"}
    assert "is not a role" in with_flags(text, "--column team=wer --value dauer").problems


NAMES = [
    *("m", "n", "k", "batch", "seq_len"),
    *("head_dim", "causal", "layout", "block_size", "num_warps"),
    *("stages", "flops", "bytes", "gpu_memory_gb", "vram_gb"),
    *("sm_count", "power_limit_w", "clock_mhz", "warmup_time_ms", "timeout_s"),
    *("audio_duration_s", "torch_version", "host", "job", "seed"),
    *("peak_tflops", "tile", "size_mb", "time_steps", "memory_gb"),
    *("l2_memory_mb"),
]
CELLS = ["1", "2", "64", "4096", "0.5", "2.10", "2.1", "7B", "64x64", "128,128", "128128", "1,5", ""]


@st.composite
def tables(draw):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=5, unique=True))
    settings_of_a_row = st.tuples(
        *(st.sampled_from(draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=2))) for _ in names)
    )
    cells = draw(st.lists(settings_of_a_row, min_size=2, max_size=6))
    value = draw(st.sampled_from(["latency_ms", "median_us", "Time (ms)", "tflops", "GB/s"]))
    rows = [
        ["scan", f"k{n}", "H100", "2026-03-04", f"{draw(st.integers(1, 4))}.5", *row]
        for n, row in enumerate(cells)
    ]
    return ["operation", "implementation", "gpu", "date", value, *names], rows


def written(header, rows):
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    return text.getvalue()


@settings(max_examples=100)
@given(tables(), st.randoms(use_true_random=False))
def test_rows_that_differ_in_an_unknown_cell_never_meet_and_order_changes_nothing(generated, random):
    header, rows = generated
    # A rate beside an unknown time is refused until the value is named.
    options = {"value_column": header[4]} if "audio_duration_s" in header else {}
    result = read(written(header, rows), **options)
    cells = {row[1]: row[5:] for row in rows}
    for group in standings(result):
        for name in group:
            # In a column that holds one size, 128,128 is a number with a mark between its thousands.
            assert [cell.replace("128,", "128") for cell in cells[name]] == [
                cell.replace("128,", "128") for cell in cells[group[0]]
            ]
    order = random.sample(range(len(header)), len(header))
    shuffled = [[row[index] for index in order] for row in random.sample(rows, len(rows))]
    again = read(written([header[index] for index in order], shuffled), **options)
    assert (standings(again), set(again.digests)) == (standings(result), set(result.digests))


async def test_the_options_that_a_refusal_prints_work_over_the_api(api):
    content = json.dumps("kernel,m,mine_ms,theirs_ms\nscan,64,0.3,0.1\n")
    query = (
        '{ preview(documents: [{name: "t", content: %s, %s}]) { results { title } userErrors { message } } }'
    )
    (refusal,) = (await api.ask(query % (content, "")))["userErrors"]
    preview = await api.ask(query % (content, refusal["message"].splitlines()[2]))
    assert [run["title"].split(" · ")[0] for run in preview["results"]] == ["mine", "theirs"]
    wrong = await api.ask(query % (content, 'options: {timezone: "Mars"}'))
    assert "not a zone" in wrong["userErrors"][0]["message"]


def test_a_folders_config_gives_each_file_its_options_and_a_dry_run_shows_the_standings(
    tmp_path, empty_database_url
):
    (tmp_path / "wide.csv").write_bytes("m,rápido_ms,lento_ms\n64,0.1,0.3\n".encode("cp850"))
    (tmp_path / "long.csv").write_text("kernel,m,ms\nmedio,64,0.2\n")
    (tmp_path / "kernelrank.toml").write_text(
        """
        axes = ["m"]
        set = {operation = "scan", gpu = "A100", date = 2026-03-04}
        [files."wide.csv"]
        wide = true
        encoding = "cp850"
        [files."long*"]
        columns = {implementation = "kernel"}
        """
    )
    command = [KERNELRANK, "import", tmp_path, "--dry-run", "--set", "gpu=H100"]
    shown = subprocess.check_output(command, env=environment(database_url=empty_database_url), text=True)
    assert "kernel implementation m axis ms value" in " ".join(shown.split())
    assert "NVIDIA H100 (a new group): #1 rápido 100.0 µs #2 medio 200.0 µs #3 lento" in " ".join(
        shown.split()
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [("axes = [", "not valid TOML"), ("axs = 'm'", "axs: there is no such"), ("files = 1", "heading")],
)
def test_a_bad_config_is_refused_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "kernelrank.toml").write_text(text)
    with pytest.raises(Exception, match=cause):
        Config.at(path)


@pytest.mark.parametrize("ratio", ["speedup_vs_torch_ms", "speedup_over_torch_tflops"])
def test_a_speedup_whose_name_ends_in_a_unit_is_never_ranked_by(ratio):
    assert standings(read(table(f"ours_ms,{ratio}", "slow,2.5,0.5", "fast,1.5,0.75"))) == [["fast", "slow"]]
    assert "no column of values" in read(table(ratio, "slow,0.5", "fast,0.75")).problems


def test_a_huge_number_under_no_title_is_refused_with_its_line():
    rows = (f"{'9' * digits},scan,H100,2026-03-04,ours,1" for digits in (1, 5000))
    result = read("\n".join([",operation,gpu,date,implementation,latency_ms", *rows]))
    assert result.problems.startswith("file1:3")
    assert result.problems.endswith("at most 2000 characters")
