"""A run off the mainline holds no rank, and is still kept, checked and compared."""

import io

import pytest

from kernelrank.ingest.export import export_catalog
from kernelrank.ingest.options import ReadOptions
from kernelrank.ingest.verify import verify_catalog
from support.illustrative import entry
from support.nights import row, table

STANDING = "branch rank unrankedBecause isCurrent"


def standing(branch, rank, *reasons):
    return {"branch": branch, "rank": rank, "unrankedBecause": [*reasons], "isCurrent": rank is not None}


async def exported(api):
    await export_catalog(api.pool, (written := io.BytesIO()).write)
    return written.getvalue().decode()


@pytest.fixture
async def runs(api):
    """The mainline's run, and a branch's faster one."""
    await api.load(table(row("steady", 100, 1, branch="main")))
    summary = await api.load(table(row("fast", 50, 2, branch="topic")))
    assert summary.ranked == 0
    assert "The branch 'topic' is not the mainline (main, master)" in summary.warnings[-1]
    return [run["digest"] for run in await api.all_of("runs", "digest", "orderBy: OLDEST")]


async def boards(api, run, at, clocks=("OBSERVED", "RECORDED")):
    options = [
        f'asOf: {{at: "{at}", clock: {clock}}}, current: {now}'
        for clock in clocks
        for now in ("true", "false")
    ]
    return [await api.group(run, f"board(options: {{{each}}}) {{ digest rankedCount }}") for each in options]


async def test_a_branch_takes_no_rank_lead_record_or_standing(api, runs):
    main, topic = runs
    assert await api.run(topic, STANDING) == standing("topic", None, "OFF_MAINLINE")
    assert await api.group(main, "rankedCount leader { digest }") == {
        "rankedCount": 1,
        "leader": {"digest": main},
    }
    assert await api.all_of("records", "run { digest }") == [{"run": {"digest": main}}]
    assert await api.all_of("projectStandings", "project { name }") == [{"project": {"name": "steady"}}]
    assert (await api.run(topic, "rankHistory { nodes { rank } }"))["rankHistory"]["nodes"] == []
    assert {each["board"]["rankedCount"] for each in await boards(api, main, await api.now())} == {1}
    kinds = [event["kind"] for event in await api.all_of("events", "kind")]
    assert kinds == ["RUNS_ADDED", "LEADER_CHANGED", "RUNS_ADDED"]
    assert "on the branch topic" in (await api.run(topic, "citation"))["citation"]


async def test_a_branchs_run_is_compared_until_it_is_retracted(api, runs):
    main, topic = runs
    both = f"""{{ a: compare(run: "{topic}", baseline: "{main}") {{ verdict speedup }}
                  b: compare(run: "{main}", baseline: "{topic}") {{ verdict }} }}"""
    assert await api.ask(both) == {"a": {"verdict": "BETTER", "speedup": 2}, "b": {"verdict": "WORSE"}}
    assert await api.run(topic, "compareWithLeader { verdict }") == {
        "compareWithLeader": {"verdict": "BETTER"}
    }
    maintainer, correction = await api.account(), f'(run: "{topic}", reason: "Illustrative.")'
    assert await api.codes(f"runReinstate{correction}", maintainer) == ["CONFLICT"]
    in_series = "SELECT withdrawn FROM series_runs WHERE branch = 'topic'"
    await api.do(f"runRetract{correction}", maintainer)
    assert (await api.ask(both))["a"]["verdict"] == "NOT_COMPARABLE"
    assert await api.pool.fetchval(in_series)
    await api.do(f"runReinstate{correction}", maintainer)
    assert not await api.pool.fetchval(in_series)
    assert await api.run(topic, STANDING) == standing("topic", None, "OFF_MAINLINE")


async def previewed_ranks(api, text):
    query = 'query($text: String!) { preview(documents: [{name: "a", content: $text}]) { results { rank } } }'
    return [run["rank"] for run in (await api.ask(query, text=text))["results"]]


@pytest.mark.parametrize("branch", ["main", None])
async def test_results_that_are_sent_again_on_the_mainline_count_from_then_on(api, empty, runs, branch):
    main, topic = runs
    earlier, before = await api.now(), await boards(api, main, await api.now())
    again, elsewhere = (table(row("fast", 50, 2, branch=name)) for name in (branch, "other"))
    assert await previewed_ranks(api, elsewhere) == [None]
    assert await previewed_ranks(api, table(row("new", 5, 3, branch="topic"), row("new", 60, 3))) == [None, 1]
    assert await previewed_ranks(api, again) == [1]
    await empty.load(await exported(api))
    assert await empty.run(topic, STANDING) == standing("topic", None, "OFF_MAINLINE")

    assert "now count on the mainline" in (await api.load(again)).warnings[-1]
    await api.load(elsewhere)
    assert await previewed_ranks(api, elsewhere) == [1]
    await empty.load(await exported(api))
    for catalog in (api, empty):
        assert await catalog.run(topic, STANDING) == standing(branch, 1)
        assert await catalog.group(main, "rankedCount") == {"rankedCount": 2}
        assert await boards(catalog, main, earlier, ["OBSERVED"]) == before[:2]
        assert not any([fault async for fault in verify_catalog(catalog.pool)])
    assert await boards(api, main, earlier) == before


async def test_a_change_of_mainline_moves_runs_on_and_off_and_an_export_keeps_it(api, empty, runs):
    main, topic = runs
    earlier, before = await api.now(), await boards(api, main, await api.now())
    await api.set_mainline("topic")
    await empty.load(await exported(api))
    await empty.database.read_settings()
    for catalog in (api, empty):
        assert await catalog.run(topic, STANDING) == standing("topic", 1)
        assert await catalog.run(main, STANDING) == standing("main", None, "OFF_MAINLINE")
        assert await catalog.group(main, "rankedCount") == {"rankedCount": 1}
        assert (await boards(catalog, main, earlier))[1] == before[1]
    await api.set_mainline("main")
    assert await api.ranks(main, topic) == [1, None]


@pytest.mark.parametrize("order", [1, -1])
async def test_a_branchs_later_observation_leaves_the_mainlines_ranked(api, order):
    first, later = (entry(value, day=day, native={"externalId": "1"}) for value, day in ((100, 1), (90, 2)))
    for run, branch in [(first, "main"), (later, "topic")][::order]:
        await api.load(run, options=ReadOptions(branch=branch))
    assert await api.ranks(first, later) == [1, None]
    await api.load(later, options=ReadOptions(branch="main"))
    assert await api.ranks(first, later) == [None, 1]
