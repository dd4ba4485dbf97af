"""Snapshots, masking and cleaning up."""

import asyncio
from contextlib import aclosing

import pytest

from kernelrank.schema.execution import RequestError
from kernelrank.schema.execution.errors import MAX_ERRORS


def connections_held(service) -> int:
    return len(service.catalog.database.primary._lent)


async def assert_nothing_is_left(service, tasks_before: set[asyncio.Task]) -> None:
    """The pool closes an interrupted connection in a short task. A statement left asleep takes longer."""
    async with asyncio.timeout(30):
        await asyncio.gather(*asyncio.all_tasks() - tasks_before, return_exceptions=True)
    assert connections_held(service) == 0


async def until_asleep(service) -> None:
    sleeping = "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')"
    while not await service.catalog.database.primary.fetchval(sleeping):  # noqa: ASYNC110
        await asyncio.sleep(0.01)


async def test_a_query_of_one_statement_takes_no_snapshot(toy):
    assert (await toy.query("{ isolation }"))["data"] == {"isolation": "read committed"}


async def test_a_query_of_several_statements_reads_them_all_from_one_snapshot(toy, caplog):
    query = "{ a: isolation b: isolation }"
    for _ in range(2):
        answer = await toy.query(query)
        assert answer["data"] == {"a": "repeatable read", "b": "repeatable read"}
        assert "errors" not in answer
    assert not caplog.records
    assert connections_held(toy) == 0


async def test_the_choice_of_a_snapshot_follows_from_the_operation_alone(toy):
    query = "query ($both: Boolean!) { a: isolation b: isolation @include(if: $both) }"
    seen = {(await toy.query(query, {"both": both}))["data"]["a"] for both in (False, True, False)}
    assert seen == {"repeatable read"}


async def test_an_error_meant_for_users_keeps_its_message_and_code(toy, caplog):
    answer = await toy.query("{ number(value: 3) { half } }")
    assert answer["errors"] == [
        {
            "message": "3 is odd.",
            "locations": [{"line": 1, "column": 22}],
            "path": ["number", "half"],
            "extensions": {"code": "INVALID"},
        }
    ]
    assert not caplog.records


async def test_an_outage_is_marked_retryable(toy):
    (error,) = (await toy.query("{ number(value: 3) { unreachable } }"))["errors"]
    assert error["extensions"] == {"code": "UNAVAILABLE", "retryable": True}


@pytest.mark.parametrize("kind", ["query", "mutation"])
async def test_a_bug_is_masked_and_logged_once_with_its_traceback(toy, caplog, kind):
    answer = await toy.query(kind + " { numbers { nodes { bug } } }")
    assert {(error["message"], error["extensions"]["code"]) for error in answer["errors"]} == {
        ("Internal server error.", "INTERNAL_SERVER_ERROR")
    }
    assert len(caplog.records) == 1
    assert "KeyError: 'a secret'" in caplog.text
    assert "in bug" in caplog.text


async def test_the_number_of_errors_is_bounded_and_every_failed_field_is_still_null(toy):
    answer = await toy.query("{ numbers(first: 500) { nodes { unreachable } } }")
    assert len(answer["errors"]) == MAX_ERRORS
    assert answer["data"]["numbers"]["nodes"] == [{"unreachable": None}] * 500


@pytest.mark.parametrize("snapshot", [False, True])
@pytest.mark.parametrize(
    "query", ["{ sleeper { batched } }", "{ sleeper { direct } }", "{ a: sleeper { batched } isolation }"]
)
async def test_a_cancelled_query_leaves_no_connection_or_task_behind(toy, query, snapshot):
    operation = toy.prepare(query)
    operation.reads = operation.reads._replace(needs_snapshot=snapshot)
    before = asyncio.all_tasks()
    running = asyncio.create_task(toy.execute(operation, None, None))
    await until_asleep(toy)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    await assert_nothing_is_left(toy, before)


async def test_cancelling_again_and_again_still_frees_the_connection(toy):
    operation = toy.prepare("{ sleeper { batched } }")
    before = asyncio.all_tasks()
    running = asyncio.create_task(toy.execute(operation, None, None))
    await until_asleep(toy)
    while running.cancel():  # noqa: ASYNC110
        await asyncio.sleep(0)
    await assert_nothing_is_left(toy, before)


async def test_a_mutation_is_acknowledged_even_if_its_snapshot_cannot_be_ended(toy):
    assert await toy.query("mutation { loseConnection }") == {
        "data": {"loseConnection": True},
        "extensions": {"cost": 20},
    }
    assert connections_held(toy) == 0


@pytest.mark.parametrize("fields", ["smallSquare fourthPower", "square { square { square { id } } } half"])
async def test_a_failed_field_of_a_mutation_leaves_no_sibling_holding_a_connection(toy, fields):
    before = asyncio.all_tasks()
    answer = await toy.query(f"mutation {{ numbers {{ nodes {{ {fields} }} }} }}")
    assert answer["data"] == {"numbers": None}
    await assert_nothing_is_left(toy, before)


async def test_a_subscriber_holds_no_connection_between_events(toy):
    seen = []
    async for response in toy.subscribe(
        toy.prepare("subscription { count(to: 3) { square { value } } }"), {}, None
    ):
        seen.append((response["data"]["count"]["square"]["value"], connections_held(toy)))
    assert seen == [(0, 0), (1, 0), (4, 0)]


async def test_closing_a_subscription_midway_cleans_up(toy):
    before = asyncio.all_tasks()
    operation = toy.prepare("subscription { count(to: 1000) { fourthPower } }")
    async with aclosing(toy.subscribe(operation, None, None)) as responses:
        assert (await anext(responses))["data"] == {"count": {"fourthPower": 0}}
    assert connections_held(toy) == 0
    assert asyncio.all_tasks() == before


async def test_a_subscription_that_fails_ends_with_a_coded_error(toy):
    operation = toy.prepare("subscription { count(to: 1, thenFail: true) { value } }")
    first, last = [response async for response in toy.subscribe(operation, None, None)]
    assert first["data"] == {"count": {"value": 0}}
    assert last["errors"][0]["extensions"] == {"code": "UNAVAILABLE", "retryable": True}


async def test_a_subscription_meets_the_same_limits(toy):
    pages = "successors(first: 500) { nodes { successors(first: 500) { nodes { id } } } }"
    with pytest.raises(RequestError, match="The query costs"):
        await anext(toy.subscribe(toy.prepare(f"subscription {{ count(to: 1) {{ {pages} }} }}"), None, None))


async def test_a_subscription_cannot_be_run_as_a_query(toy):
    (error,) = (await toy.query("subscription { count(to: 1) { value } }"))["errors"]
    assert error["extensions"]["code"] == "OPERATION_RESOLUTION_FAILURE"


@pytest.mark.parametrize(
    ("query", "cacheable"),
    [
        ("{ number(value: 1) { citation: value } }", True),
        ('{ number(value: 1) { citation(accessedAt: "2026") } }', True),
        ("query ($at: String!) { number(value: 1) { citation(accessedAt: $at) } }", True),
        ("{ number(value: 1) { text: citation } }", False),
        ("{ number(value: 1) { citation(accessedAt: null) } }", False),
        ("{ number(value: 1) { ...F } } fragment F on Number { citation }", False),
        ('query ($at: String = "2026") { number(value: 1) { citation(accessedAt: $at) } }', False),
    ],
)
async def test_an_answer_that_may_read_the_clock_is_not_cacheable(toy, query, cacheable):
    assert toy.prepare(query).cacheable is cacheable


async def test_an_operation_is_chosen_by_name(toy):
    document = "query A { __typename } mutation B { loseConnection }"
    assert [(each.kind, each.name) for each in (toy.prepare(document, name) for name in "AB")] == [
        ("query", "A"),
        ("mutation", "B"),
    ]
    for name, words in [
        (None, "several operations"),
        ("C", "no operation named 'C'"),
        ("\ud800", "surrogate"),
    ]:
        with pytest.raises(RequestError, match=words):
            toy.prepare(document, name)
