import pytest

from support.illustrative import entry

STANDINGS = "standings { nodes { rank tied value ratioToLeader run { digest } } }"


async def comparison(api, run, baseline, fields):
    return await api.ask(f'{{ compare(run: "{run}", baseline: "{baseline}") {{ {fields} }} }}')


@pytest.mark.parametrize(
    "other", [{"m": 16}, {"gpu": "NVIDIA H100"}, {"harness": "2"}, {"op": "shift"}, {"unit": "ms"}]
)
async def test_a_number_is_ranked_only_against_its_like(api, other):
    slow, fast_elsewhere = entry(900), entry(1, **other)
    await api.load(slow, fast_elsewhere)
    assert await api.ranks(slow, fast_elsewhere) == [1, 1]
    compared = await comparison(api, slow, fast_elsewhere, "verdict ratio differences { blocking path }")
    assert (compared["verdict"], compared["ratio"]) == ("NOT_COMPARABLE", None)
    assert compared["differences"][0]["blocking"]
    assert not any("igest" in difference["path"] for difference in compared["differences"])


async def test_an_unranked_run_says_why(api):
    runs = {
        "NOT_PASSED": entry(1, status="incorrect_numerical"),
        "NO_MEASUREMENT": entry(None),
        "IMPOSSIBLE_VALUE": entry(0),
        "UNKNOWN_DIRECTION": entry(5, unit="points"),
    }
    await api.load(honest := entry(100), *runs.values())
    for reason, run in runs.items():
        assert await api.run(run, "rank unrankedBecause") == {"rank": None, "unrankedBecause": [reason]}
    assert await api.group(honest, "runCount rankedCount leader { digest }") == {
        "runCount": 3,
        "rankedCount": 1,
        "leader": {"digest": honest.digest},
    }
    against = await api.run(
        runs["NOT_PASSED"], "compareWithLeader { verdict delta differences { path blocking } }"
    )
    assert (against["compareWithLeader"]["verdict"], against["compareWithLeader"]["delta"]) == (
        "NOT_COMPARABLE",
        None,
    )
    assert against["compareWithLeader"]["differences"][0] == {"path": "unrankedBecause", "blocking": True}


async def test_higher_is_better_for_a_rate(api):
    slow, fast = entry(500, unit="tflops"), entry(1000, unit="tflops")
    await api.load(slow, fast)
    rows = (await api.group(slow, STANDINGS))["standings"]["nodes"]
    assert [(row["rank"], row["value"], row["ratioToLeader"]) for row in rows] == [
        (1, 1000, 1),
        (2, 500, 0.5),
    ]
    assert await comparison(api, fast, slow, "verdict ratio speedup delta") == {
        "verdict": "BETTER",
        "ratio": 2,
        "speedup": 2,
        "delta": 500,
    }


async def test_overlapping_intervals_tie_until_a_source_native_run_joins(api):
    a, b, c = entry(100, interval=(90, 110)), entry(120, interval=(105, 130)), entry(140, interval=(125, 150))
    await api.load(a, b, c)
    assert await api.ranks(a, b, c) == [1, 1, 2]
    assert (await comparison(api, b, a, "verdict"))["verdict"] == "TIED"
    assert (await comparison(api, a, a, "verdict"))["verdict"] == "SAME_RUN"
    for page in ("first: 1", "last: 2"):
        assert (await api.group(a, f"standings({page}) {{ nodes {{ tied }} }}"))["standings"]["nodes"][0][
            "tied"
        ]

    await api.load(entry(999, native={}))
    assert await api.ranks(a, b, c) == [1, 2, 3]


async def test_inside_a_rank_evidence_comes_before_time(api):
    early, late, backed = entry(100, day=1), entry(100, day=2), entry(100, day=3, reproducible=True)
    await api.load(late, early, backed)
    group = await api.group(early, f"leader {{ digest }} {STANDINGS}")
    assert [row["run"]["digest"] for row in group["standings"]["nodes"]] == [
        backed.digest,
        early.digest,
        late.digest,
    ]
    assert group["leader"]["digest"] == backed.digest


async def test_ranks_are_right_in_a_group_too_large_to_rank_with_its_run(api):
    runs = [entry(10 + index // 2) for index in range(1100)]
    await api.load(*runs)
    assert await api.ranks(runs[0], runs[501], runs[-1]) == [1, 251, 550]


async def test_extreme_values_give_no_ratio_and_no_error(api):
    tiny, huge = entry(5e-324, unit="s"), entry(1e308, unit="s")
    await api.load(tiny, huge)
    run = await api.run(huge, "rank primary { nanoseconds } compareWithLeader { verdict ratio summary }")
    assert (run["rank"], run["primary"]["nanoseconds"], run["compareWithLeader"]["ratio"]) == (2, None, None)


async def test_a_failed_run_with_no_value_is_listed_with_its_groups(api):
    failed, slow = entry(None, status="timeout", day=2), entry(9, status="timeout")
    timed, rated, other = entry(1), entry(1, unit="tflops"), entry(1, m=16)
    await api.load(failed, slow, timed, rated, other)
    for run, unranked in ((timed, [failed, slow]), (rated, [failed]), (other, [])):
        assert (await api.group(run, "unrankedRuns { totalCount nodes { digest } }"))["unrankedRuns"] == {
            "totalCount": len(unranked),
            "nodes": [{"digest": each.digest} for each in unranked],
        }


async def test_an_unchecked_run_is_ranked_and_says_so(api):
    run = entry(1)
    run.run["metadata"]["labels"] = {"correctness": "not checked"}
    await api.load(run)
    assert await api.run(run, "rank correctness { summary }") == {
        "rank": 1,
        "correctness": {"summary": "Its outputs were not checked."},
    }
