"""The cache of what never changes stays within its bytes, and makes no difference to an answer."""

from dataclasses import replace

import pytest

from kernelrank.schema.execution import Service
from kernelrank.schema.fact_cache import FactCache, measured_size
from kernelrank.schema.root import schema
from kernelrank.schema.types.run_facts import RUNS
from kernelrank.schema.types.software import IMPLEMENTATIONS

PAGE = "{ runs(first: 300) { nodes { name rank primary { display } implementation { project { name } } } } }"


def service_with(api, cache):
    return Service(schema, replace(api.service.catalog, facts=cache))


def test_the_oldest_fact_makes_room_and_one_too_large_is_not_kept():
    cache = FactCache(25_000)
    for key, size in (("a", 10_000), ("b", 10_000), ("huge", 30_000), ("c", 10_000)):
        cache.keep("kind", key, key, size)
    assert list(cache.by_kind["kind"]) == ["b", "c"]


@pytest.mark.parametrize("capacity", [0, 100_000, 10_000_000])
async def test_an_answer_is_the_same_whatever_the_cache_holds(real, capacity):
    service, expected = service_with(real, FactCache(capacity)), await real.answer(PAGE)
    assert [await service.query(PAGE) for _ in range(2)] == [expected, expected]


@pytest.mark.parametrize("kind", [RUNS, IMPLEMENTATIONS])
async def test_estimated_sizes_are_near_the_measured_ones(real, kind):
    await service_with(real, cache := FactCache()).query(PAGE)
    kept = cache.by_kind[kind].values()
    assert sum(map(kind.size, kept)) == pytest.approx(sum(map(measured_size, kept)), rel=0.2)
