import gzip
import re
from zoneinfo import ZoneInfo

import pytest
import zstandard

from kernelrank.ingest.options import DateOrder, DecimalMark
from support.doc_examples import page
from support.intake import TABLE, read

SEMICOLONS = TABLE.replace(",", ";")
DAY_FIRST = re.sub(r"2026-(\d\d)-(\d\d)", r"\2/\1/2026", TABLE)
SAME_TABLE = {
    "BOM": TABLE.encode("utf-8-sig"),
    "UTF-16": TABLE.encode("utf-16"),
    "UTF-16 with no BOM": TABLE.encode("utf-16-le"),
    "Windows-1252": TABLE.replace("latency_us", "Latency (µs)").encode("cp1252"),
    "gzip": gzip.compress(TABLE.encode()),
    "zstd": zstandard.compress(TABLE.encode()),
    "CRLF": TABLE.replace("\n", "\r\n"),
    "CR": TABLE.replace("\n", "\r"),
    "tabs": TABLE.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234").replace("1024", "1.024"),
    "thousands commas": TABLE.replace("1234.5", '"1,234.5"').replace("1024", '"1,024"'),
    "title": 'Results: "March\nGPU,H100\n\n' + TABLE,
    "bracketed title": "[draft] results\n" + TABLE,
    "code fence": f"```csv\n{TABLE}```\n",
    "empty rows": TABLE.replace("\n", "\n\n,,,,,\n  \n"),
    "repeated header": TABLE + TABLE.partition("\n")[0],
    "trailing separators": TABLE.replace("\n", ",\n"),
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(TABLE.splitlines())),
    "capitals": TABLE.upper(),
    "spaces": TABLE.replace(",", " , ").replace("NVIDIA H", "NVIDIA\xa0H"),
    "micro sign": TABLE.replace("latency_us", "Latency (µs)"),
    "Greek mu": TABLE.replace("latency_us", "Time [μs]"),
    "units in cells": re.sub(r"(\d)\n", r"\1 µs\n", TABLE).replace("latency_us", "latency"),
    "unit column": re.sub(r"(\d)\n", r"\1,US\n", TABLE).replace("latency_us", "value,unit"),
    "another unit": TABLE.replace("16.5", "0.0165 ms").replace("31.25", "3.125e4ns"),
    "short GPU name": TABLE.replace("NVIDIA H100", "h100"),
    "other column names": TABLE.replace("operation,implementation,gpu,date", "Kernel,Impl,Device,Timestamp"),
    "axis with a point": TABLE.replace("1024", "1024.0"),
    "day first": DAY_FIRST,
    "month first": re.sub(r"2026-0(\d)-0?(\d+)", r"\1/\2/2026 12:00 AM", TABLE),
    "month names": re.sub(r"2026-03-(\d\d)", r"\1 Mar 2026", TABLE),
    "notes": re.sub(r"(\d)\n", r"\1,run \1\n", TABLE).replace("latency_us", "latency_us,notes"),
}


def one_row(header: str, cells: str, date: str = "2026-03-04") -> str:
    return f"operation,implementation,gpu,date,{header}\ngemm,tuned,H100,{date},{cells}\n"


def test_the_table_in_the_docs_makes_two_groups() -> None:
    (example,) = re.findall(r"```csv\n(.*?)```", page("tables.md"), re.DOTALL)
    result = read(example)
    assert (result.values, result.group_count) == ([18400, 16900, 61200, 63000], 2)
    assert result.runs[0].spec["timing"]["primaryStatistic"] == "median"


@pytest.mark.parametrize("variant", SAME_TABLE.values(), ids=SAME_TABLE)
def test_a_table_gives_the_same_runs_however_it_was_saved(variant: str | bytes) -> None:
    result = read(variant)
    assert result.values == [16500, 1234500, 31250]
    assert result.digests == read(TABLE).digests


@pytest.mark.parametrize(
    ("table", "named", "option", "value"),
    [
        (one_row("latency", "16.5"), "--set unit=", {"settings": {"unit": "us"}}, 16500),
        (one_row("latency_ns", '"1,234"'), "--decimal", {"decimal_mark": DecimalMark.POINT}, 1234),
        (one_row("latency_us", '"1,234"'), "--decimal", {"decimal_mark": DecimalMark.COMMA}, 1234),
        (one_row("mean_ns,min_ns", "9,7"), "--value", {"value_column": "Min (ns)"}, 7),
        (
            "op,impl,gpu,time_us\ngemm,tuned,H100,16.5",
            "--set date=",
            {"settings": {"date": "2026-03-04"}},
            16500,
        ),
    ],
)
def test_a_doubt_is_refused_with_the_option_that_settles_it(
    table: str, named: str, option: dict, value: int
) -> None:
    assert named in read(table).problems
    assert read(table, **option).values == [value]


@pytest.mark.parametrize(("order", "day"), [(DateOrder.DAY_FIRST, "04-03"), (DateOrder.MONTH_FIRST, "03-04")])
@pytest.mark.parametrize("date", ["03/04/2026", "3/4/26"])
def test_an_ambiguous_date_needs_its_order(date: str, order: DateOrder, day: str) -> None:
    table = one_row("latency_ms", "1", date)
    assert re.match(f"file1:2: {date} .* --date-order", read(table).problems)
    assert read(table, date_order=order).runs[0].spec["observedAt"] == f"2026-{day}T00:00:00.000Z"


def test_dates_in_both_orders_settle_nothing() -> None:
    assert "both orders" in read(DAY_FIRST.replace("05/03", "03/26")).problems


def test_a_lone_mark_between_semicolons_is_decimal_with_a_warning() -> None:
    result = read(one_row("latency_us", "1.234").replace(",", ";").replace(".", ","))
    assert result.values == [1234]
    assert "decimal comma" in result.warnings


@pytest.mark.parametrize(
    ("date", "zone", "instant"),
    [
        ("2026-07-01 12:00:00.9999", None, "2026-07-01T12:00:00.999Z"),
        ("2026-07-01 12:00", "Europe/Berlin", "2026-07-01T10:00:00.000Z"),
        ("2026-07-01T12:00:00+0530", "Europe/Berlin", "2026-07-01T06:30:00.000Z"),
        ("1 July 2026 1:05 pm UTC", "Europe/Berlin", "2026-07-01T13:05:00.000Z"),
        ("1782907200250", "Europe/Berlin", "2026-07-01T12:00:00.250Z"),
    ],
)
def test_a_time_is_in_its_own_zone_else_the_given_one_else_utc(
    date: str, zone: str | None, instant: str
) -> None:
    result = read(one_row("latency_ms", "1", date), timezone=zone and ZoneInfo(zone))
    assert result.runs[0].spec["observedAt"] == instant
    assert ("assumed to be UTC" in result.warnings) == (zone is None)


@pytest.mark.parametrize(
    ("column", "one", "other"),
    [
        ("batch", "1", "2"),
        ("layout", "NT", "NN"),
        ("torch", "2.1", "2.10"),
        ("size_mb", "1", "2"),
        ("time_steps", "1", "2"),
        ("max_len", "1", "2"),
        ("S", "1", "2"),
        ("批量", "1", "2"),
        ("dtype", "fp16", "bf16"),
        ("harness", "do_bench", "nsys"),
        ("driver", "570", "580"),
        ("cuda", "12.8", "13.0"),
        ("statistic", "mean", "median"),
    ],
)
def test_rows_that_differ_in_a_column_never_share_a_group(column: str, one: str, other: str) -> None:
    table = one_row(f"{column},latency_ms", f"{one},1") + f"gemm,library,H100,2026-03-04,{other},2\n"
    assert read(table).group_count == 2
    assert read(table, ignored_columns=(column,)).group_count == 1


def test_an_unexplained_column_is_warned_of_until_it_is_called_an_axis() -> None:
    told = read(TABLE, axes=("M",))
    assert "differ in m" in read(TABLE).warnings
    assert "differ in" not in told.warnings
    assert told.digests == read(TABLE).digests
    assert "no column 'n'" in read(TABLE, axes=("n",)).warnings


def test_operations_and_passes_stay_apart_by_name() -> None:
    relu, gelu = (one_row("latency_ms", "1").replace("gemm", name) for name in ("ReLU", "GELU"))
    assert read(relu, gelu).group_count == 2
    assert read(one_row("fwd_time_ms", "1"), one_row("bwd_time_ms", "1")).group_count == 2


def test_set_fills_only_what_the_table_leaves_empty() -> None:
    result = read(TABLE.replace("NVIDIA H100", "", 1), settings={"gpu": "B200", "k": "64"})
    assert [each.title for each in result.manifests("ExecutionEnvironment")] == ["NVIDIA B200", "NVIDIA H100"]
    assert result.manifests("WorkloadCase")[0].spec["axes"] == {"k": 64, "m": 1024}


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("latency_s", "2", ("latency", "unknown", "ns", 2e9)),
        ("Avg time (ms)", "2", ("latency", "mean", "ns", 2e6)),
        ("peak_memory_MiB", "2", ("peak_memory", "unknown", "bytes", 2**21)),
        ("TFLOP/s", "2", ("throughput", "unknown", "tflops", 2)),
        ("Bandwidth (GB/s)", "2", ("bandwidth", "unknown", "gb_s", 2)),
        ("tokens_s", "2", ("throughput", "unknown", "tokens_s", 2)),
        ("tflops,latency_ms,std_ms", "9,2,1", ("latency", "unknown", "ns", 2e6)),
        ("metric,value,unit", "memory,2,kB", ("memory", "unknown", "bytes", 2000)),
    ],
)
def test_the_header_says_what_was_measured(header: str, cells: str, expected: tuple) -> None:
    (primary,) = read(one_row(header, cells)).primaries
    assert (primary.metric, primary.statistic, primary.unit, primary.value) == expected


@pytest.mark.parametrize("header", ["latency_us", "median_us"])
def test_low_and_high_are_the_interval(header: str) -> None:
    (primary,) = read(one_row(f"{header},low,high", "10,9,11.5")).primaries
    assert (primary.value, primary.low, primary.high) == (10000, 9000, 11500)


def test_a_failed_row_is_a_run_and_a_row_with_no_value_is_counted() -> None:
    result = read(one_row("status,latency_ms", "Compile error,") + "gemm,library,H100,2026-03-04,ok,n/a\n")
    assert [run.spec["status"] for run in result.runs] == ["compile_error"]
    assert result.summary.skipped == {"rows with no value": 1}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (one_row("latency_ms", "1,5"), "has 6 cells"),
        (one_row("m,latency_ms", "1"), "has 5 cells"),
        (one_row("latency_ms", "#DIV/0!"), "not a number"),
        (one_row("latency_ms", "-2"), "negative"),
        (one_row("latency_ms", "1e300"), "too large"),
        (one_row("latency_ms", "1.2k"), "not a known unit"),
        (one_row("latency_ms,unit", "1,us"), "header says ms"),
        (one_row("latency_ms,low", "1,0.5"), "Give both"),
        (one_row("latency_ms,status", "1,maybe"), "should be one of passed"),
        (one_row("latency_ms,m,M", "1,2,3"), "two columns"),
        (one_row("latency_ms", '"1'), "Check its quotes"),
        (one_row("latency_ms", "1\0"), "control character"),
        (one_row("latency_ms", "1", "46085"), "day number"),
        (one_row("latency_ms", "1", "2026-02-30"), "not a date"),
        (one_row("latency_ms", "1").replace("H100", "cuda:0"), "which GPU"),
        (one_row("m", "1"), "no column of values"),
        (TABLE + "Total,,,,,1282\n", "totals"),
        (TABLE.partition("\n")[0], "no rows"),
    ],
)
def test_a_bad_table_is_refused_with_its_line_and_cause(table: str, cause: str) -> None:
    assert re.match(rf"file1:\d.*{re.escape(cause)}", read(table).problems)


@pytest.mark.parametrize("column", ["correct", "Passed", "is correct"])
@pytest.mark.parametrize(
    ("cell", "status"),
    [("True", "passed"), ("", "passed"), ("False", "incorrect_numerical"), ("0", "incorrect_numerical")],
)
def test_a_row_that_says_its_outputs_were_wrong_is_not_passed(column: str, cell: str, status: str) -> None:
    assert [run.spec["status"] for run in read(one_row(f"median_us,{column}", f"2,{cell}")).runs] == [status]


def test_an_unclear_verdict_on_correctness_is_refused() -> None:
    assert "Write true or false" in read(one_row("median_us,correct", "2,mostly")).problems


def test_rivals_meet_under_their_own_names_whatever_their_speedups_and_commits() -> None:
    table = read(
        "Kernel,Variant,GPU,Date,Precision,Latency (ms),Speedup,Git SHA\n"
        "attn,flash,H100,2026-03-04,bf16,2.0,1.0,aaaaaaa\n"
        "attn,tiled,H100,2026-03-04,bf16,1.0,2.0,bbbbbbb\n"
    )
    assert (table.group_count, len({run.name for run in table.runs})) == (1, 2)
    assert "differ in" not in table.warnings
