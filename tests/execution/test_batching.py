import asyncio

import pytest

from kernelrank.catalog.errors import Unavailable
from kernelrank.schema.common.batching import Loader


def doubling_loader() -> tuple[Loader[int, int], list[list[int]]]:
    batches = []

    async def fetch(keys: list[int]) -> dict[int, int]:
        batches.append(keys)
        await asyncio.sleep(0)
        if 13 in keys:
            raise Unavailable("Away.")
        return {key: 2 * key for key in keys if key}

    return Loader(fetch), batches


async def test_keys_asked_for_together_are_fetched_together_and_once():
    loader, batches = doubling_loader()
    assert await asyncio.gather(loader.load(1), loader.load(1), loader.load_many([0, 2])) == [2, 2, [None, 4]]
    assert await loader.load_many([2, 3]) == [4, 6]
    assert batches == [[1, 0, 2], [3]]


async def test_a_failure_reaches_all_who_wait_for_the_batch():
    loader, _ = doubling_loader()
    outcomes = await asyncio.gather(loader.load(1), loader.load(13), return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [Unavailable, Unavailable]


async def test_cancelling_one_waiter_leaves_the_batch_to_the_others():
    loader, _ = doubling_loader()
    leaving, staying = asyncio.create_task(loader.load(1)), asyncio.create_task(loader.load(2))
    await asyncio.sleep(0)
    leaving.cancel()
    assert await staying == 4


async def test_cancelling_the_loader_releases_its_waiters():
    loader, _ = doubling_loader()
    waiting = asyncio.create_task(loader.load(1))
    await asyncio.sleep(0)
    loader.cancel()
    with pytest.raises(asyncio.CancelledError):
        await waiting
