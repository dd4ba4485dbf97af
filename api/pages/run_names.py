"""Finding a run by the names that its page shows, and telling apart the runs that share one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from starlette.requests import Request

from ...catalog.digests import Json, abbreviated
from .errors import Ambiguous
from .execution import Answer, query_object, ref_in, run_query
from .rendering import entrant, minute, origin

MOST_CHOICES = 6


async def query_run(request: Request, name: str, **variables: Any) -> Answer:
    """For an operation whose root field `run` finds the run that the address names."""
    try:
        return await query_object(request, "run", name, **variables)
    except Ambiguous as problem:
        raise await which_run(request, ref_in(request), [each["ref"] for each in problem.matches]) from None


async def which_run(request: Request, ref: str, digests: Sequence[str]) -> Ambiguous:
    """No two of its choices have the same label."""
    shown = digests[:MOST_CHOICES]
    labels = [_label((await run_query(request, "run_choice", {"ref": each})).data["run"]) for each in shown]
    uses = Counter(labels)
    choices = [
        {"ref": digest, "label": label if uses[label] == 1 else f"{label}, run {abbreviated(digest)}"}
        for digest, label in zip(shown, labels, strict=True)
    ]
    return Ambiguous("run", ref, choices)


def _label(run: Json) -> str:
    name = f"{entrant(run)} ({origin(run)})" if origin(run) else entrant(run)
    value = run["primary"]["display"] if run["primary"] else "no value"
    group = f" in {run['group']['label']}" if run["group"] else ""
    branch = f" on {run['branch']}" if run["branch"] else ""
    return f"{name}: {value}{group}, observed {minute(run['observedAt'])}{branch}"


async def runs_called(request: Request, text: str) -> tuple[list[str], bool]:
    """The digests of the runs with this title, implementation, revision or submission number, newest first.

    The flag tells whether they are all of them.
    """
    for wanted, title in _readings(text):
        answer = await run_query(request, "runs_named", {"filter": wanted})
        if answer.ambiguous:
            continue
        runs = answer.data["runs"]
        if found := [run["digest"] for run in runs["nodes"] if title in (None, run["title"])]:
            return found, not runs["pageInfo"]["hasNextPage"]
    return [], True


def _readings(text: str) -> Iterator[tuple[Json, str | None]]:
    """Filters, each with the title that a run must have too. A title starts with an entrant and an operation."""
    yield {"implementation": text}, None
    yield {"revision": text}, None
    if (number := text.removeprefix("submission/")).isdecimal():
        yield {"revision": f"submission-{number}"}, None
    if len(parts := text.split(" · ")) > 1:
        yield {"implementation": parts[0], "operation": parts[1]}, text
        yield {"project": parts[0], "operation": parts[1]}, text
        yield {"implementation": " · ".join(parts[:2])}, text
