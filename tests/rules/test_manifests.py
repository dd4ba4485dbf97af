import hashlib
from copy import deepcopy

import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelrank.catalog.digests import canonical_json
from kernelrank.catalog.manifests import ManifestError, parse_manifest
from support.illustrative import entry

PLAIN = st.none() | st.booleans() | st.integers(-(2**53) + 1, 2**53 - 1) | st.text(max_size=5)
JSON = st.recursive(
    PLAIN | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


def changed(body, path, value):
    body = part = deepcopy(body)
    *parents, last = path.split(".")
    for key in parents:
        part = part[key]
    part[last] = value
    return body


@settings(max_examples=500)
@given(st.dictionaries(st.text(max_size=3), JSON, max_size=3))
def test_canonical_json_is_rfc_8785(value):
    assert canonical_json(value) == rfc8785.dumps(value)


@pytest.mark.parametrize("number", [9e-6, 1.0, -0.0, 1e-5, 1e-7, 1e15, 1e16, 1e21, 123456789012345.6])
def test_numbers_that_encoders_spell_differently_are_canonical(number):
    assert canonical_json({"n": [number]}) == rfc8785.dumps({"n": [number]})


def test_digest_covers_the_spec_and_not_the_metadata():
    run = entry(100).run
    hashed = rfc8785.dumps({key: run[key] for key in ("apiVersion", "kind", "spec")})
    assert parse_manifest(run).digest == "sha256:" + hashlib.sha256(hashed).hexdigest()
    assert parse_manifest(changed(run, "metadata.name", "other")).digest == parse_manifest(run).digest


def test_durations_become_whole_nanoseconds_before_hashing():
    run = entry(8000, interval=(7900, 8100)).run
    spelled = changed(
        run, "spec.timing.latencyNs", {"median": "0.008 ms", "confidence95": ["7.9µs", "8.1 us"]}
    )
    assert parse_manifest(spelled) == parse_manifest(run)


def test_support_lists_are_sorted_sets():
    code = entry(1).implementation
    first = parse_manifest(changed(code, "spec.support.dtypes", ["fp16", "bf16", "fp16"]))
    assert first.spec["support"]["dtypes"] == ["bf16", "fp16"]
    assert first.digest == parse_manifest(changed(code, "spec.support.dtypes", ["bf16", "fp16"])).digest


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("spec.timing.latencyNs.median", "0.5 ns", "not a whole number of nanoseconds"),
        ("spec.timing.latencyNs.median", True, "valid integer"),
        ("spec.timing.latencyNs.confidence95", [9, 1], "[low, high]"),
        ("spec.timing.sampels", 3, "nearest known one is `samples`"),
        ("spec.timing", None, "null is not allowed"),
        ("spec.observedAt", "2026-03-01 12:00", "with its zone"),
        ("spec.observedAt", "2026-02-30T12:00:00Z", "day"),
        ("spec.workloadDigest", "md5:abc", "64 lower-case hex digits"),
        ("spec.status", "fine", "'passed'"),
        ("metadata.title", "a\0b", "NUL"),
        ("metadata.title", "\ud800", "surrogate"),
        ("metadata.title", 1.5, "put it in quotes"),
    ],
)
def test_a_fault_names_its_path_and_cause(path, value, cause):
    with pytest.raises(ManifestError) as refusal:
        parse_manifest(changed(entry(1).run, path, value))
    assert [fault.path for fault in refusal.value.faults] == [path]
    assert cause in str(refusal.value)


def test_a_machine_written_manifest_keeps_unknown_fields_in_its_digest():
    run = entry(1).run
    grown = parse_manifest(changed(run, "spec.power", {"watts": 700}), keep_unknown=True)
    assert grown.unknown_fields == ("spec.power",)
    assert grown.digest != parse_manifest(run).digest
    with pytest.raises(ManifestError, match="not finite"):
        parse_manifest(changed(run, "spec.power", float("nan")), keep_unknown=True)
