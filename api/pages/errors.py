"""Addresses that lead to no page, and the page that says why."""

from collections.abc import Sequence
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from ...catalog.digests import Json
from .rendering import render


class PageError(Exception):
    status: HTTPStatus
    title: str
    kind: str | None = None
    ref: str | None = None
    matches: Sequence[Json] = ()


class BadRequest(PageError):
    status = HTTPStatus.BAD_REQUEST
    title = "Something in this request is wrong"


class NotFound(PageError):
    status = HTTPStatus.NOT_FOUND

    def __init__(self, kind: str, ref: str) -> None:
        super().__init__(f"No {kind} in this catalog matches “{ref:.200}”.")
        self.title, self.kind, self.ref = f"No such {kind}", kind, ref[:200]


class Ambiguous(PageError):
    status = HTTPStatus.MULTIPLE_CHOICES

    def __init__(self, kind: str, ref: str, matches: Sequence[Json]) -> None:
        super().__init__(f"“{ref:.200}” matches several {kind}s. Pick one of these, or give more of it.")
        self.title, self.kind, self.matches = f"Which {kind}?", kind, matches


class NoRoute(PageError):
    def __init__(self, status: HTTPStatus, method: str) -> None:
        if status is HTTPStatus.NOT_FOUND:
            title, message = "No such page", "Nothing is served at this address."
        else:
            title, message = status.phrase, f"This address doesn't take this {method} request."
        super().__init__(message)
        self.status, self.title = status, title


async def page(request: Request, problem: Exception) -> Response:
    assert isinstance(problem, PageError)
    has_options = isinstance(problem, BadRequest) and bool(request.query_params)
    return render(request, "problem", status=problem.status, problem=problem, has_options=has_options)


async def no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = await page(request, NoRoute(HTTPStatus(error.status_code), request.method))
    response.headers.update(error.headers or {})
    return response
