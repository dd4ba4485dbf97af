"""Warnings about anomalies in the results of an import."""

import pytest

from support.illustrative import entry
from support.nights import nights, row, table


def revision(value, **options):
    """A run of a new revision of one kernel."""
    run = entry(value, **options)
    run.implementation["metadata"]["title"] = "flaky"
    return run


async def warnings(api, *imports):
    return [warning for runs in imports for warning in (await api.load(*runs)).warnings]


@pytest.mark.parametrize("value", [100, None])
@pytest.mark.parametrize("arrival", ["together", "failure last", "failure first"])
async def test_a_ranked_kernel_that_has_since_failed(api, arrival, value):
    passed, failed = revision(100), revision(value, day=2, status="incorrect_numerical")
    imports = {"together": [[passed, failed]], "failure last": [[passed], [failed]]}
    (warning,) = await warnings(api, *imports.get(arrival, [[failed], [passed]]), [entry(200)])
    assert "'flaky' is ranked" in warning
    assert "2026-03-02" in warning


async def test_a_failure_that_was_mended_or_is_elsewhere_is_no_anomaly(api):
    elsewhere = [{"m": 2}, {"gpu": "NVIDIA H100"}, {"harness": "2"}, {"project": "other"}]
    failures = [revision(None, day=4, status="timeout", **where) for where in elsewhere]
    mended = [revision(100), revision(None, day=2, status="timeout"), revision(100, day=3)]
    assert await warnings(api, [*mended, *failures, entry(None, day=4, status="timeout")]) == []


@pytest.mark.parametrize(("day", "expected"), [(1, 1), (2, 0)])
async def test_two_values_at_one_instant(api, day, expected):
    first, second = entry(100), entry(50, day=day)
    second.run["spec"]["implementationDigest"] = first.run["spec"]["implementationDigest"]
    found = await warnings(api, [first], [second], [entry(70)])
    assert ["at the same instant" in warning for warning in found] == [True] * expected


@pytest.mark.parametrize("order", [1, -1])
async def test_ligers_results_from_both_sources(api, order):
    first, second = [entry(100, native={"source": slug}) for slug in ("liger-kernel", "liger-kernel-bench")][
        ::order
    ]
    assert await warnings(api, [first]) == []
    (warning,) = await warnings(api, [second], [entry(70)])
    assert "stored twice" in warning


@pytest.mark.parametrize(("value", "side"), [(0.01, "better"), (10_000, "worse"), (12, None)])
async def test_a_value_far_from_its_series_warns_on_a_new_drivers_first_night(api, value, side):
    await api.load(table(*nights("ours", [10, 11, None])))
    found = (await api.load(table(row("ours", value, 4, cuda="13.0")))).warnings
    assert [f"20 times {side} than the series' latest 11" in each for each in found if "unit" in each] == [
        True
    ] * bool(side)
