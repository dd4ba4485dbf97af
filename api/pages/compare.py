"""Two runs side by side. With no baseline, a run is set against #1 of its group."""

from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import Response

from .asking import ask
from .problems import Ambiguous, Problem, Unknown
from .rendering import render, sources_of

SIDES = ("run", "baseline")


async def page(request: Request) -> Response:
    refs = {side: request.query_params.get(side, "").strip() for side in SIDES}
    if not refs["run"]:
        return render(request, "compare", refs=refs, problems={}, comparison=None, no_leader=False)

    answer = await ask(request, "compare", {**refs, "withLeader": not refs["baseline"]})
    problems: dict[str, Problem] = {}
    for side, ref in refs.items():
        if side in answer.ambiguous:
            problems[side] = Ambiguous("run", ref, answer.ambiguous[side])
        elif ref and answer.data[side] is None:
            problems[side] = Unknown("run", ref)

    comparison = None
    if not problems:
        comparison = answer.data["compare"] if refs["baseline"] else answer.data["run"]["compareWithLeader"]
    return render(
        request,
        "compare",
        status=max((problem.status for problem in problems.values()), default=HTTPStatus.OK),
        answer=answer,
        sources=sources_of(comparison[side] for side in SIDES) if comparison else [],
        refs=refs,
        problems=problems,
        comparison=comparison,
        no_leader=not (comparison or problems),
    )
