"""Addresses that lead to no page, and the page that says why."""

from collections.abc import Sequence
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from ...catalog.digests import Json
from .rendering import render


class Problem(Exception):
    status: HTTPStatus
    title: str
    kind: str | None = None
    matches: Sequence[Json] = ()


class BadAddress(Problem):
    status = HTTPStatus.BAD_REQUEST
    title = "Something in this request is wrong"


class Unknown(Problem):
    status = HTTPStatus.NOT_FOUND

    def __init__(self, kind: str, ref: str) -> None:
        super().__init__(f"No {kind} in this catalog matches “{ref:.200}”.")
        self.title, self.kind = f"No such {kind}", kind


class Ambiguous(Problem):
    status = HTTPStatus.MULTIPLE_CHOICES

    def __init__(self, kind: str, ref: str, matches: Sequence[Json]) -> None:
        super().__init__(f"“{ref:.200}” matches several {kind}s. Pick one of these, or give more of it.")
        self.title, self.kind, self.matches = f"Which {kind}?", kind, matches


async def page(request: Request, problem: Exception) -> Response:
    assert isinstance(problem, Problem)
    shown = {"title": problem.title, "kind": problem.kind, "matches": problem.matches}
    return render(request, "problem", status=problem.status, message=str(problem), **shown)


async def no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code == HTTPStatus.NOT_FOUND:
        title, message = "No such page", "Nothing is served at this address."
    else:
        title, message = error.detail, f"This address doesn't take this {request.method} request."
    shown = {"title": title, "message": message, "kind": None, "matches": ()}
    response = render(request, "problem", status=error.status_code, **shown)
    response.headers.update(error.headers or {})
    return response
