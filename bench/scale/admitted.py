"""Every example and every page that only reads, asked once of a server with its default limits."""

import re
from collections.abc import Iterator
from functools import partial
from time import perf_counter
from urllib.parse import urlencode

import httpx

from ..catalogs import GIANT_WITH_INTERVALS, GIANT_WITHOUT_INTERVALS, SPAN, START
from ..load import BadResponse
from ..serving import CHECKOUT
from .giants import runs_best_first
from .subject import ORDINARY_GROUPS, Subject

_EXAMPLES = (CHECKOUT / "examples", CHECKOUT / "api" / "graphiql" / "examples")
_DAY = f"{START + SPAN * 0.9:%Y-%m-%d}"
# The examples' own defaults name real objects, which an illustrative catalog lacks.
_VARIABLES = {
    "project": "illustrative-team-0",
    "rival": "illustrative-team-1",
    "source": "illustrative-leaderboard",
    "words": "gemm gpu:a1",
    "from": f"{START:%Y-%m-%d}",
    "at": _DAY,
}
_TRACKING = """query($run: String!) {
  run(ref: $run) { series { id } upload { id } implementation { id revision project { slug } } }
}"""
_PAGES = (
    "/",
    "/?q=gemm",
    "/?q=gemm+gpu:a1+m=130",
    "/runs/{run}",
    "/runs/{run}.json",
    "/runs/{run}.svg",
    "/runs/{run}.svg?current=true",
    "/groups/{group}",
    "/groups/{group}?current=true",
    f"/groups/{{group}}?date={_DAY}&bestPerProject=true",
    "/groups/{group}.csv",
    "/operations",
    "/operations/{operation}",
    "/gpus",
    "/gpus/a1",
    "/projects",
    "/projects?current=true",
    "/projects/{project}",
    f"/projects/{_VARIABLES['project']}?rival={_VARIABLES['rival']}",
    "/implementations/{implementation}",
    "/compare?run={run}",
    "/compare?run={run}&baseline={baseline}",
    "/series/{series}",
    "/series/{series}.svg",
    "/revisions?{revisions}",
    "/uploads",
    "/uploads/{upload}",
)


def _places(subject: Subject) -> Iterator[tuple[str, dict[str, str]]]:
    """The last run of the largest ordinary group and of each giant, for it has the most runs above it."""
    [(ordinary, run)] = subject.sql(
        f"""SELECT operation, r.digest FROM runs r JOIN (
                {ORDINARY_GROUPS} AND g.unit = 'ns' ORDER BY run_count DESC, g.id LIMIT 1
            ) g ON g.id = r.group_id WHERE ranked ORDER BY sort_value DESC LIMIT 1"""
    )
    yield "ordinary group", _about(subject, ordinary, run)
    for name, giant in (("giant", GIANT_WITHOUT_INTERVALS), ("giant with intervals", GIANT_WITH_INTERVALS)):
        yield name, _about(subject, giant, runs_best_first(subject, giant)[-1])


def _about(subject: Subject, operation: str, run: str) -> dict[str, str]:
    [group] = subject.column(
        "SELECT g.digest FROM runs r JOIN groups g ON g.id = group_id WHERE r.digest = $1", run
    )
    [baseline] = subject.column("SELECT digest FROM runs WHERE digest <> $1 ORDER BY id LIMIT 1", run)
    return {"operation": operation, "group": group, "run": run, "baseline": baseline}


def _tracking_of(subject: Subject, run: str) -> dict[str, str]:
    found = subject.ask(_TRACKING, run=run)["run"]
    revision, project = found["implementation"]["revision"], found["implementation"]["project"]["slug"]
    revisions = urlencode({"project": project, "revision": revision, "baseline": revision})
    # A catalog that was migrated from the release has no upload.
    upload = {"upload": found["upload"]["id"]} if found["upload"] else {}
    ids = {kind: found[kind]["id"] for kind in ("series", "implementation")}
    return {"project": project, "revisions": revisions, **ids, **upload}


def _open_page(subject: Subject, path: str) -> None:
    try:
        status = subject.client.get(subject.server.base_url + path).status_code
    except httpx.RemoteProtocolError as error:
        raise BadResponse(f"The download was cut short: {error}") from None
    if status != 200:
        raise BadResponse(f"Status {status}")


def _requests(subject: Subject) -> Iterator[tuple[str, partial[object]]]:
    examples = [file for folder in _EXAMPLES for file in sorted(folder.glob("*.graphql"))]
    for number, (place, refs) in enumerate(_places(subject)):
        for file in examples:
            query = file.read_text()
            declared = set(re.findall(r"\$(\w+):", query))
            variables = {name: value for name, value in (_VARIABLES | refs).items() if name in declared}
            ask = partial(subject.ask, query, **variables)
            if "run" in declared:
                yield f"{file.name}, {place}", ask
            elif number == 0 and not re.search("^mutation", query, re.MULTILINE):
                yield file.name, ask
        refs |= _tracking_of(subject, refs["run"])
        for page in _PAGES:
            names = set(re.findall(r"{(\w+)}", page))
            if names <= refs.keys() and (names or number == 0):
                yield page + f", {place}" * bool(names), partial(_open_page, subject, page.format(**refs))


def refused_requests(subject: Subject) -> list[str]:
    print(f"\n{'ms':>8}  Example or page")
    refused = []
    for name, request in _requests(subject):
        began, remark = perf_counter(), ""
        try:
            request()
        except BadResponse as error:
            refused.append(name)
            remark = f"  REFUSED: {error}"
        print(f"{(perf_counter() - began) * 1000:8.1f}  {name}{remark}")
    print(f"Refused: {'; '.join(refused) or 'none'}")
    return refused
