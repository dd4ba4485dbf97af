"""Templates, what they may call, and the headers that every page is sent with."""

from collections.abc import Iterable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from ...catalog import comparison, digests, display
from ...catalog.digests import Json
from . import wording
from .links import Links, is_web_address

HEADERS = {
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}

TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.tests["web_address"] = is_web_address
TEMPLATES.filters.update(
    abbreviated=digests.abbreviated,
    delta=comparison.delta,
    display=display.display,
    plain=display.plain,
    signed=display.signed,
    times=display.times,
    **wording.FILTERS,
)


def render(request: Request, template: str, *, status: int = 200, **context: object) -> Response:
    html = TEMPLATES.get_template(f"{template}.html").render(links=Links(request), **context)
    return HTMLResponse(html, status, HEADERS)


def sources_of(runs: Iterable[Json | None]) -> list[Json]:
    """Those whom a page that shows these runs must credit."""
    return list({run["source"]["slug"]: run["source"] for run in runs if run}.values())
