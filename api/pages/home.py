"""The home page, and the results of a search."""

from starlette.requests import Request
from starlette.responses import Response

from .asking import ask, query_text
from .problems import BadAddress
from .rendering import render, sources_of

RESULTS_A_PAGE = 25


async def page(request: Request) -> Response:
    if text := request.query_params.get("q", "").strip():
        return await _search(request, text)
    answer = await ask(request, "home", {})
    records, groups = answer.data["records"]["nodes"], answer.data["largest"]["nodes"]
    sources = sources_of([*(record["run"] for record in records), *(group["leader"] for group in groups)])
    return render(request, "home", answer=answer, sources=sources, example=query_text("first_query"))


async def _search(request: Request, text: str) -> Response:
    variables = {"text": text, "first": RESULTS_A_PAGE, "after": request.query_params.get("after") or None}
    try:
        answer = await ask(request, "search", variables)
    except BadAddress as mistake:
        return render(request, "search", status=mistake.status, text=text, mistake=str(mistake))
    named = answer.data["group"]
    groups = [named] if named else answer.data["search"]["nodes"]
    sources = sources_of([answer.data["run"], *(group["leader"] for group in groups)])
    return render(request, "search", answer=answer, sources=sources, text=text, groups=groups, mistake=None)
