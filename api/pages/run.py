"""A run's page, and its manifests as a file."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

from starlette.requests import Request
from starlette.responses import Response

from ...catalog.digests import Json
from ...catalog.participation import LONG_TEXT, SHORT_TEXT, AttestationKind, ReportReason
from .asking import ask_about, page_wanted
from .rendering import HEADERS, render, sources_of
from .wording import json_text

ATTESTATIONS_A_PAGE = 20


@dataclass(frozen=True, slots=True)
class Draft:
    """A form that was refused: what was typed, and what is wrong by field. "" stands for the whole form."""

    form: str = ""
    typed: Mapping[str, str] = field(default_factory=dict)
    errors: Mapping[str, str] = field(default_factory=dict)
    status: int = 200


async def page(request: Request) -> Response:
    return await page_with(request, Draft())


async def page_with(request: Request, draft: Draft) -> Response:
    answer = await ask_about(request, "run", "run", **page_wanted(request, ATTESTATIONS_A_PAGE))
    run = answer.data["run"]
    leader = run["compareWithLeader"]["baseline"] if run["rank"] else None
    return render(
        request,
        "run",
        status=draft.status,
        answer=answer,
        sources=sources_of([run, leader]),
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


async def manifests(request: Request) -> Response:
    run = (await ask_about(request, "run", "manifests")).data["run"]
    return Response(_manifests_text(run) + "\n", headers=HEADERS, media_type="application/json")


def _manifests_text(run: Json) -> str:
    conditions = {name: run[name]["manifest"] for name in ("protocol", "environment")}
    return json_text({"run": run["manifest"], **conditions}, indent=2)
