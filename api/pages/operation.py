"""An operation and its groups."""

from starlette.requests import Request
from starlette.responses import Response

from .asking import ask_about, page_wanted
from .rendering import render, sources_of

GROUPS_A_PAGE = 50


async def page(request: Request) -> Response:
    answer = await ask_about(request, "operation", "operation", **page_wanted(request, GROUPS_A_PAGE))
    operation = answer.data["operation"]
    sources = sources_of(group["leader"] for group in operation["groups"]["nodes"])
    return render(request, "operation", answer=answer, sources=sources, operation=operation)
