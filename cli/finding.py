"""`kernelrank find`."""

import math
from typing import Annotated

from typer import Argument, Exit, Option

from ..catalog.digests import Json
from ..catalog.errors import Invalid
from ..catalog.evidence import EvidenceLevel
from ..catalog.vocabulary import dtype_meant
from .client import Token, Url, ask, server_at
from .terminal import failing_with, show, show_json, show_table, warn

NOT_FOUND, NOT_ASKED = 1, 2

_FIND = """query Find($request: KernelRequest!) {
  resolve(request: $request) { exact { ...Found } nearby { ...Found } warnings }
}
fragment Found on Candidate {
  passedOver mismatches { name requested measured } group { label permalink }
  best { digest permalink primary { value unit display } implementation { name license project { name } } }
}"""


@failing_with(NOT_ASKED)
def find(
    terms: Annotated[
        list[str], Argument(metavar="WORD... AXIS=SIZE...", help="The operation, and the shape.")
    ],
    gpu: Annotated[str, Option(help="Such as b200.")],
    dtype: Annotated[str | None, Option(help="Such as fp16.")] = None,
    axis: Annotated[
        list[str] | None, Option(metavar="AXIS=SIZE", help="The same as a term such as m=128.")
    ] = None,
    metric: Annotated[str | None, Option(help="What to be best at. The default is latency.")] = None,
    license: Annotated[str | None, Option(help="An SPDX id, or permissive.")] = None,
    source_available: Annotated[
        bool, Option("--source-available", help="Only kernels whose code is known.")
    ] = False,
    evidence: Annotated[
        str | None, Option(metavar="LEVEL", help="At least reproducible, verified or replicated.")
    ] = None,
    url: Url = None,
    token: Token = None,
    as_json: Annotated[bool, Option("--json", help="Print the answer as JSON.")] = False,
) -> None:
    """Find the best kernel for an operation, a GPU and a shape, or else for the nearest measured shapes.

    It exits with 0 if it found either, with 1 if it found nothing, and with 2 if it could not ask.
    """
    if evidence is not None and evidence.upper() not in EvidenceLevel.__members__:
        raise Invalid(f"--evidence should be one of {', '.join(EvidenceLevel.__members__).lower()}.")
    words = [term for term in terms if "=" not in term]
    if dtype is None and len(words) > 1 and (dtype := next(filter(dtype_meant, words), None)):
        words.remove(dtype)
    request = {
        "operation": " ".join(words),
        "gpu": gpu,
        "dtype": dtype,
        "axes": [_axis(term) for term in (*(term for term in terms if "=" in term), *(axis or ()))],
        "metric": metric,
        "license": license,
        "sourceAvailable": source_available or None,
        "evidenceAtLeast": evidence and evidence.upper(),
    }
    found = ask(server_at(url, token), _FIND, {"request": request})
    candidates = found["exact"] or found["nearby"]
    if not as_json:
        warn(*found["warnings"])
    if as_json:
        show_json(found)
    elif candidates:
        _show(candidates, are_exact=bool(found["exact"]))
    else:
        show("No kernel was found. Try other words, another GPU or --metric, or fewer conditions.")
    if not candidates:
        raise Exit(NOT_FOUND)


def _axis(term: str) -> Json:
    name, _, size = term.partition("=")
    try:
        value = float(size)
    except ValueError:
        value = math.nan
    if not name.replace("_", "").isalnum() or not math.isfinite(value):
        raise Invalid(f"{term!r} should be AXIS=SIZE, such as m=128.")
    return {"name": name, "value": value}


def _show(candidates: list[Json], *, are_exact: bool) -> None:
    if not are_exact:
        show("No usable kernel was measured on exactly this work. These are the nearest:")
    rows = []
    for candidate in candidates:
        code = candidate["best"]["implementation"]
        notes = [f"{each['name']} is {each['measured'] or 'not stated'}" for each in candidate["mismatches"]]
        notes += [f"{candidate['passedOver']:,} better passed over"] * bool(candidate["passedOver"])
        project = (code["project"] or {}).get("name", "")
        value, group = candidate["best"]["primary"]["display"], candidate["group"]["label"]
        rows.append([code["name"], project, code["license"] or "", value, group, ", ".join(notes)])
    show_table(["KERNEL", "PROJECT", "LICENCE", "VALUE", "GROUP", "NOTE"], rows)
    if len(rows) > 1:
        show("Each row is the best of its own group. Values of different rows are not comparable.")
