"""Whatever is done to a document, importing it ends in a result or in an error that says where."""

import contextlib
import copy
import csv
import gzip
import io
import json
from collections.abc import Iterator
from typing import Any

import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from kernelrank.catalog.manifests import Manifest
from kernelrank.db.connections.pool import Pool
from kernelrank.ingest.publish import publish
from kernelrank.ingest.rows import Rows
from kernelrank.ingest.summary import ImportRefused
from support import intake

ODD_VALUES = [
    *(None, True, 0, -1, 2**31, 2**53, 2**63, 10**30, 1e308, 5e-324, -0.0, float("nan"), float("inf")),
    *(
        "",
        " ",
        "\0",
        "\ud800",
        "x" * 201,
        "x" * 3000,
        "é" * 200,
        "٣",
        "²",
        "1e999",
        "-",
        "%s'\"\\{}",
        "a · b",
    ),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "sha256:" + "0" * 64, [], [[]], {}, {"": {}}),
]
ODD_CELLS = [
    *map(str, ODD_VALUES),
    "1,234",
    "1.234,5",
    ".",
    "1e-999 s",
    "9e999 TFLOPS",
    "13/13/2026",
    '{"a": 1e999}',
]


def body(manifest: Manifest) -> dict[str, Any]:
    return json.loads(manifest.text)


def kernelindex_samples() -> dict[str, Any]:
    made = intake.read(intake.definition(), intake.trace(log="A log"))
    kinds = {"run": "BenchmarkRun", "protocol": "BenchmarkProtocol", "environment": "ExecutionEnvironment"}
    run = {key: body(made.manifests(kind)[0]) for key, kind in kinds.items()}
    (operation,), (case,), (revision,) = map(
        made.manifests, ("OperationSpec", "WorkloadCase", "ImplementationRevision")
    )
    rows = {
        "sources": {"id": "s", "slug": "lab", "name": "Lab", "policy": {"license": "MIT"}},
        "projects": {"id": "p", "slug": "tuned", "name": "Tuned"},
        "operations": {
            "id": "o",
            "semanticDigest": operation.digest,
            "manifest": body(operation),
            "tags": ["x"],
        },
        "operation_aliases": {"operationId": "o", "alias": "scaling"},
        "implementations": {
            "implementationDigest": revision.digest,
            "projectId": "p",
            "manifest": body(revision),
        },
        "benchmark_runs": {
            "runDigest": made.digests[0],
            "manifest": run,
            "sourceId": "s",
            "retractedAt": "2026-04-01",
        },
    }
    implementations = [{"projectSlug": "tuned", "manifest": body(revision)}]
    return {
        "run manifest": run,
        "bundle": {
            "operations": [body(operation)],
            "workloads": [body(case)],
            "implementations": implementations,
            "runs": [run],
        },
        "export": [{"table": table, "row": row} for table, row in rows.items()],
    }


def as_yaml(value: Any) -> str:
    YAML(typ="safe", pure=True).dump(value, text := io.StringIO())
    return text.getvalue()


RECORDS = {
    **kernelindex_samples(),
    "kernel": intake.kernel(),
    "submissions": intake.submissions(
        intake.submission(
            1, is_disqualified=True, disqualification_reason="Why", disqualified_at="2026-04-01"
        )
    ),
    "leaderboard": intake.leaderboard(intake.submission(1)),
    "definition": intake.definition(tags=["model:x"], description="Scales."),
    "trace": intake.trace({"tolerance": {"max_atol": 0.01, "max_error_cap": 1}}, log="A log"),
}
TABLES = {
    "table": "operation,implementation,gpu,date,project,revision,status,statistic,dtype,harness,cuda,m,notes,"
    "metric,value,unit,low,high,tflops\ngemm,tuned,H100,2026-03-04,lab,v1,ok,mean,bf16,nsys,13,8,hi,time,2,ms,1,3,9\n",
    "liger": intake.LIGER_TABLE,
}
TEXTS = {
    **{name: json.dumps(record).encode() for name, record in RECORDS.items()},
    **{name: table.encode() for name, table in TABLES.items()},
    "yaml": as_yaml(RECORDS["bundle"]).encode(),
    "run page": f"Run\n\n{json.dumps(RECORDS['run manifest'], indent=2)}\nPublished 2026-08-24".encode(),
    "gzip": gzip.compress(intake.TABLE.encode(), mtime=0),
    "zstd": zstandard.compress(intake.TABLE.encode()),
}
COMPANIONS = {
    "kernel": [RECORDS["submissions"]],
    "submissions": [RECORDS["kernel"]],
    "leaderboard": [RECORDS["kernel"]],
    "definition": [RECORDS["trace"]],
    "trace": [RECORDS["definition"]],
}


def slots(value: Any) -> Iterator[tuple[Any, Any]]:
    for key in (
        range(len(value)) if isinstance(value, list) else list(value) if isinstance(value, dict) else ()
    ):
        yield value, key
        yield from slots(value[key])


@st.composite
def mutated(draw: st.DrawFn, name: str) -> bytes:
    """One value, key or cell is replaced, or else a stretch of bytes."""
    if name in RECORDS and draw(st.integers(0, 4)):
        record = copy.deepcopy(RECORDS[name])
        every = list(slots(record))
        parent, key = every[draw(st.integers(0, len(every) - 1))]
        odd = draw(st.sampled_from(ODD_VALUES))
        match draw(st.sampled_from(["replace", "replace", "rename", "remove"])):
            case "rename" if isinstance(parent, dict):
                parent[str(odd)] = parent.pop(key)
            case "remove":
                del parent[key]
            case _:
                parent[key] = odd
        return json.dumps(record).encode()
    if name in TABLES and draw(st.integers(0, 4)):
        rows = list(csv.reader(TABLES[name].splitlines()))
        row = draw(st.sampled_from(rows))
        row[draw(st.integers(0, len(row) - 1))] = draw(st.sampled_from(ODD_CELLS) | st.text(max_size=8))
        csv.writer(text := io.StringIO()).writerows(rows)
        return text.getvalue().encode(errors="surrogatepass")
    text = TEXTS[name]
    start = draw(st.integers(0, len(text)))
    patch = draw(st.binary(max_size=4) | st.text('{}[]",:;\n\t-&*!#0e. ', max_size=4).map(str.encode))
    return text[:start] + patch + text[start + draw(st.sampled_from([0, 1, 8, len(text)])) :]


@pytest.mark.parametrize("name", TEXTS)
def test_each_sample_is_valid_before_it_is_mutated(name: str) -> None:
    assert intake.read(TEXTS[name], *COMPANIONS.get(name, ())).runs


@pytest.mark.parametrize("name", TEXTS)
@settings(max_examples=60)
@given(data=st.data())
def test_reading_ends_in_items_or_a_located_problem(name: str, data: st.DataObject) -> None:
    result = intake.read(data.draw(mutated(name)), *COMPANIONS.get(name, ()))
    rows = Rows()
    for item in result.items:
        rows.add(item)
    assert result.items or result.summary.problems or result.summary.skipped
    assert all(
        problem.place.document.startswith("file") and problem.message for problem in result.summary.problems
    )
    assert "\0" not in (result.problems + result.warnings).encode().decode()


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(data=st.data())
async def test_the_database_takes_whatever_a_reader_lets_through(pool: Pool, data: st.DataObject) -> None:
    name = data.draw(st.sampled_from([*RECORDS, *TABLES]))
    documents = intake.documents(data.draw(mutated(name)), *COMPANIONS.get(name, ()))
    with contextlib.suppress(ImportRefused):
        await publish(pool, documents, skip_invalid=True, dry_run=True)
    assert await pool.fetchval("SELECT count(*) FROM runs") == 0
