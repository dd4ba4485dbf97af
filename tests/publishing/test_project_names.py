import json

import pytest

from kernelrank.ingest.export import export_catalog
from support.catalogs import api_on
from support.illustrative import entry, manifest
from support.postgres import migrated_database

NAMES = ["warp+", "warp", "HIP C++", "HIP C"]


def table(*names):
    rows = (f"scale,{name},H100,2026-03-01,{len(name)}\n" for name in names)
    return "operation,implementation,gpu,date,ms\n" + "".join(rows)


async def slugs(api):
    return {project["name"]: project["slug"] for project in await api.all_of("projects", "name slug")}


@pytest.mark.parametrize("names", [NAMES, NAMES[::-1]])
@pytest.mark.parametrize("together", [True, False])
async def test_similar_names_stay_apart_even_through_an_export(api, cluster, names, together):
    for some in [names] if together else [[name] for name in names]:
        await api.load(table(*some))
    assert not (await api.load(table(*names))).added
    stored = await slugs(api)
    assert stored.keys() == set(NAMES)
    assert not together or stored["warp"] == "warp"
    board = "board(options: {bestPerProject: true}) { rankedCount }"
    assert await api.all_of("comparisonGroups", board) == [{"board": {"rankedCount": 4}}]

    lines = []
    await export_catalog(api.pool, lines.append)
    with migrated_database(cluster) as url:
        async with api_on(url) as copy:
            await copy.load(b"".join(lines).decode())
            assert await slugs(copy) == stored
            assert await copy.all_of("comparisonGroups", board) == [{"board": {"rankedCount": 4}}]


async def test_case_and_separators_make_no_other_project(api):
    await api.load(table("Fast Warp", "fast_warp"))
    await api.load(table("FAST-WARP"))
    assert await slugs(api) == {"Fast Warp": "fast-warp"}


@pytest.mark.parametrize("order", [1, -1])
async def test_a_slug_means_the_project_whose_manifest_chose_it(api, order):
    described = json.dumps(manifest("SoftwareProject", "warp-cpp", {"name": "warp.cpp"}))
    for document in [described, entry(1, project="warp-cpp")][::order]:
        await api.load(document)
    await api.load(table("warp.cpp", "warp-cpp"))
    assert await slugs(api) == {"warp.cpp": "warp-cpp"}


async def test_one_implementation_under_two_projects_is_warned_of(api):
    await api.load(run := entry(1, project="first"))
    claim = {"implementations": [{"projectSlug": "second", "manifest": run.implementation}]}
    (warning,) = (await api.load(json.dumps(claim))).warnings
    assert "of 'second' has the same digest as one of 'first'" in warning
