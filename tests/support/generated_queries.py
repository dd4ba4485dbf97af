"""Generated operations, and the stock executor's answers to compare the compiled executor's with."""

import asyncio
import json
from dataclasses import replace
from random import Random
from typing import Any

import graphql
from graphql import FieldNode, GraphQLSchema, SelectionSetNode

from kernelrank.db.connections.session import Session
from kernelrank.schema.context import Context
from kernelrank.schema.execution import Service
from kernelrank.schema.execution.errors import MAX_ERRORS, shown

CONDITIONS = ["", "", "", " @include(if: $flag)", " @skip(if: $flag)", " @skip(if: false)"]


def embellished(schema: GraphQLSchema, query: str, random: Random) -> str:
    """The query with aliases, repeats, fragments, and directives that read the variable `$flag`."""
    fragments: list[str] = []

    def selections(selection_set: SelectionSetNode, parent: Any) -> str:
        texts = []
        for node in selection_set.selections:
            texts += [selection(node, parent) for _ in range(random.choice([1] * 7 + [2]))]
        if random.random() < 0.2:
            texts.append("__typename")
        random.shuffle(texts)
        return "{ " + " ".join(texts) + " }"

    def selection(node: Any, parent: Any) -> str:
        if not isinstance(node, FieldNode):
            narrowed = schema.get_type(node.type_condition.name.value)
            return f"... on {narrowed} {selections(node.selection_set, narrowed)}"
        text = graphql.print_ast(replace(node, selection_set=None)) + random.choice(CONDITIONS)
        if not node.alias and random.random() < 0.2:
            text = f"{node.name.value}Of{parent}: {text}"
        if node.selection_set:
            below = graphql.get_named_type(schema.get_field(parent, node.name.value).type)
            text += selections(node.selection_set, below)
        wrapping = random.random()
        if wrapping < 0.1:
            return f"...{random.choice(CONDITIONS)} {{ {text} }}"
        if wrapping < 0.2:
            fragments.append(f"fragment F{len(fragments)} on {parent} {{ {text} }}")
            return f"...F{len(fragments) - 1}{random.choice(CONDITIONS)}"
        return text

    body = selections(graphql.parse(query).definitions[0].selection_set, schema.query_type)
    return f"query ($flag: Boolean!) {{ kind: __typename @skip(if: $flag) {body[1:]}\n" + "\n".join(fragments)


async def stock_answer(service: Service, query: str, variables=None, viewer=None) -> dict[str, Any]:
    """What graphql-core and Strawberry's own resolver wrappers answer."""
    selected = service.prepare(query).reads.selected
    context = Context(service.catalog, Session(service.catalog.database.primary), viewer, selected)
    executor = graphql.execution.Executor.build(
        service.schema._schema, graphql.parse(query), None, context, variables
    )
    result = executor.execute_operation()
    result = await result if graphql.pyutils.is_awaitable(result) else result
    while executor.background_futures:
        await asyncio.wait(executor.background_futures)
    await context.reset()
    return {"data": result.data, "errors": shown(result.errors or [])}


def assert_same_answer(compiled: dict[str, Any], stock: dict[str, Any]) -> None:
    """The same data in the same order, and the same errors.

    Where several failures lie below one null, which of them is reported depends on timing, even in the stock
    executor. There, it is the null that must be explained by both.
    """
    assert json.dumps(compiled["data"]) == json.dumps(stock["data"])
    if max(len(compiled.get("errors", [])), len(stock["errors"])) < MAX_ERRORS:
        assert _explanations(compiled) == _explanations(stock)


def _explanations(response: dict[str, Any]) -> dict[tuple, Any]:
    explained = {}
    for error in response.get("errors", []):
        value, reached = response["data"], []
        for key in error["path"]:
            if value is None:
                break
            value = value[key]
            reached.append(key)
        assert value is None
        explained[tuple(reached)] = error if reached == error["path"] else "a failure below"
    return explained
