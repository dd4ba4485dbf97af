"""Regressions, on a team's illustrative nights."""

import json

from kernelrank.catalog.roles import Role
from support.nights import nights, row, table

QUIET = [10, 10.1, 9.9, 10.05, 9.95, 10.1, 10, 9.9, 10, 10.05]
REVISION = "{ implementation { revision } }"


async def listed(api, arguments=""):
    fields = f"state run {REVISION} lastGood {REVISION}"
    return [
        (each["state"], *(int(each[run]["implementation"]["revision"][6:]) for run in ("lastGood", "run")))
        for each in await api.all_of("regressions", fields, arguments, size=2)
    ]


async def check(api, result):
    query = """query($text: String!) {
        check(documents: [{name: "t.csv", content: $text}]) { passed results { verdict regression { id } } }
    }"""
    found = await api.ask(query, text=table(result))
    return found["results"][0]["verdict"], found["passed"], found["results"][0]["regression"]


def accepting(*regressions, reason="A fix for accuracy"):
    ids = json.dumps([each["id"] for each in regressions])
    return f'regressionsAccept(input: {{ids: {ids}, reason: "{reason}"}})'


async def opened(api):
    return await api.all_of("events", "regression { id }", "filter: {kinds: [REGRESSION_OPENED]}")


async def test_a_regression_fails_every_night_until_it_is_accepted(api):
    await api.load(table(*nights("tiled", QUIET)))
    for night in (11, 12, 13):
        await api.load(table(row("tiled", 12, night)))
    assert await listed(api) == [("OPEN", 10, 11)]
    [found] = await api.all_of("regressions", "id")
    assert await opened(api) == [{"regression": found}]
    assert await check(api, row("tiled", 12, 14)) == ("REGRESSED", False, found)
    assert await check(api, row("tiled", 12, 13)) == ("REGRESSED", False, found)
    assert await check(api, row("tiled", 12, 11)) == ("SLOWER", False, None)

    await api.do(accepting(found), await api.account(Role.PUBLISHER, name="ana"))
    fields = "... on Regression { state reason acceptedBy before after slowdown }"
    node = await api.ask(f'{{ node(id: "{found["id"]}") {{ {fields} }} }}')
    assert list(node.values()) == ["ACCEPTED", "A fix for accuracy", "ana", 10_000, 12_000, 1.2]
    assert await check(api, row("tiled", 12, 14)) == ("SAME", True, None)
    assert await check(api, row("tiled", 15, 14)) == ("SLOWER", False, None)
