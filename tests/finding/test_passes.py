"""A sweep reads a pass from a protocol's notes in SQL, and a label reads it in Python. The two must agree."""

import re
from dataclasses import replace

import pytest

from kernelrank.catalog.manifests import manifest_digest
from support.illustrative import entry


def with_notes(run, notes):
    protocol = {
        **run.protocol,
        "spec": {**run.protocol["spec"], "comparability": {"family": "f", "notes": notes}},
    }
    spec = {**run.run["spec"], "protocolDigest": manifest_digest(protocol)}
    return replace(run, protocol=protocol, run={**run.run, "spec": spec})


@pytest.mark.parametrize(
    ("notes", "expected"),
    [
        ("Pass: backward.", "backward"),
        ("Cold cache. Pass: forward and backward. Pass: full.", "forward and backward"),
        ("(Pass: full.)", "full"),
        ("Pass: backward", None),
        ("pass: backward.", None),
        ("LowPass: on.", None),
        ("low_Pass: on.", None),
    ],
)
async def test_a_sweep_and_a_label_read_the_same_pass(api, notes, expected):
    runs = [with_notes(entry(10, m=m), notes) for m in (8, 16)]
    # A label names the pass only where another group has the same title.
    await api.load(*runs, with_notes(entry(10, m=8), "Pass: other."))
    [sweep] = await api.all_of("sweeps", "pass", "filter: {}")
    in_label = re.search(r"\[(.*) pass\]", (await api.group(runs[0], "label"))["label"])
    assert (sweep["pass"], in_label and in_label[1]) == (expected, expected)
