"""The templates, their filters, and the headers that every page is sent with."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from ...catalog import comparison, digests, display
from ...catalog.digests import Json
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
_PHRASES = {
    "SOURCE_NATIVE": "Source-native comparison",
    "STRICT_EXACT": "Strict comparison",
    "NOT_PASSED": "It did not pass",
    "NO_MEASUREMENT": "It has no measurement",
    "IMPOSSIBLE_VALUE": "Its value is zero or less",
    "UNKNOWN_DIRECTION": "Its unit has no known better direction",
    "RETRACTED": "It was retracted",
    "SUPERSEDED": "It was superseded",
    "LICENSE_ISSUE": "Licence issue",
}


def render(
    request: Request, template: str, *, status: int = 200, links: Links | None = None, **context: object
) -> Response:
    html = TEMPLATES.get_template(f"{template}.html").render(links=links or Links(request), **context)
    return HTMLResponse(html, status, HEADERS)


def sources_of(runs: Iterable[Json | None]) -> list[Json]:
    """The sources that a page must credit when it shows these runs."""
    return list({run["source"]["slug"]: run["source"] for run in runs if run}.values())


def words(enum_value: str) -> str:
    return _PHRASES.get(enum_value) or enum_value.replace("_", " ").capitalize()


def day(instant: str) -> str:
    return instant.partition("T")[0]


def minute(instant: str) -> str:
    return f"{instant[:16].replace('T', ' ')} UTC"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def entrant(run: Json) -> str:
    """The name of the run's project, or else of its implementation."""
    implementation = run["implementation"]
    return str((implementation["project"] or implementation)["name"])


def short_revision(revision: str) -> str:
    return revision[:7] if re.fullmatch("[0-9a-f]{40,}", revision) else revision


def change(speedup: float) -> str:
    """Of a step or a result, whichever way its unit runs."""
    if speedup >= 1:
        return f"{display.times(speedup)} better"
    return f"{display.times(1 / speedup)} worse" if speedup else "worse"


def kernel(run: Json) -> str:
    """What tells a run from its entrant's others: the implementation's name and revision, with no repeats."""
    name, revision = run["implementation"]["name"], short_revision(run["implementation"]["revision"] or "")
    # A submission's name only spells its number again.
    if name == entrant(run) or (
        revision.startswith("submission-") and name.endswith(revision.partition("-")[2])
    ):
        return revision
    return f"{name} · {revision}" if revision and revision not in name else str(name)


def json_text(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


for template_filter in (
    *(digests.abbreviated, comparison.delta, display.display, display.plain, display.signed, display.times),
    *(words, day, minute, counted, entrant, short_revision, change, kernel, json_text),
):
    TEMPLATES.filters[template_filter.__name__] = template_filter
