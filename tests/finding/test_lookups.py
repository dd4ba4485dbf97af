"""Finding an implementation, and the lists between projects, implementations and runs."""

import pytest

from support.illustrative import entry

TABLE = """operation,implementation,project,revision,gpu,date,n,latency_us
scale,Tiled,acme,r1,H100,2026-03-01,64,10
scale,Tiled,acme,r1,H100,2026-03-02,128,20
scale,Tiled,acme,r2,H100,2026-03-03,64,9
scale,naive,acme,r1,H100,2026-03-01,64,30
scale,other,rival,r9,H100,2026-03-01,64,12
"""
FIND = "query($ref: String!) { implementation(ref: $ref) { digest } }"


async def test_an_implementation_is_found_by_whatever_was_copied(api):
    await api.load(TABLE)
    found = await api.ask('{ implementation(ref: "NAIVE") { id digest permalink repository } }')
    assert found["permalink"].endswith("/implementations/" + found["digest"][7:])
    assert found["repository"] is None
    for ref in (found["id"], found["digest"], found["digest"][7:17], found["permalink"]):
        assert await api.ask(FIND, ref=ref) == {"digest": found["digest"]}
    assert await api.ask('{ implementation(ref: "r9") { name } }') == {"name": "other"}
    assert await api.ask(FIND, ref="nothing") is None
    error = await api.error(FIND, ref="tiled")
    assert "matches several implementations" in error
    assert "Tiled, r2" in error


async def test_a_project_lists_its_implementations_and_each_its_runs(api):
    await api.load(TABLE)
    query = """query($after: String) { project(ref: "acme") { permalink implementations(first: 2, after: $after) {
        totalCount pageInfo { endCursor } nodes { name revision runs { totalCount nodes { observedAt } } }
    } } }"""
    project = await api.ask(query)
    first = project["implementations"]
    rest = (await api.ask(query, after=first["pageInfo"]["endCursor"]))["implementations"]
    listed = first["nodes"] + rest["nodes"]
    assert first["totalCount"] == len(listed)
    assert listed[0]["name"] == "naive"
    days = sorted(
        (each["revision"], run["observedAt"][8:10]) for each in listed[1:] for run in each["runs"]["nodes"]
    )
    assert days == [("r1", "01"), ("r1", "02"), ("r2", "03")]
    assert await api.ask(f'{{ project(ref: "{project["permalink"]}") {{ slug }} }}') == {"slug": "acme"}


async def operations_found(api, typed):
    """By a filter of groups, a filter of runs, a search and the list of operations, which must agree."""
    fields = "workload { operation { name } }"
    found = [
        [each["workload"]["operation"]["name"] for each in await api.all_of(field, fields, arguments)]
        for field, arguments in (
            ("comparisonGroups", f'filter: {{operation: "{typed}"}}'),
            ("runs", f'filter: {{operation: "{typed}"}}'),
            ("search", f'query: "operation:\\"{typed}\\""'),
        )
    ]
    listed = [each["name"] for each in await api.all_of("operations", "name", f'ref: "{typed}"')]
    assert [sorted(each) for each in found] == [sorted(listed)] * 3
    return sorted(listed)


@pytest.mark.parametrize("stored", ["layer_norm", "layernorm"])
async def test_an_operation_is_found_however_its_words_are_parted(api, stored):
    await api.load(entry(10, op=stored), entry(10, op="fused_layer_norm"))
    for typed in ("layer_norm", "layernorm", "Layer Norm", "LayerNorm", "layer-norm"):
        assert await operations_found(api, typed) == [stored], typed
    assert await operations_found(api, "layer") == []


async def test_the_stored_spelling_wins_and_sizes_are_not_run_together(api):
    await api.load(*(entry(10, op=name) for name in ("rms_norm", "rmsnorm", "conv_1_28", "conv_12_8")))
    assert await operations_found(api, "rmsnorm") == ["rmsnorm"]
    assert await operations_found(api, "RMS Norm") == ["rms_norm", "rmsnorm"]
    assert await operations_found(api, "Conv 1 28") == ["conv_1_28"]
    assert await operations_found(api, "conv128") == []
