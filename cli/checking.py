"""`kernelrank check`."""

import math
from typing import Annotated

from typer import Exit, Option

from ..catalog.digests import Json
from ..catalog.errors import Invalid
from .client import Token, Url, ask, server_at
from .reading_flags import Files, ReadingFlags, with_reading_flags
from .sending import MESSAGES, sending
from .terminal import failing_with, show, show_json, show_table, warn

NOT_PASSED, NOT_CHECKED = 1, 2
_MOST_NAMED = 10

_CHECK = """query Check($documents: [DocumentInput!]!, $baseline: String, $threshold: Float) {
  check(documents: $documents, baseline: $baseline, threshold: $threshold) { passed summary %s %s }
}"""
_FOR_A_TABLE = """missing { label }
    results { label implementation verdict reason speedup valueDisplay expectedDisplay limitDisplay }"""
_FOR_JSON = """results { label implementation verdict reason speedup value expected limit unit series { id } }
    missingCount missing { id label implementation }"""
_FOR_MARKDOWN = "markdown results { verdict }"
# What fails the check comes last, next to the summary, where the end of a log shows it.
_VERDICTS = ("SAME", "NEW", "INCONCLUSIVE", "FASTER", "REGRESSED", "SLOWER", "FAILING")


@failing_with(NOT_CHECKED)
@with_reading_flags
def check(
    names: Files,
    reading: ReadingFlags,
    url: Url = None,
    token: Token = None,
    baseline: Annotated[
        str | None, Option(metavar="REV", help="Compare with this revision, and not with the recent level.")
    ] = None,
    threshold: Annotated[
        str | None, Option(metavar="FRACTION", help="The least change that counts: 0.05 or 5%, the default.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the check as JSON.")] = False,
    markdown: Annotated[bool, Option("--markdown", help="Print the check as Markdown.")] = False,
) -> None:
    """Judge results against their own history, and store nothing.

    It exits with 0 if they pass, with 1 if one is slower or failing, and with 2 if it could not check.
    """
    if as_json and markdown:
        raise Invalid("Give --json or --markdown, not both.")
    server, fraction = server_at(url, token), None if threshold is None else _fraction(threshold)
    with reading.documents(names, server.token_for if server else None) as documents:
        sent = sending(documents)
    operation = _CHECK % (MESSAGES, _FOR_JSON if as_json else _FOR_MARKDOWN if markdown else _FOR_A_TABLE)
    variables = {"documents": sent.documents, "baseline": baseline, "threshold": fraction}
    found = ask(server, operation, variables, sent.explained)
    found["warnings"] = [*sent.warnings, *map(sent.explained, found.pop("notices"))]
    if not (as_json and found["results"]):
        warn(*found["warnings"])
    if not found["results"]:
        raise Invalid("These files hold no result to check.")
    if as_json:
        del found["userErrors"]
        show_json(found)
    elif markdown:
        show(found["markdown"].rstrip("\n"))
    else:
        _show_results(found["results"])
        for series in found["missing"][:_MOST_NAMED]:
            show(f"Missing: {series['label']}")
        show(found["summary"])
    if not found["passed"]:
        raise Exit(NOT_PASSED)


def _fraction(text: str) -> float:
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    fraction = number / 100 if text.endswith("%") else number
    # `--threshold 1`, meant as 1%, would pass nearly any regression.
    if not 0 <= fraction < 1:
        raise Invalid(f"--threshold {text!r} should be a fraction below 1 such as 0.05, or be written as 5%.")
    return fraction


def _show_results(results: list[Json]) -> None:
    rows = [
        [
            result["verdict"],
            result["implementation"],
            result["label"],
            *(result[name] or "" for name in ("valueDisplay", "expectedDisplay", "limitDisplay")),
            "" if result["speedup"] is None else f"{result['speedup']:.2f}×",
            result["reason"] or "",
        ]
        for result in sorted(results, key=lambda result: _VERDICTS.index(result["verdict"]))
    ]
    show_table(["VERDICT", "KERNEL", "RESULT", "VALUE", "EXPECTED", "LIMIT", "SPEEDUP", "NOTE"], rows)
