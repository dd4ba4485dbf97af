"""Only runs of one revision are repeats. Of two revisions on one date, the one sent later is the later."""

import pytest

from kernelrank.db.migrate import migrate
from support.nights import nights, row, table

CHECK = """query($text: String!) {
    check(documents: [{name: "t", content: $text}]) { results { verdict value expected } }
}"""


def on_day(revision, value, day=30):
    return row("ours", value, day, revision=revision)


async def current(api, options=""):
    board = f"board(options: {{current: true, {options}}}) {{ standings {{ nodes {{ value }} }} }}"
    [group] = await api.all_of("comparisonGroups", board)
    return [each["value"] / 1000 for each in group["board"]["standings"]["nodes"]]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(("first", "second"), [(None, 10), (10, None), (30, 10), (10, 30)])
async def test_the_later_revision_is_current_and_is_what_a_check_judges(api, together, first, second):
    await api.load(table(*nights("ours", [10] * 12)))
    rows = on_day("zulu", first), on_day("alpha", second)
    for sent in [rows] if together else zip(rows):
        warnings = (await api.load(table(*sent))).warnings
    assert (
        await current(api)
        == await current(api, 'asOf: {at: "2026-02-01T00:00:00Z"}')
        == [second] * bool(second)
    )
    assert any("no current rank" in warning for warning in warnings) == (second is None)
    [result] = (await api.ask(CHECK, text=table(*rows)))["results"]
    assert result["verdict"] == {None: "FAILING", 10: "SAME", 30: "SLOWER"}[second]


async def test_another_repeat_of_the_earlier_revision_does_not_make_it_the_later(api):
    await api.load(table(on_day("a", 30), on_day("b", 10), on_day("b", 11), on_day("b", 12)))
    await api.load(table(on_day("a", 31)))
    assert await current(api) == [11]


async def test_each_revision_of_a_day_is_a_point_of_the_series(api):
    values = [10 + index % 3 / 10 for index in range(15)] + [20 + index % 3 / 10 for index in range(15)]
    rows = [on_day(f"commit-{index}", value) for index, value in enumerate(values)]
    await api.load(table(*rows))
    [series] = await api.all_of("series", "steps { run { implementation { revision } } }")
    assert series["steps"] == [{"run": {"implementation": {"revision": "commit-15"}}}]
    [result] = (await api.ask(CHECK, text=table(rows[15])))["results"]
    assert (result["verdict"], result["expected"]) == ("SLOWER", 10_100)


async def test_an_upgrade_orders_stored_revisions_and_leaves_past_boards_alone(api):
    await api.load(table(on_day("a", 30), on_day("b", 10)))
    before = await api.now()
    await api.pool.execute(
        """
        ALTER TABLE series_runs DROP revision_order;
        CREATE INDEX ON series_runs (series_id, observed_at)
            INCLUDE (run_id, sort_value, environment_id, withdrawn, branch);
        DELETE FROM schema_migrations WHERE name LIKE '0014%'
        """
    )
    await migrate(api.url)
    assert await current(api) == [10]
    for clock in ("RECORDED", "OBSERVED"):
        assert await current(api, f'asOf: {{at: "{before}", clock: {clock}}}') == [30]
