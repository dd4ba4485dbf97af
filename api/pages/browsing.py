"""The pages to browse by: operations, GPUs, projects, series and implementations."""

from starlette.requests import Request
from starlette.responses import Response

from ...catalog.digests import Json
from ...catalog.roles import Action, may
from .errors import Ambiguous, BadRequest, NotFound
from .execution import Answer, caller_of, paging_arguments, query_object, run_query
from .finding import leaders_of
from .parameters import flag_in
from .rendering import render, sources_of

OPERATIONS_A_PAGE = 500
GROUPS_A_PAGE = 10
ROWS_A_PAGE = 50
SERIES_A_PAGE = 60


async def operations_page(request: Request) -> Response:
    family = request.query_params.get("family") or None
    variables = {"family": family, **paging_arguments(request, OPERATIONS_A_PAGE)}
    return render(
        request, "operations", answer=await run_query(request, "operations", variables), family=family
    )


async def gpus_page(request: Request) -> Response:
    return render(request, "gpus", answer=await run_query(request, "gpus", {}))


async def gpu_page(request: Request) -> Response:
    """A short name, such as `h100`, may mean several products. The page then shows them together."""
    answer = await query_object(request, "gpu", "gpu", **paging_arguments(request, GROUPS_A_PAGE))
    products = sorted({each["gpu"] for each in answer.data["gpu"]["nodes"]})
    if not products:
        raise NotFound("GPU", answer.variables["ref"])
    sources = sources_of(leaders_of(answer.data["groups"]["nodes"]))
    return render(request, "gpu", answer=answer, sources=sources, products=products)


async def projects_page(request: Request) -> Response:
    gpu, current = request.query_params.get("gpu") or None, flag_in(request.query_params, "current")
    answer = await run_query(request, "projects", {"gpu": gpu, "current": current, **_forwards(request)})
    return render(
        request, "projects", answer=answer, sources=_counted_sources(answer), gpu=gpu, current=current
    )


async def project_page(request: Request) -> Response:
    """With a rival, their head to head takes the place of the regressions and the kernels."""
    rival, current = request.query_params.get("rival") or None, flag_in(request.query_params, "current")
    paging = _forwards(request, ROWS_A_PAGE if rival else SERIES_A_PAGE)
    variables = {"rival": rival, "versus": bool(rival), "current": current, **paging}
    answer = await query_object(request, "project", "project", **variables)
    if rival and "rival" in answer.ambiguous:
        raise Ambiguous("project", rival, answer.ambiguous["rival"])
    if rival and answer.data["rival"] is None:
        raise NotFound("project", rival)
    sources = _counted_sources(answer)
    if rival:
        theirs = sources_of(each["baseline"] for each in answer.data["headToHead"]["comparisons"]["nodes"])
        sources += [source for source in theirs if source not in sources]
    publishers = None
    if may(caller_of(request).account, Action.MANAGE_ACCOUNTS):
        listed = await run_query(request, "project_publishers", {"project": answer.data["project"]["id"]})
        publishers = listed.data["projectPublishers"]
    return render(request, "project", answer=answer, sources=sources, current=current, publishers=publishers)


async def all_series_page(request: Request) -> Response:
    names = ("project", "implementation", "operation", "gpu")
    wanted = {name: text for name in names if (text := request.query_params.get(name, "").strip())}
    answer = await run_query(request, "all_series", {"filter": wanted, **_forwards(request, SERIES_A_PAGE)})
    if answer.ambiguous:
        raise BadRequest("The project or the operation matches several. Give its slug or its id.")
    return render(request, "all_series", answer=answer, sources=_counted_sources(answer))


async def implementation_page(request: Request) -> Response:
    answer = await query_object(request, "implementation", "implementation", **_forwards(request))
    found = answer.data["implementation"]
    sources = sources_of(found["runs"]["nodes"])
    return render(request, "implementation", answer=answer, sources=sources, implementation=found)


def _forwards(request: Request, size: int = ROWS_A_PAGE) -> Json:
    """The arguments of a connection that has no `last`."""
    return {"first": size, "after": request.query_params.get("after") or None}


def _counted_sources(answer: Answer) -> list[Json]:
    """The sources to credit on a page that counts runs and shows none."""
    shown = {count["source"] for count in answer.data["shown"]}
    return [source for source in answer.data["sources"] if source["slug"] in shown]
