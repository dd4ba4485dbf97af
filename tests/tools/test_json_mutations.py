"""Whatever is done to a tool's JSON, reading it ends in a result or in an error that says where."""

import copy
import json
import random

import pytest

from kernelrank.ingest.rows import Rows
from support.tool_files import UNSTATED, Read, attempt, case, google, nvbench, pytest_file, row, state

ODD = [
    *(
        None,
        True,
        0,
        -1,
        2**63,
        10**400,
        1e308,
        1e300,
        5e-324,
        float("nan"),
        float("inf"),
        [],
        [[]],
        {},
        {"": {}},
    ),
    *("", " ", "\0", "\ud800", "x" * 3000, "9" * 5000, "²", "1e999", "=gpu", "a/<(:", "%s'\"\\{}"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"),
]
AGGREGATE = {"run_type": "aggregate", "run_name": "b", "repetitions": 3}
FILES = {
    "nvbench": nvbench(state(axes={"N": 8}), state(tags={}, is_skipped=True, skip_reason="error")),
    "google": google(
        *(row("a<int, 4>/n:8/manual_time", time, bytes=1) for time in (1, 2)),
        *(row(f"b_{name}", aggregate_name=name, **AGGREGATE) for name in ("mean", "stddev")),
    ),
    "pytest": pytest_file(
        case(params={"shape": [8]}, data=[0.002] * 6)
        | {"extra_info": {"gpu": "B200"}, "options": {"timer": "t"}},
        commit_info={"id": "abc", "dirty": True, "branch": "main"},
    ),
    "results": {"1": [attempt()], "2": attempt(-1, compiled=False, metadata={"error": "x"})},
    "baselines": {"level1": {"1_A.py": {"mean": 2, "std": 1, "min": 1, "num_trials": 5, "hardware": "B200"}}},
}


def slots(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from slots(value[key])


def mutated(file, chance):
    file = copy.deepcopy(file)
    (parent, key), odd, how = chance.choice(list(slots(file))), chance.choice(ODD), chance.randrange(8)
    if how == 0:
        text = json.dumps(file)
        start = chance.randrange(len(text))
        return text[:start] + chance.choice('{}[]",:-0e.') + text[start + chance.choice([0, 1, len(text)]) :]
    if how == 1:
        del parent[key]
    elif how == 2 and isinstance(parent, dict):
        parent[str(odd)] = parent.pop(key)
    else:
        parent[key] = odd
    return json.dumps(file)


@pytest.mark.parametrize("name", FILES)
def test_reading_ends_in_items_or_a_located_problem(name):
    stated, chance = UNSTATED | {"level": "1", "implementation": "ours"}, random.Random(name)
    assert any(Read(FILES[name], set=stated).all("value"))
    for _ in range(150):
        read, rows = Read(mutated(FILES[name], chance), set=stated), Rows()
        for item in read.items:
            rows.add(item)
        assert read.runs or read.problems or read.skipped
        assert all(each.place.document == "file.json" and each.message for each in read.summary.problems)
        assert all(run["value"] is None or run["value"] > 0 for run in read.runs)
        assert b"\0" not in read.said.encode()
