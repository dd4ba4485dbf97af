import hashlib
import json

import rfc8785

from support.illustrative import entry


async def board(api, run, options, fields="rank value"):
    found = await api.group(
        run, f"board(options: {options}) {{ rankedCount standings {{ nodes {{ {fields} }} }} }}"
    )
    rows = found["board"]["standings"]["nodes"]
    assert found["board"]["rankedCount"] == len(rows)
    return [tuple(row.values()) for row in rows]


def rerun(run, value):
    return f'rerunRecord(input: {{run: "{run}", passed: true, observed: "{value} ns", environment: "nvidia-b200"}})'


async def test_a_recorded_board_keeps_its_digest_whatever_comes_later(api):
    a, b, c = entry(100, interval=(90, 110)), entry(105, interval=(95, 115)), entry(300, reproducible=True)
    bare = [entry(value, reproducible=True) for value in (400, 500)]
    await api.load(a, b, c, *(json.dumps(run.run_manifest) for run in bare))
    admin = await api.account()
    await api.do(f'runRetract(run: "{c}", reason: "For now.")', admin)
    as_of = f'asOf: {{at: "{await api.now()}", clock: RECORDED}}'
    variants = ("", "bestPerProject: true", "evidenceAtLeast: REPRODUCIBLE", "evidenceAtLeast: VERIFIED")
    boards = " ".join(
        f"b{n}: board(options: {{{as_of} {more}}}) {{ digest }}" for n, more in enumerate(variants)
    )
    before = await api.group(a, boards)

    await api.load(entry(50, day=1), entry(60, native={}), *bare)
    await api.do(rerun(b, 105), admin)
    await api.do(f'runRetract(run: "{a}", reason: "Wrong.")', admin)
    await api.do(f'runReinstate(run: "{c}", reason: "Right after all.")', admin)
    old_retraction = {
        "run": b.digest,
        "kind": "retracted",
        "at": "2026-03-02",
        "reason": "Elsewhere, long ago.",
    }
    await api.load(json.dumps({"table": "withdrawals", "row": old_retraction}))

    assert await api.group(a, boards) == before
    assert await board(api, a, f"{{{as_of}}}") == [(1, 100), (1, 105), (2, 400), (3, 500)]
    assert await board(api, a, "{}") == [(1, 50), (2, 60), (3, 300), (4, 400), (5, 500)]


async def test_the_digest_can_be_checked_as_documented(api):
    await api.load(a := entry(100), entry(100), entry(200))
    found = await api.group(
        a,
        'id board(options: {asOf: {at: "2026-04-01"}}) { digest citation standings { nodes { rank run { digest } } } }',
    )
    options = {
        "asOf": {"at": "2026-04-01T00:00:00.000Z", "clock": "OBSERVED"},
        "by": None,
        "bestPerProject": False,
        "evidenceAtLeast": None,
    }
    pairs = sorted([row["rank"], row["run"]["digest"]] for row in found["board"]["standings"]["nodes"])
    covered = rfc8785.dumps(
        {"group": found["id"], "options": options, "policy": "ranking-v1", "standings": pairs}
    )
    assert found["board"]["digest"] == "sha256:" + hashlib.sha256(covered).hexdigest()
    assert all(
        pin in found["board"]["citation"]
        for pin in (found["id"], found["board"]["digest"], "ranking-v1", "2026-04-01T00:00:00.000Z")
    )


async def test_by_the_observed_clock_a_correction_counts_only_from_when_it_was_made(api):
    await api.load(cheat := entry(10, day=2), honest := entry(100, day=1))
    admin = await api.account()
    await api.do(f'runRetract(run: "{cheat}", reason: "Cheated.")', admin)
    await api.do(rerun(honest, 100), admin)
    ranks = " ".join(f'day{day}: rankAsOf(asOf: {{at: "2026-03-0{day}"}})' for day in (1, 2, 3)) + " rank"
    assert list((await api.run(honest, ranks)).values()) == [None, 1, 2, 1]
    assert await board(api, honest, '{asOf: {at: "2026-03-03"}, evidenceAtLeast: VERIFIED}') == []
    assert await board(api, honest, "{evidenceAtLeast: VERIFIED}") == [(1, 100)]
    history = "rankHistory { nodes { rank overtakenBy { digest } } }"
    assert (await api.run(honest, history))["rankHistory"]["nodes"] == [
        {"rank": 1, "overtakenBy": None},
        {"rank": 2, "overtakenBy": {"digest": cheat.digest}},
        {"rank": 1, "overtakenBy": None},
    ]
    assert [each["rank"] for each in (await api.run(cheat, history))["rankHistory"]["nodes"]] == [1, None]


async def test_each_step_of_a_history_is_the_rank_as_of_that_instant(api):
    subject = entry(120, interval=(105, 130), day=2)
    others = [
        entry(100, interval=(90, 110), day=1),
        entry(80, interval=(70, 95), day=3),
        entry(119, day=4),
        entry(500, native={}, day=5),
    ]
    await api.load(subject, *others)
    steps = (await api.run(subject, "rankHistory { nodes { at rank } }"))["rankHistory"]["nodes"]
    assert [step["rank"] for step in steps] == [1, 2, 3, 4]
    for step in steps:
        assert await api.run(subject, f'rankAsOf(asOf: {{at: "{step["at"]}"}})') == {"rankAsOf": step["rank"]}


async def test_a_board_by_a_source_metric(api):
    def scored(value, project, **metrics):
        return entry(value, project=project, native={"metrics": metrics})

    a = scored(100, "a", sol_score=0.5, best_ns=90)
    await api.load(
        a, scored(200, "a", sol_score=0.7, best_ns=0), scored(300, "b", sol_score=0.7), scored(50, "c")
    )
    assert await board(api, a, '{by: "sol_score"}', "rank value tied") == [
        (1, 0.7, True),
        (1, 0.7, True),
        (2, 0.5, False),
    ]
    assert await board(api, a, '{by: "sol_score", bestPerProject: true}') == [(1, 0.7), (1, 0.7)]
    assert await board(api, a, '{by: "best_ns"}') == [(1, 90)]
    assert await board(api, a, "{bestPerProject: true}") == [(1, 50), (2, 100), (3, 300)]
    error = await api.error(
        f'{{ run(ref: "{a}") {{ group {{ board(options: {{by: "score"}}) {{ rankedCount }} }} }} }}'
    )
    assert error.endswith("The known metrics are: best_ns, sol_score.")


async def test_a_placement_lands_between_runs(api):
    await api.load(a := entry(500, unit="tflops"), entry(1000, unit="tflops"))
    for typed, expected in (
        ("2 PFLOPS", (1, 2, None, 1)),
        ("1000 tflops", (1, 1, None, 2)),
        ("750 tflops", (2, 0.75, 1, 2)),
        ("1 tflops", (3, 0.001, 2, None)),
    ):
        found = (
            await api.group(
                a, f'placement(value: "{typed}") {{ rank ratioToLeader better {{ rank }} worse {{ rank }} }}'
            )
        )["placement"]
        assert tuple(part["rank"] if isinstance(part, dict) else part for part in found.values()) == expected
    assert "with its unit" in await api.error(
        f'{{ run(ref: "{a}") {{ group {{ placement(value: "750") {{ rank }} }} }} }}'
    )
