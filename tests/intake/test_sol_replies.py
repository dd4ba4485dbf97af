import itertools

import pytest

from kernelrank.db.connections.pool import Pool
from kernelrank.ingest import items
from kernelrank.ingest.publish import publish
from support.intake import (
    definition,
    documents,
    kernel,
    leaderboard,
    ranked_runs,
    read,
    submission,
    submissions,
    trace,
)


def references(*contents: object) -> set[tuple[str, float]]:
    return {(each.kind.value, each.value) for each in read(*contents).of(items.Reference)}


def test_replies_read_the_same_in_any_order_and_without_their_envelope() -> None:
    replies = (kernel(), submissions(submission(1)), leaderboard(submission(2)))
    expected = read(*replies).digests
    assert len(expected) == 2
    assert all(read(*order).digests == expected for order in itertools.permutations(replies))
    assert read(*(reply["data"] for reply in replies)).digests == expected


@pytest.mark.parametrize(
    ("changes", "family"),
    [
        ({"op_type": "Fused MoE"}, "fused-moe"),
        ({"op_type": None, "tags": ["L1", "model:x", "Quant", "gqa_paged"]}, "gqa-paged"),
        ({"op_type": None, "tags": ["L2"]}, "uncategorized"),
    ],
)
def test_the_family_is_the_type_else_the_first_real_tag(changes: dict, family: str) -> None:
    assert read(kernel(**changes)).manifests("OperationSpec")[0].spec["family"] == family


def test_what_is_no_result_is_counted_with_its_reason() -> None:
    waiting = {"id": 3, "status": "QUEUED"}
    others = (submission(1, submission_mode="private"), submission(2, None, status="SYSTEM_ERROR"))
    result = read(kernel(), submissions(waiting, *others, submission(4, status="PAUSED")))
    assert result.runs == []
    assert list(result.summary.skipped.values()) == [1, 1, 1, 1]
    assert "submissions with the unknown status PAUSED" in result.summary.skipped


def test_only_a_completed_and_correct_submission_has_passed() -> None:
    failed = submission(3, None, status="FAILED", error_log="Traceback")
    result = read(kernel(), submissions(submission(1), submission(2, is_correct=False), failed))
    assert [run.spec["status"] for run in result.runs] == [
        "passed",
        "incorrect_numerical",
        "incomplete_evidence",
    ]
    assert [log.content for log in result.of(items.Artifact)] == ["Traceback"]


def test_stack_versions_never_share_a_group() -> None:
    older = submission(2, evaluation_stack_version="v1.0")
    assert read(kernel(), submissions(submission(1), older)).group_count == 2


def test_a_kernel_gives_its_bound_and_the_baseline_that_a_speedup_confirms() -> None:
    bound, baseline = ("physical_bound", 2000), ("baseline", 40000)
    assert references(kernel()) == {bound}
    assert references(kernel(), submissions(submission(1))) == {bound, baseline}
    assert references(kernel(), submissions(submission(1, avg_speedup=3))) == {bound}


def test_a_dummy_bound_is_no_reference() -> None:
    assert references(kernel(sol_is_dummy=True), leaderboard(submission(1))) == set()


@pytest.mark.parametrize("reply", [submissions(submission(1)), leaderboard(submission(1))])
def test_results_without_their_kernel_say_which_file_to_add(reply: dict) -> None:
    assert "kernel-7.json" in read(reply).problems


def test_a_bad_row_is_located_and_leaves_the_others() -> None:
    result = read(kernel(), submissions(submission(1), submission(2, latency_ms="fast")))
    assert result.problems.startswith("file2:1 (data.submissions[1].latency_ms)")
    assert len(result.of(items.Run)) == 1


@pytest.mark.parametrize("record_first", [True, False])
async def test_a_full_record_wins_over_its_leaderboard_row(pool: Pool, record_first: bool) -> None:
    record, row = submissions(submission(1)), leaderboard(submission(1))
    for reply in (kernel(), *((record, row) if record_first else (row, record))):
        summary = await publish(pool, documents(reply))
    assert await ranked_runs(pool) == set(read(kernel(), record).digests)
    assert (summary.superseded, summary.skipped.total()) == ((0, 1) if record_first else (1, 0))


async def test_a_disqualification_retracts_the_run_even_if_its_figures_changed(pool: Pool) -> None:
    await publish(pool, documents(kernel(), submissions(submission(1), submission(2))))
    banned = submission(1, is_disqualified=True, disqualification_reason="Cached outputs", sol_score=0)
    for corrections in (1, 0):
        summary = await publish(pool, documents(submissions(banned), leaderboard(banned)))
        assert summary.added["corrections"] == corrections
    assert await ranked_runs(pool) == set(read(kernel(), submissions(submission(2))).digests)
    assert await pool.fetchval("SELECT reason FROM withdrawals") == "Cached outputs"


async def test_users_whose_names_make_one_slug_stay_apart(pool: Pool) -> None:
    names = ["a.b", "a b", "王", "李", "Иван"]
    entries = [submission(number, username=name) for number, name in enumerate(names)]
    await publish(pool, documents(kernel(), submissions(*entries)))
    assert await pool.fetchval("SELECT count(DISTINCT project_id) FROM runs") == len(names)


@pytest.mark.parametrize("defined_first", [True, False])
async def test_a_trace_with_its_definition_replaces_its_placeholder_twin(
    pool: Pool, defined_first: bool
) -> None:
    imports = [(trace(), definition()), (trace(),)]
    for contents in imports if defined_first else reversed(imports):
        await publish(pool, documents(*contents))
    assert await ranked_runs(pool) == set(read(trace(), definition()).digests)


def test_submissions_find_their_suite_in_manifests_of_the_same_import() -> None:
    first = read(kernel(), submissions(submission(1)))
    kinds = ("OperationSpec", "WorkloadSuite", "BenchmarkProtocol", "ExecutionEnvironment", "BenchmarkRun")
    manifests = "\n".join(each.text for kind in kinds for each in first.manifests(kind))
    later = submissions(submission(2))
    assert read(later, manifests).digests == [*first.digests, *read(kernel(), later).digests]
