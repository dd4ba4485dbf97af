"""The pages of a group, a run, and a comparison of two runs."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import Response

from ...catalog.boards import TODAY
from ...catalog.community import LONG_TEXT, SHORT_TEXT, AttestationKind, ReportReason
from ...catalog.digests import Json
from ...catalog.evidence import EvidenceLevel
from .board_options import names_a_board, options_in
from .chart import record_chart
from .errors import Ambiguous, NotFound, PageError
from .execution import paging_arguments, query_object, run_query
from .links import Links
from .rendering import HEADERS, json_text, render, sources_of

STANDINGS_A_PAGE = 50
ATTESTATIONS_A_PAGE = 20
SIDES = ("run", "baseline")


async def group_page(request: Request) -> Response:
    """With no options, it shows the current standings where the all-time #1 is not current."""
    options = options_in(request.query_params)
    if not names_a_board(request.query_params):
        # Asked apart, because a large group's current board is too dear to read in case it is needed.
        leader = (await query_object(request, "group", "group_leader")).data["group"]["leader"]
        options = replace(options, current=bool(leader and not leader["isCurrent"]))
    variables = {"options": None if options == TODAY else options.spelled_out(), "current": options.current}
    answer = await query_object(
        request, "group", "group", **variables, **paging_arguments(request, STANDINGS_A_PAGE)
    )
    group = answer.data["group"]
    board = group["board"]
    rows = [*board["top"]["nodes"], *board["standings"]["nodes"], *group["recordHistory"]["nodes"]]
    outdated = bool(group["leader"] and not group["leader"]["isCurrent"])
    return render(
        request,
        "group",
        links=Links(request, current=str(options.current).lower()) if outdated else None,
        outdated=outdated,
        current=options.current,
        answer=answer,
        sources=sources_of([*(row["run"] for row in rows), *group["unrankedRuns"]["nodes"]]),
        group=group,
        options=options.spelled_out(),
        is_today=replace(options, current=False) == TODAY,
        levels=[level.name for level in EvidenceLevel],
        chart=record_chart(group, options.as_of.at if options.as_of else None),
    )


@dataclass(frozen=True, slots=True)
class Draft:
    """A form that was refused: what was typed, and what is wrong by field. "" stands for the whole form."""

    form: str = ""
    typed: Mapping[str, str] = field(default_factory=dict)
    errors: Mapping[str, str] = field(default_factory=dict)
    status: int = 200


async def run_page(request: Request) -> Response:
    return await run_page_with(request, Draft())


async def run_page_with(request: Request, draft: Draft) -> Response:
    answer = await query_object(request, "run", "run", **paging_arguments(request, ATTESTATIONS_A_PAGE))
    run = answer.data["run"]
    leader = run["compareWithLeader"]["baseline"] if run["rank"] else None
    return render(
        request,
        "run",
        status=draft.status,
        answer=answer,
        sources=sources_of([run, leader, run["group"] and run["group"]["currentLeader"]]),
        run=run,
        leader=leader,
        manifests=_manifests_text(run),
        draft=draft,
        filed=None if draft.form else request.query_params.get("filed"),
        nonce=secrets.token_hex(16),
        kinds=[kind.name for kind in AttestationKind],
        reasons=[reason.name for reason in ReportReason],
        long_text=LONG_TEXT,
        short_text=SHORT_TEXT,
    )


async def run_manifests(request: Request) -> Response:
    run = (await query_object(request, "run", "manifests")).data["run"]
    return Response(_manifests_text(run) + "\n", headers=HEADERS, media_type="application/json")


def _manifests_text(run: Json) -> str:
    conditions = {name: run[name]["manifest"] for name in ("protocol", "environment")}
    return json_text({"run": run["manifest"], **conditions}, indent=2)


async def compare_page(request: Request) -> Response:
    """With no baseline, the run is compared with the leader of its group."""
    refs = {side: request.query_params.get(side, "").strip() for side in SIDES}
    if not refs["run"]:
        return render(request, "compare", refs=refs, problems={}, comparison=None, no_leader=False)

    answer = await run_query(request, "compare", {**refs, "withLeader": not refs["baseline"]})
    problems: dict[str, PageError] = {}
    for side, ref in refs.items():
        if side in answer.ambiguous:
            problems[side] = Ambiguous("run", ref, answer.ambiguous[side])
        elif ref and answer.data[side] is None:
            problems[side] = NotFound("run", ref)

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
