"""A run's current rank, as an image for a README."""

import unicodedata

from starlette.requests import Request
from starlette.responses import Response

from ...catalog.digests import Json
from .execution import query_object
from .rendering import HEADERS, TEMPLATES

LONGEST_TITLE = 64
_LEADING, _RANKED, _UNRANKED = "#0b6e5f", "#2f5ea8", "#6b7178"


async def image(request: Request) -> Response:
    run = (await query_object(request, "run", "badge")).data["run"]
    label, standing = _label(run), _standing(run)
    svg = TEMPLATES.get_template("badge.svg").render(
        label=label,
        standing=standing,
        label_width=_width(label),
        standing_width=_width(standing),
        colour=_UNRANKED if run["rank"] is None else _LEADING if run["rank"] == 1 else _RANKED,
    )
    return Response(svg, headers=HEADERS | {"cache-control": "max-age=300"}, media_type="image/svg+xml")


def _label(run: Json) -> str:
    """The group's label. Only the middle of its title is cut, for the end names the GPU."""
    if not run["group"]:
        return "kernelrank"
    title, label = run["group"]["title"], run["group"]["label"]
    if len(title) > LONGEST_TITLE:
        half = LONGEST_TITLE // 2
        label = f"{title[: half - 1]}…{title[-half:]}{label.removeprefix(title)}"
    # XML has no way to write most control characters.
    return "".join(char if char.isprintable() else " " for char in label)


def _standing(run: Json) -> str:
    if run["rank"]:
        standing = f"{'tied ' * run['tied']}#{run['rank']} of {run['group']['rankedCount']:,}"
    else:
        corrections = [reason for reason in run["unrankedBecause"] if reason in ("RETRACTED", "SUPERSEDED")]
        standing = corrections[0].lower() if corrections else "unranked"
    return f"{standing} (illustrative)" if run["source"]["illustrative"] else standing


def _width(text: str) -> int:
    """Roughly, in 11-pixel Verdana. The image then fits the text to it, whatever the reader's font."""
    return round(sum(map(_advance, text)))


def _advance(char: str) -> float:
    if char in "mwMW…" or unicodedata.east_asian_width(char) in "WF":
        return 10.7
    if char in " fijlrtI.,:()·'":
        return 3.9
    return 7.7 if char.isupper() or char in "#=" else 6.8
