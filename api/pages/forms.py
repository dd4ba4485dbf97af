"""Attesting and reporting from a run's page: POST, then a redirect, or the page again with the mistakes."""

import re
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from ...catalog.digests import Json, digest_of
from ...catalog.errors import Conflict, Forbidden, LimitReached, Unauthenticated
from ..guards.callers import Caller
from ..guards.capacity import TimedRequest
from ..refusals import Reason, Refusal
from .errors import BadRequest, PageError
from .execution import operations_of, ref_in, run_query
from .links import Links
from .rendering import HEADERS
from .views import Draft, run_page_with

# Room for every field at its longest, where a character can take twelve bytes once it is escaped.
MAX_FORM_BYTES = 64 * 1024
_STATUSES = {
    Forbidden.code: HTTPStatus.FORBIDDEN,
    Conflict.code: HTTPStatus.CONFLICT,
    LimitReached.code: HTTPStatus.TOO_MANY_REQUESTS,
}


class _Form(NamedTuple):
    """`fields` are those of the mutation's input, and `section` is where the page shows the outcome."""

    fields: tuple[str, ...]
    section: str


_FORMS = {
    "attest": _Form(("kind", "body", "observed", "environmentSummary", "evidenceUrl"), "attestations"),
    "report": _Form(("reason", "detail", "evidenceUrl", "contact"), "report"),
}


class CrossSiteForm(PageError):
    """A report needs no token, so any site could otherwise make its visitors file one."""

    status = HTTPStatus.FORBIDDEN
    title = "This form was sent from another site"


async def submit(request: Request) -> Response:
    sent = await _read(request)
    name = sent.get("form", "")
    if name not in _FORMS:
        raise BadRequest(f"The field `form` must be one of: {', '.join(_FORMS)}.")
    # Browsers count a line break as one character, and then send it as two.
    values = {field: sent.get(field, "").replace("\r\n", "\n") for field in _FORMS[name].fields}
    given, caller = {"run": ref_in(request), **values}, None

    if name == "attest":
        try:
            caller = await _caller_with_token(request, sent.get("token", "").strip())
        except Unauthenticated as error:
            draft = Draft(name, values, {"token": str(error)}, HTTPStatus.FORBIDDEN)
            return await run_page_with(request, draft)
        # The text is part of the key, so that going back and writing another note is no conflict.
        given["idempotencyKey"] = digest_of({"nonce": sent.get("nonce", ""), **values})

    outcome = (await run_query(request, name, {"input": given}, caller)).data["outcome"]
    if outcome["userErrors"]:
        return await run_page_with(request, _refused(name, values, outcome["userErrors"]))
    address = Links(request).page(outcome["filed"]["run"], filed=name)
    return RedirectResponse(f"{address}#{_FORMS[name].section}", HTTPStatus.SEE_OTHER, HEADERS)


async def _read(request: Request) -> dict[str, str]:
    if request.headers.get("sec-fetch-site") == "cross-site":
        raise CrossSiteForm("Nothing was filed. Open the run's page, and use the form there.")
    if not request.headers.get("content-type", "").lower().startswith("application/x-www-form-urlencoded"):
        raise Refusal(Reason.UNSUPPORTED_MEDIA_TYPE, "Send the form as application/x-www-form-urlencoded.")
    body = await request.body()
    if len(body) > MAX_FORM_BYTES:
        raise Refusal(Reason.BODY_TOO_LARGE, f"The form is over {MAX_FORM_BYTES:,} bytes.")
    try:
        return dict(parse_qsl(body.decode(), errors="strict"))
    except UnicodeDecodeError:
        raise BadRequest("The form is not valid UTF-8.") from None


async def _caller_with_token(request: Request, token: str) -> Caller:
    """As if it came in a header, so that guesses count against the same limit."""
    if not token:
        raise Unauthenticated("Attesting takes a token. Ask this catalog's operator for one.")
    operations = operations_of(request)
    try:
        with TimedRequest(operations.capacity) as timed:
            return await operations.callers.admit(request.state.caller.address, f"Bearer {token}", timed)
    except Unauthenticated:
        raise Unauthenticated("This token is unknown, has expired or was revoked.") from None


def _refused(name: str, values: dict[str, str], user_errors: list[Json]) -> Draft:
    errors = {}
    for error in user_errors:
        field = "token" if error["code"] == Forbidden.code else (error["field"] or [""])[-1]
        # Beside the field, its name in the API would only puzzle.
        errors[field if field in (*values, "token") else ""] = re.sub(r"^`\w+`", "This", error["message"])
    status = _STATUSES.get(user_errors[0]["code"], HTTPStatus.UNPROCESSABLE_ENTITY)
    return Draft(name, values, errors, status)
