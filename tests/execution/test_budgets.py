"""What an operation really uses is bounded, whatever its estimate."""

from contextlib import aclosing

import orjson
import pytest

from kernelrank.catalog import boards
from kernelrank.schema import budget
from kernelrank.schema.execution import Limits, Service
from kernelrank.schema.groups import boards as board_types
from support.illustrative import entry

NUMBERS = "numbers(first: 500) { nodes { value parity facts citation neighbours { id } } }"


def limited(service, **limits):
    return Service(service.schema, service.catalog, Limits(**limits))


def outcome(response):
    return response["data"], [error["extensions"]["code"] for error in response.get("errors", [])]


@pytest.mark.usefixtures("short_lists_either_way")
@pytest.mark.parametrize(
    "fields", [NUMBERS, "numbers(first: 500) { nodes { value citation } }", f'echo(text: "{"µ" * 9000}")']
)
async def test_a_response_is_refused_near_its_limit_of_bytes(toy, fields):
    query = f"{{ {fields} }}"
    size = len(orjson.dumps((await toy.query(query))["data"]))
    assert "errors" not in await limited(toy, response_bytes=size * 1.1).query(query)
    refused = await limited(toy, response_bytes=size * 0.9).query(query)
    assert outcome(refused) == (None, ["RESPONSE_TOO_LARGE"])


async def test_a_manifest_counts_each_time_that_it_is_repeated(api):
    await api.load(run := entry(100))
    aliases = " ".join(f"m{n}: manifest" for n in range(100))
    refused = await limited(api.service, response_bytes=20_000).query(
        f'{{ run(ref: "{run}") {{ {aliases} }} }}'
    )
    assert outcome(refused) == (None, ["RESPONSE_TOO_LARGE"])


@pytest.mark.parametrize("query", [f"{{ {NUMBERS} }}", "mutation { numbers { nodes { square { id } } } }"])
async def test_an_operation_ends_when_its_time_on_the_loop_is_spent(toy, monkeypatch, query):
    monkeypatch.setattr(budget, "FIRST_SLICE", 0)
    monkeypatch.setattr(budget, "LATER_SLICE", 0)
    response = await limited(toy, server_seconds=1e-9).query(query)
    assert outcome(response) == (None, ["SERVER_TIME_EXCEEDED"])
    assert ("were carried out" in response["errors"][0]["message"]) == query.startswith("mutation")


@pytest.mark.parametrize(
    "fields", ["sleeper { batched }", "sleeper { direct }", "a: sleeper { batched } isolation"]
)
async def test_a_statement_is_stopped_when_the_databases_time_is_spent(toy, fields):
    response = await limited(toy, database_seconds=0.05).query(f"{{ {fields} }}")
    assert outcome(response) == (None, ["DATABASE_TIME_EXCEEDED"])
    assert outcome(await toy.query("{ squareOf(value: 3) { value } }")) == ({"squareOf": {"value": 9}}, [])


async def test_each_event_of_a_subscription_has_a_budget_of_its_own(toy):
    async def outcomes(most_bytes):
        service = limited(toy, response_bytes=most_bytes)
        events = service.subscribe(service.prepare("subscription { count(to: 9) { facts } }"), {}, None)
        async with aclosing(events):
            return [outcome(response)[1] async for response in events]

    assert await outcomes(100) == [[]] * 9
    assert await outcomes(10) == [["RESPONSE_TOO_LARGE"]] * 9


async def test_mutations_are_carried_out_one_after_another(api):
    await api.load(run := entry(100))
    fields = "{ run { rank group { rankedCount } } }"
    answer = await api.ask(
        f"""mutation {{
            a: runRetract(run: "{run}", reason: "Illustrative.") {fields}
            b: runReinstate(run: "{run}", reason: "Illustrative.") {fields}
        }}""",
        await api.account(),
    )
    assert [(each["run"]["rank"], each["run"]["group"]["rankedCount"]) for each in answer.values()] == [
        (None, 0),
        (1, 1),
    ]


async def test_a_boards_digest_is_worked_out_once_in_a_request(api, monkeypatch):
    await api.load(*(entry(100 + n) for n in range(5)))
    calls = []
    monkeypatch.setattr(
        board_types, "board_digest", lambda *given: calls.append(given) or boards.board_digest(*given)
    )
    await api.ask("{ runs { nodes { group { board { digest again: digest } } } } }")
    assert len(calls) == 1
