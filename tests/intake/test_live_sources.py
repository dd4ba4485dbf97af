"""Retractions and columns as KernelIndex and SOL-ExecBench write them, on illustrative results."""

import json

import pytest

from kernelrank.ingest import items
from kernelrank.ingest.publish import publish
from kernelrank.ingest.summary import ImportRefused
from support.intake import documents, kernel, leaderboard, ranked_runs, read, submission, submissions, trace

AT = "2026-04-01T00:00:00.000Z"


def run_row(**columns):
    result = read(trace())
    kinds = {"run": "BenchmarkRun", "protocol": "BenchmarkProtocol", "environment": "ExecutionEnvironment"}
    manifest = {key: json.loads(result.manifests(kind)[0].text) for key, kind in kinds.items()}
    row = {"runDigest": result.digests[0], "manifest": manifest, "publishedAt": "2026-03-05T00:00:00Z"}
    return {"table": "benchmark_runs", "row": row | columns}


@pytest.mark.parametrize("reason", ["Cached output", {"reason": "Cached output", "actor": "maintainer"}])
@pytest.mark.parametrize("at", [AT, None])
async def test_an_exports_retraction_is_taken_with_its_reason(pool, reason, at):
    summary = await publish(pool, documents(run_row(retractedAt=at, retractionReason=reason)))
    assert (summary.added["runs"], await ranked_runs(pool)) == (1, set())
    assert await pool.fetchval("SELECT reason FROM withdrawals") == "Cached output"


@pytest.mark.parametrize("fault", [{"retractionReason": [1]}, {"retractedAt": "Monday"}, {"manifest": None}])
async def test_a_stored_run_is_retracted_though_its_row_is_skipped_as_invalid(pool, fault):
    await publish(pool, documents(run_row()))
    assert await ranked_runs(pool)
    summary = await publish(pool, documents(run_row(**{"retractedAt": AT, **fault})), skip_invalid=True)
    assert (summary.problem_count, await ranked_runs(pool)) == (1, set())


@pytest.mark.parametrize(
    "line",
    [
        json.dumps(run_row(retractedAt=AT, runDigest="?")),
        json.dumps(run_row(retractedAt=AT))[:-2],
        json.dumps({"table": "withdrawals", "row": {"run": "?", "kind": "retracted"}}),
    ],
    ids=["no digest", "not JSON", "withdrawal"],
)
async def test_a_retraction_that_cannot_be_applied_is_never_skipped(pool, line):
    with pytest.raises(ImportRefused, match="file1:2: this line holds a retraction"):
        await publish(pool, documents(f"{json.dumps(run_row())}\n{line}\n"), skip_invalid=True)


def test_a_disqualification_stands_whatever_its_date_and_reason():
    entry = submission(1, is_disqualified=True, disqualified_at="Monday", disqualification_reason={"code": 3})
    result = read(kernel(), submissions(entry))
    assert [withdrawal.run for withdrawal in result.of(items.Withdrawal)] == result.digests != []


def test_the_exports_unused_columns_get_no_warning():
    implementation = {"implementationDigest": "sha256:" + "0" * 64, "manifest": None, "role": "baseline"}
    lines = [
        {"table": "projects", "row": {"slug": "tuned", "name": "Tuned", "kind": "individual"}},
        {"table": "implementations", "row": implementation},
        run_row(solScore=0.5, packageVersion="1.0", colour="red"),
    ]
    assert (
        read(lines).warnings
        == "The export's benchmark_runs have an unknown column, 'colour', which was left out."
    )


def test_the_leaderboards_unused_fields_get_no_warning():
    unused = {
        "started_at": AT,
        "run_log": "ok",
        "profiling_results": {},
        "review_state": "open",
        "review_by": 1,
    }
    board = leaderboard(submission(2))
    board["data"]["rankings"][1] |= unused
    result = read(kernel(submission_count=2), submissions(submission(1, **unused)), board)
    assert len(result.runs) == 2
    assert "unknown" not in result.warnings
