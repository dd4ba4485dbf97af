"""An operation and its groups."""

import re

from starlette.requests import Request
from starlette.responses import Response

from ...catalog.digests import Json
from .asking import ask_about, page_wanted
from .rendering import render, sources_of

GROUPS_A_PAGE = 200


async def page(request: Request) -> Response:
    answer = await ask_about(request, "operation", "operation", **page_wanted(request, GROUPS_A_PAGE))
    operation = answer.data["operation"]
    groups = operation["groups"]["nodes"]
    # Sorting one page of several would only hide the order that they are cut by.
    if len(groups) == operation["groups"]["totalCount"]:
        groups = sorted(groups, key=_by_shape)
    sources = sources_of(group["leader"] for group in groups)
    return render(request, "operation", answer=answer, sources=sources, operation=operation, groups=groups)


def _by_shape(group: Json) -> list[str]:
    """By title, with m=8 before m=16."""
    return [part.rjust(20) if part.isdigit() else part for part in re.split("([0-9]+)", group["title"])]
