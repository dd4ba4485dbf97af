import json
from datetime import UTC, datetime

import pytest

from kernelrank.catalog.citations import Citation, CitationFormat
from kernelrank.catalog.display import display, source_summary
from kernelrank.catalog.errors import Invalid
from kernelrank.catalog.instants import format_instant, parse_instant
from kernelrank.catalog.names import operation_title
from kernelrank.catalog.units import parse_quantity


@pytest.mark.parametrize(
    ("value", "unit", "shown"),
    [
        (896, "ns", "896 ns"),
        (7365, "ns", "7.37 µs"),
        (16_530, "ns", "16.5 µs"),
        (16_550, "ns", "16.6 µs"),
        (879_717, "ns", "879.7 µs"),
        (999.6, "ns", "1.00 µs"),
        (9996, "ns", "10.0 µs"),
        (999_960, "ns", "1.00 ms"),
        (11_450_000_000, "ns", "11.5 s"),
        (1.0048658277929109e-05, "s", "10.0 µs"),
        (5000, "s", "5000.0 s"),
        (3 * 2**20, "bytes", "3.00 MiB"),
        (1234.56, "tflops", "1234.6 TFLOPS"),
    ],
)
def test_values_are_shown_as_people_read_them(value, unit, shown):
    assert display(value, unit) == shown


def test_source_summary_rounds_halves_up_and_names_other_metrics():
    metrics = {"sol_score": 0.55156, "avg_speedup": 1.245, "fast_1_count": 12, "fast_1_total": 16, "watts": 3}
    assert source_summary(metrics) == "SOL 0.5516 · 1.25× reference · 12/16 cases faster · watts 3"
    assert source_summary({}) is None


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("023_fp8_mamba2_ssm_discretization", "FP8 Mamba2 SSM discretization"),
        ("005_gemm_n256_k7168", "GEMM n256 k7168"),
        ("028_nvfp4_attention_qkv_projection_with_rope", "NVFP4 attention QKV projection with RoPE"),
        ("causal_conv1d", "Causal conv1d"),
        ("AMD MXFP4 MoE", "AMD MXFP4 MoE"),
    ],
)
def test_titles(name, title):
    assert operation_title(name) == title


@pytest.mark.parametrize("given", ["2026-08-02", "2026-08-02T02:00:00+02:00", 1785628800000, "1785628800000"])
def test_instants_are_read_from_dates_offsets_and_epoch_milliseconds(given):
    assert format_instant(parse_instant(given)) == "2026-08-02T00:00:00.000Z"


@pytest.mark.parametrize(
    "given", ["yesterday", "", True, 10**30, float("nan"), "0001-01-01T00:00+09:00", None]
)
def test_what_is_no_instant_is_refused(given):
    with pytest.raises(Invalid, match="not an instant"):
        parse_instant(given)


def test_typed_values_convert_exactly():
    assert {parse_quantity(text, "ns")[0] for text in ("16.4 µs", "16.4μs", "16.4 US", "0.0164 ms")} == {
        16_400
    }
    assert parse_quantity("1.5 PFLOP/s", "tflops") == (1500, "tflops")


@pytest.mark.parametrize("text", ["15.2", "fast", "0 ns", "-1 ns", "1e999 s", "3 GB", "nan ns", "1,5 µs"])
def test_a_typed_value_needs_a_fitting_unit_and_to_be_positive(text):
    with pytest.raises(Invalid):
        parse_quantity(text, "ns")


@pytest.mark.parametrize("text", ["15.2", "3 GB"])
def test_the_hint_for_a_time_is_never_in_the_stored_unit(text):
    with pytest.raises(Invalid, match=r'Write it like "15\.2 µs"'):
        parse_quantity(text, "ns")


def test_a_title_stays_text_in_a_citation():
    day, title = datetime(2026, 8, 2, tzinfo=UTC), "a}, \\input{x} 100%\n@misc{b"
    citation = Citation(title, "R&D", "1 ns", "https://example.org/r", "sha256:" + "a" * 64, day, day)
    bibtex = citation.written_as(CitationFormat.BIBTEX)
    assert (
        r"{{a\textbraceright{}, \textbackslash{}input\textbraceleft{}x\textbraceright{} 100\% @misc" in bibtex
    )
    assert bibtex.count("{") == bibtex.count("}")
    assert json.loads(citation.written_as(CitationFormat.CSL_JSON))["title"] == title
    assert "\n" not in citation.written_as(CitationFormat.TEXT)


def test_a_rate_is_read_as_it_is_displayed():
    assert parse_quantity(display(12.5, "tokens_per_s"), "tokens_per_s") == (12.5, "tokens_per_s")
