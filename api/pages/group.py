"""A group's page: its standings under any options, and its record over time."""

from starlette.requests import Request
from starlette.responses import Response

from ...catalog.boards import TODAY
from ...catalog.evidence import EvidenceLevel
from .asking import ask_about, page_wanted
from .board_options import options_in
from .chart import record_chart
from .rendering import render, sources_of

STANDINGS_A_PAGE = 50


async def page(request: Request) -> Response:
    options = options_in(request.query_params)
    variables = {"options": None if options == TODAY else options.spelled_out()}
    answer = await ask_about(request, "group", "group", **variables, **page_wanted(request, STANDINGS_A_PAGE))
    group = answer.data["group"]
    board = group["board"]
    rows = [*board["top"]["nodes"], *board["standings"]["nodes"], *group["recordHistory"]["nodes"]]
    return render(
        request,
        "group",
        answer=answer,
        sources=sources_of([*(row["run"] for row in rows), *group["unrankedRuns"]["nodes"]]),
        group=group,
        options=options.spelled_out(),
        is_today=options == TODAY,
        levels=[level.name for level in EvidenceLevel],
        chart=record_chart(group, options.as_of.at if options.as_of else None),
    )
