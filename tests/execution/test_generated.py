"""Operations generated from the real schema, run on an illustrative catalog."""

import json
import os
from dataclasses import replace
from random import Random

import graphql
import pytest
from graphql import (
    IntValueNode,
    StringValueNode,
    TypeInfo,
    TypeInfoVisitor,
    Visitor,
    get_named_type,
    is_leaf_type,
)
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis_graphql import mutations, queries

from kernelrank.schema.root import schema
from support.generated_queries import assert_same_answer, embellished, stock_answer

pytestmark = pytest.mark.asyncio(loop_scope="module")

# For a thorough run: GENERATED_EXAMPLES=5000 pytest tests/execution/test_generated.py
EXAMPLES = int(os.environ.get("GENERATED_EXAMPLES", 60))
generously = settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))

INSTANTS = st.one_of(
    st.datetimes().map(lambda at: StringValueNode(value=at.isoformat() + "Z")),
    st.sampled_from(
        ["2026-03-05", "2030-01-01", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"]
    ).map(lambda text: StringValueNode(value=text)),
    st.integers(-(10**14), 10**15).map(lambda number: IntValueNode(value=str(number))),
)
OPTIONS = {"custom_scalars": {"DateTime": INSTANTS}, "allow_x00": False}
ARGUMENTS = {
    "placement": ['value: "20.5 us"', 'value: "1 ns"', 'value: "1 s"'],
    "sourceMetric": ['name: "sol_score"', 'name: "none"'],
    "rankAsOf": ['asOf: {at: "2026-03-10"}', 'asOf: {at: "2100-01-01", clock: RECORDED}'],
    "citation": [f'format: {name}, accessedAt: "2026-04-01"' for name in ("TEXT", "BIBTEX", "CSL_JSON")],
    "board": [
        "options: null",
        'options: {by: "sol_score", bestPerProject: true}',
        'options: {asOf: {at: "2026-03-10"}, evidenceAtLeast: REPORTED}',
    ],
}


def grounded(operation: str, names: dict[str, list[str]], random: Random) -> str:
    """Most arguments become ones that find something, or few generated operations would pass the root."""
    keep = random.choice([0, 0.05, 0.3])

    class Grounding(Visitor):
        field = ""

        def enter_field(self, node, *_):
            self.field = node.name.value

        def leave_argument(self, node, *_):
            name = node.name.value
            if random.random() < keep:
                return None
            if name in ("after", "before", "last", "filter", "since", "until") and random.random() < 0.7:
                return graphql.REMOVE
            if name in ("first", "last"):
                return replace(node, value=IntValueNode(value=str(random.randrange(4))))
            known = names.get(f"{self.field}.{name}") or names.get(name)
            if known and isinstance(node.value, StringValueNode | IntValueNode):
                return replace(node, value=StringValueNode(value=random.choice(known)))
            return None

        leave_object_field = leave_argument

    return graphql.print_ast(graphql.visit(graphql.parse(operation), Grounding()))


def widened(operation: str, random: Random) -> str:
    """Generated operations select a field or two. This adds enough to reach the whole schema."""

    def more(type_, depth: int, prefix: str = "") -> str:
        texts = ["__typename"]
        branches = [
            name for name, field in type_.fields.items() if not is_leaf_type(get_named_type(field.type))
        ]
        followed = random.sample(branches, min(len(branches), 2)) if depth else []
        for name, field in type_.fields.items():
            text = f"{prefix}{name}: {name}" if prefix else name
            if name in ARGUMENTS or "first" in field.args:
                text += f"({random.choice(ARGUMENTS.get(name, ['first: 3']))})"
            if name in followed:
                texts.append(f"{text} {more(get_named_type(field.type), depth - 1)}")
            elif name not in branches and random.random() < 0.5:
                texts.append(text)
        return "{ " + " ".join(texts) + " }"

    types = TypeInfo(schema._schema)

    class Widening(Visitor):
        def leave_field(self, node, *_):
            if node.selection_set is None or str(types.get_parent_type()) not in ("Query", "Mutation"):
                return None
            added = graphql.parse(more(get_named_type(types.get_type()), 4, "more_")).definitions[0]
            selections = (*node.selection_set.selections, *added.selection_set.selections)
            return replace(node, selection_set=replace(node.selection_set, selections=selections))

    return graphql.print_ast(graphql.visit(graphql.parse(operation), TypeInfoVisitor(types, Widening())))


def assert_nothing_masked(response: dict, caplog) -> None:
    assert "INTERNAL_SERVER_ERROR" not in [
        error["extensions"]["code"] for error in response.get("errors", [])
    ], caplog.text[-3000:]
    json.dumps(response, ensure_ascii=False, allow_nan=False).encode()


# graphql-core drops the coroutines of a field's siblings when the field's null takes them all away.
@pytest.mark.filterwarnings("ignore:coroutine '.*_async_resolver' was never awaited")
@pytest.mark.parametrize("short_lists_either_way", [1], indirect=True, ids=["unrolled"])
@pytest.mark.usefixtures("short_lists_either_way")
@generously
@given(queries(schema._schema, **OPTIONS))
async def test_generated_queries_get_the_stock_executors_answer_and_no_masked_error(varied, caplog, query):
    random = Random(query)
    query = embellished(schema._schema, widened(grounded(query, varied.names, random), random), random)
    variables, viewer = {"flag": random.random() < 0.5}, random.choice([None, varied.maintainer])
    answer = await varied.service.query(query, variables, viewer)
    assert_nothing_masked(answer, caplog)
    if "data" in answer and varied.service.prepare(query).cacheable:
        assert_same_answer(answer, await stock_answer(varied.service, query, variables, viewer))


@generously
@given(mutations(schema._schema, **OPTIONS))
async def test_generated_mutations_get_no_masked_error(varied, caplog, mutation):
    random = Random(mutation)
    viewer = random.choice([None, *[varied.maintainer] * 9])
    answer = await varied.service.query(
        widened(grounded(mutation, varied.names, random), random), None, viewer
    )
    assert_nothing_masked(answer, caplog)
