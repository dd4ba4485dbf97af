"""Every list, filter, search, count and as-of query, by name.

Each filter comes with a value that matches much, then little, then nothing. In that order a plan that
was kept for the first meets the others.
"""

from collections.abc import Iterator

from ..catalogs import GIANT_WITH_INTERVALS, GIANT_WITHOUT_INTERVALS, SPAN, START
from .giants import runs_best_first
from .subject import ORDINARY_GROUPS, Subject

Question = tuple[str, str]

_IDS = "nodes { id }"
_STANDINGS = "standings(first: 50) { nodes { rank tied run { id } } }"
_RECORDS = "nodes { value heldUntil previous { id } }"
_HALFWAY = f'"{START + SPAN / 2:%Y-%m-%d}"'
_LAST_WEEK = f'"{START + SPAN * 0.99:%Y-%m-%d}"'
_BUSIEST, _SECOND = '"illustrative-team-0"', '"illustrative-team-1"'


def questions(subject: Subject) -> Iterator[Question]:
    [(operation, group, unit)] = subject.sql(
        f"SELECT operation, digest, unit FROM ({ORDINARY_GROUPS}) g ORDER BY run_count DESC, id LIMIT 1"
    )
    [quiet_project] = subject.column("SELECT slug FROM projects ORDER BY id DESC LIMIT 1")
    scopes = [
        *(f'source: "{slug}"' for slug in ("illustrative-leaderboard", "illustrative-paper", "unknown")),
        *(f'gpu: "{gpu}"' for gpu in ("a1", "d1", "unknown")),
        *(f'environment: "illustrative-{name}"' for name in ("a1-1.0", "d1-1.0")),
        *(f'protocol: "illustrative-{name}"' for name in ("leaderboard-1", "paper-1")),
        *(f'operation: "{slug}"' for slug in (operation, GIANT_WITH_INTERVALS)),
        f"project: {_BUSIEST}",
        f'project: "{quiet_project}"',
    ]
    yield from _runs(scopes)
    yield from _groups(scopes, operation)
    yield from _across_groups(scopes, f'"{quiet_project}"')
    yield from _directories(operation, group)
    [run] = subject.column(
        "SELECT r.digest FROM runs r JOIN groups g ON g.id = group_id WHERE g.digest = $1 AND ranked LIMIT 1",
        group,
    )
    yield from _inside("ordinary group", group, run, unit)
    for name, giant in (("giant", GIANT_WITHOUT_INTERVALS), ("giant with intervals", GIANT_WITH_INTERVALS)):
        yield from _inside(name, subject.only_group_of(giant), runs_best_first(subject, giant)[-1], "ns")


def _page_and_count(field: str, nodes: str = _IDS) -> Iterator[Question]:
    yield field, f"{field} {{ {nodes} }}"
    yield f"{field} totalCount", f"{field} {{ totalCount }}"


def _runs(scopes: list[str]) -> Iterator[Question]:
    filters = [
        *scopes,
        *(f"status: [{status}]" for status in ("PASSED", "TIMEOUT", "REVOKED")),
        *(f"evidenceAtLeast: {level}" for level in ("REPRODUCIBLE", "VERIFIED", "REPLICATED")),
        f"observedAfter: {_LAST_WEEK}",
        f"observedBefore: {_HALFWAY}",
        f'project: {_BUSIEST}, gpu: "b1", status: [TIMEOUT]',
    ]
    yield from _page_and_count("runs")
    yield "runs, oldest first", f"runs(orderBy: OLDEST) {{ {_IDS} }}"
    yield "runs, last page", f"runs(last: 50) {{ {_IDS} }}"
    for wanted in filters:
        yield from _page_and_count(f"runs(filter: {{{wanted}}})")
    for by in ("", "SOURCE", "GPU", "FAMILY", "PROJECT", "STATUS", "WEEK", "MONTH, GPU, FAMILY"):
        yield f"runCounts(by: [{by}])", f"runCounts(by: [{by}]) {{ count }}"
    for wanted in (f"project: {_BUSIEST}", f"observedAfter: {_LAST_WEEK}", 'gpu: "d1"'):
        field = f"runCounts(by: [WEEK], filter: {{{wanted}}})"
        yield field, f"{field} {{ count }}"


def _groups(scopes: list[str], operation: str) -> Iterator[Question]:
    for order in ("MOST_RUNS", "RECENTLY_ACTIVE", "TITLE"):
        yield f"comparisonGroups, {order}", f"comparisonGroups(orderBy: {order}) {{ {_IDS} }}"
    for wanted in (*scopes, 'family: "moe"', 'dtype: "fp8"', 'dtype: "int4"', "minRankedRuns: 50"):
        yield from _page_and_count(f"comparisonGroups(filter: {{{wanted}}})")
    exact = operation.removeprefix("illustrative-").replace("-", " ")
    for words in (
        exact,
        "gemm",
        "paged atention",
        "illustrative",
        "zebra",
        "moe gpu:b1 dtype:bf16",
        "tokens=512",
    ):
        yield from _page_and_count(f'search(query: "{words}")')


def _across_groups(scopes: list[str], quiet_project: str) -> Iterator[Question]:
    yield from _page_and_count("records", _RECORDS)
    yield from _page_and_count(f"records(since: {_LAST_WEEK})", _RECORDS)
    yield from _page_and_count(f"records(until: {_HALFWAY})", _RECORDS)
    for wanted in scopes:
        yield from _page_and_count(f"records(filter: {{{wanted}}})", _RECORDS)
    for wanted in ("", 'source: "illustrative-lab"', 'gpu: "d1"', 'family: "moe"'):
        field = f"projectStandings(filter: {{{wanted}}})"
        yield field, f"{field} {{ nodes {{ groupsLed podiums }} }}"
    for rival in (_SECOND, quiet_project):
        field = f"headToHead(project: {_BUSIEST}, rival: {rival})"
        yield field, f"{field} {{ wins losses ties comparisons {{ nodes {{ verdict }} }} }}"


def _directories(operation: str, group: str) -> Iterator[Question]:
    for field in (
        "projects",
        "operations",
        'operations(family: "moe")',
        'operations(tag: "illustrative-paper")',
        "protocols",
        'environments(gpu: "a1")',
        "attestations",
        "attestations(kind: REGRESSION_OBSERVED)",
    ):
        yield from _page_and_count(field)
    yield "sources", "sources { slug }"
    yield "a project's runs", f"project(ref: {_BUSIEST}) {{ runs {{ totalCount {_IDS} }} }}"
    yield "an operation's groups", f'operation(ref: "{operation}") {{ groups {{ totalCount {_IDS} }} }}'
    yield "a group by the start of its digest", f'comparisonGroup(ref: "{group[:20]}") {{ id }}'
    yield "a run by a name that none has", 'run(ref: "unknown") { id }'
    for wanted in (
        "",
        "kinds: [RUN_RETRACTED]",
        f'group: "{group}"',
        f"project: {_BUSIEST}",
        'project: "unknown"',
    ):
        yield from _page_and_count(f"events(filter: {{{wanted}}})", "nodes { kind run { id } }")


def _inside(name: str, group: str, run: str, unit: str) -> Iterator[Question]:
    boards = {
        "as of, observed": f"asOf: {{at: {_HALFWAY}}}",
        "as of, recorded": 'asOf: {at: "2100-01-01", clock: RECORDED}',
        "best per project": "bestPerProject: true",
        "verified only": "evidenceAtLeast: VERIFIED",
        "by a source metric": 'by: "sol_score"',
    }
    of_group = {
        "first page": _STANDINGS,
        **{what: f"board(options: {{{how}}}) {{ rankedCount {_STANDINGS} }}" for what, how in boards.items()},
        "board digest": "board { digest }",
        "record history": f"recordHistory {{ totalCount {_RECORDS} }}",
        "placement": f'placement(value: "1000000000 {unit}") {{ rank better {{ id }} }}',
        "related groups": "related { group { id } }",
    }
    of_run = {
        "rank as of": f"rankAsOf(asOf: {{at: {_LAST_WEEK}}})",
        "next better": "nextBetter { id } compareWithLeader { verdict }",
    }
    # The API refuses a history this long where intervals tie.
    if "intervals" not in name:
        of_run["rank history"] = "rankHistory { nodes { at rank } }"
    for what, fields in of_group.items():
        yield f"{name}: {what}", f'comparisonGroup(ref: "{group}") {{ {fields} }}'
    for what, fields in of_run.items():
        yield f"{name}: {what}", f'run(ref: "{run}") {{ {fields} }}'
