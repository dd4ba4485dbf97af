"""The pages that lead to a kernel: home, search and an operation."""

import re

from starlette.requests import Request
from starlette.responses import Response

from ...catalog.digests import Json
from .errors import BadRequest, NotFound
from .execution import paging_arguments, query_object, query_text, run_query
from .rendering import render, sources_of

RESULTS_A_PAGE = 25
GROUPS_A_PAGE = 200


async def home_page(request: Request) -> Response:
    if text := request.query_params.get("q", "").strip():
        return await _search(request, text)
    answer = await run_query(request, "home", {})
    records, groups = answer.data["records"]["nodes"], answer.data["largest"]["nodes"]
    shown = [*records, *answer.data["events"]["nodes"]]
    sources = sources_of([*(each["run"] for each in shown), *_leaders(groups)])
    return render(request, "home", answer=answer, sources=sources, example=query_text("first_query"))


def _leaders(groups: list[Json]) -> list[Json | None]:
    return [group[leader] for group in groups for leader in ("leader", "currentLeader")]


async def _search(request: Request, text: str) -> Response:
    variables = {"text": text, "first": RESULTS_A_PAGE, "after": request.query_params.get("after") or None}
    try:
        answer = await run_query(request, "search", variables)
    except BadRequest as mistake:
        return render(request, "search", status=mistake.status, text=text, mistake=str(mistake))
    named = answer.data["group"]
    groups = [named] if named else answer.data["search"]["nodes"]
    sources = sources_of([answer.data["run"], *_leaders(groups)])
    return render(request, "search", answer=answer, sources=sources, text=text, groups=groups, mistake=None)


async def operation_page(request: Request) -> Response:
    answer = await query_object(request, "operation", "operation", **paging_arguments(request, GROUPS_A_PAGE))
    if not answer.data["operation"]["nodes"]:
        raise NotFound("operation", answer.variables["ref"])
    operation, groups = answer.data["operation"]["nodes"][0], answer.data["groups"]["nodes"]
    # One page of several is left in the order by which the pages are divided.
    if len(groups) == answer.data["groups"]["totalCount"]:
        groups = sorted(groups, key=_by_shape)
    sources = sources_of(_leaders(groups))
    return render(request, "operation", answer=answer, sources=sources, operation=operation, groups=groups)


def _by_shape(group: Json) -> list[str]:
    """By label, with m=8 before m=16."""
    return [part.rjust(20) if part.isdigit() else part for part in re.split("([0-9]+)", group["label"])]
