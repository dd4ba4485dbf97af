"""What hung or broke a stock server gets a clear refusal from the real schema, and real dashboards fit."""

import base64
import json

import pytest
from graphql import get_introspection_query

from support.generated_queries import stock_answer

pytestmark = pytest.mark.asyncio(loop_scope="module")

RUN_FIELDS = """
    id digest name title status observedAt publishedAt recordedAt benchmark externalId evidenceLevel rank
    comparisonKey permalink unrankedBecause labels source { slug name }
    primary { metric statistic unit value nanoseconds display low high }
    measurements { metric value unit } correctness { passed summary }
    implementation { name revision project { slug name } } workload { summary operation { name family } }
    protocol { harness timer } environment { gpu driver } group { title rankedCount leader { name } }
"""
LISTS = [
    "runs",
    "comparisonGroups",
    "protocols",
    "environments",
    "operations",
    "projects",
    "events",
    "records",
]


def codes(response: dict) -> set[str]:
    return {error["extensions"]["code"] for error in response.get("errors", [])}


@pytest.mark.parametrize("levels", [3, 4])
async def test_pages_nested_through_groups_are_refused(varied, levels):
    inner = "group { standings(first: 80) { nodes { run { " * (levels - 1) + "id" + " } } } }" * (levels - 1)
    response = await varied.service.query(f"{{ runs(first: 80) {{ nodes {{ {inner} }} }} }}")
    assert codes(response) <= {"QUERY_TOO_COSTLY", "QUERY_TOO_DEEP"}
    assert "data" not in response


async def test_fragments_that_double_under_aliases_are_refused(varied):
    fragments = [
        f"fragment F{n} on Run {{ a: nextBetter {{ ...F{n + 1} }} b: nextBetter {{ ...F{n + 1} }} }}"
        for n in range(16)
    ]
    query = " ".join(['{ run(ref: "x") { ...F0 } }', *fragments, "fragment F16 on Run { id }"])
    assert codes(await varied.service.query(query)) == {"QUERY_TOO_LARGE"}


@pytest.mark.parametrize("arguments", ["first: -1", "last: -1", "first: 501", "first: 2147483647"])
async def test_a_page_size_out_of_range_is_refused_with_the_range(varied, arguments):
    response = await varied.service.query(f"{{ runs({arguments}) {{ nodes {{ id }} }} }}")
    assert codes(response) == {"INVALID"}
    assert "from 0 to 500" in response["errors"][0]["message"]


@pytest.mark.parametrize("name", LISTS)
async def test_a_forged_cursor_is_refused_or_is_only_a_place_in_the_list(varied, name):
    query = f"query ($after: String) {{ {name}(after: $after, first: 1) {{ pageInfo {{ endCursor }} }} }}"
    cursor = (await varied.service.query(query))["data"][name]["pageInfo"]["endCursor"]
    parts = json.loads(base64.urlsafe_b64decode(cursor + "=="))

    async def answer_to(content) -> set[str]:
        forged = base64.urlsafe_b64encode(json.dumps(content).encode()).decode()
        return codes(await varied.service.query(query, {"after": forged}))

    for junk in ["", "é", "!", cursor[:-3], "A" * 100_000]:
        assert codes(await varied.service.query(query, {"after": junk})) == {"INVALID"}
    for content in [None, 3, [], {}, parts[:-1], [*parts, 1], ["other", *parts[1:]]]:
        assert await answer_to(content) == {"INVALID"}
    values = [None, True, [], "\0", "\ud800", "'; --", 2**63, -(2**31), 1e308, "0001-01-01T00:00:00+23:59"]
    for index in range(1, len(parts)):
        for value in values:
            assert await answer_to([*parts[:index], value, *parts[index + 1 :]]) <= {"INVALID"}


@pytest.mark.parametrize("text", ["a\0b", "\ud800"], ids=["NUL", "lone surrogate"])
async def test_text_that_postgresql_cannot_hold_never_reaches_it(varied, text):
    query = "query ($filter: RunFilter) { runs(filter: $filter) { totalCount } }"
    assert codes(await varied.service.query(query, {"filter": {"gpu": text}})) == {"BAD_USER_INPUT"}
    assert codes(await varied.service.query(f'{{ run(ref: "{text}") {{ id }} }}')) == {"BAD_USER_INPUT"}


@pytest.mark.parametrize(
    "query",
    [
        f"{{ runs(first: 500) {{ totalCount edges {{ cursor node {{ {RUN_FIELDS} }} }} }} }}",
        """{ comparisonGroups(first: 100) { nodes { title standings(first: 50) { totalCount nodes {
            rank tied value ratioToLeader
            run { id name observedAt evidenceLevel primary { display }
                  implementation { name project { name } } }
        } } } } }""",
        "{" + " ".join(f'r{n}: run(ref: "{n:064x}") {{ rank }}' for n in range(100)) + "}",
    ],
    ids=["500 runs in full", "100 groups of 50 standings", "100 ranks"],
)
async def test_a_dashboard_fits(varied, query):
    assert (await varied.service.query(query)).keys() == {"data", "extensions"}


async def test_introspection_fits_and_is_the_stock_executors(varied):
    query = get_introspection_query(True, True, True, True, True, one_of=True)
    assert (await varied.service.query(query))["data"] == (await stock_answer(varied.service, query))["data"]
