"""The six questions that the benchmarks ask, and what each may be asked about."""

import base64
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from .databases import sql

MOST_TARGETS = 100_000

# `ref` names a run, a group or a project. A page starts after the row whose sort keys are `position` and `id`.
Target = dict[str, Any]


class Question(NamedTuple):
    """In `targets_sql`, $1 is the groups to avoid. `list_name` is what the cursors of its page begin with."""

    name: str
    title: str
    targets_sql: str
    list_name: str | None = None

    @property
    def query(self) -> str:
        return (Path(__file__).parent / "queries" / f"{self.name}.graphql").read_text()

    def targets(self, database_url: str, avoided_groups: Sequence[int] = ()) -> list[Target]:
        """From the whole catalog, shuffled in the same way each time."""
        statement = (
            f"SELECT * FROM ({self.targets_sql}) target ORDER BY md5(target::text) LIMIT {MOST_TARGETS}"
        )
        if not (rows := sql(database_url, statement, avoided_groups)):
            raise SystemExit(f"The catalog is too small to ask for {self.title.lower()}.")
        return [dict(row) for row in rows]

    def variables(self, target: Target) -> Target:
        """Cursors are made here, because paging through a million runs to collect them takes minutes."""
        variables = {"ref": target["ref"]} if "ref" in target else {}
        if self.list_name:
            place = orjson.dumps([self.list_name, target["position"], target["id"]])
            variables["after"] = base64.urlsafe_b64encode(place).rstrip(b"=").decode()
        return variables

    def bodies(self, targets: Sequence[Target]) -> list[bytes]:
        return bodies_for(self.query, targets, self.variables)


def bodies_for(query: str, targets: Sequence[Target], variables: Callable[[Target], Target]) -> list[bytes]:
    return [orjson.dumps({"query": query, "variables": variables(target)}) for target in targets]


DOSSIER = Question(
    "dossier",
    "One run",
    "SELECT digest AS ref FROM runs WHERE coalesce(group_id, 0) <> ALL($1::integer[])",
)
# A catalog too small to have a group that fills the page gives its largest.
LEADERBOARD = Question(
    "leaderboard",
    "50 standings",
    """
    WITH allowed AS (SELECT digest, ranked_count FROM groups WHERE id <> ALL($1::integer[]))
    SELECT digest AS ref FROM allowed WHERE ranked_count >= (SELECT least(max(ranked_count), 50) FROM allowed)""",
)
# A page starts at any row that a full page of allowed rows follows, or in a tiny catalog the fullest page.
RUNS_PAGE = Question(
    "runs_page",
    "A page of 50 runs",
    """
    WITH starts AS (
        SELECT observed_at, id, count(*) FILTER (WHERE coalesce(group_id, 0) <> ALL($1::integer[])) OVER page AS size
        FROM runs WINDOW page AS (ORDER BY observed_at DESC, id DESC ROWS BETWEEN 1 FOLLOWING AND 50 FOLLOWING)
    )
    SELECT observed_at AS position, id FROM starts WHERE size = (SELECT max(size) FROM starts)""",
    "runs",
)
GROUPS_PAGE = Question(
    "groups_page",
    "20 groups with their leaders",
    """
    WITH starts AS (
        SELECT run_count, id, count(*) FILTER (WHERE id <> ALL($1::integer[])) OVER page AS size
        FROM groups WINDOW page AS (ORDER BY run_count DESC, id DESC ROWS BETWEEN 1 FOLLOWING AND 20 FOLLOWING)
    )
    SELECT run_count AS position, id FROM starts WHERE size = (SELECT max(size) FROM starts)""",
    "groups.most_runs",
)
COMPARISON = Question(
    "comparison",
    "A run compared with #1",
    "SELECT digest AS ref FROM runs WHERE ranked AND group_id <> ALL($1::integer[])",
)
PROJECT_RUNS = Question(
    "project_runs",
    "20 of a project's runs",
    """
    WITH starts AS (
        SELECT p.slug, r.observed_at, r.id,
               count(*) FILTER (WHERE coalesce(r.group_id, 0) <> ALL($1::integer[])) OVER page AS size
        FROM runs r JOIN projects p ON p.id = r.project_id
        WINDOW page AS (
            PARTITION BY p.id ORDER BY r.observed_at DESC, r.id DESC ROWS BETWEEN 1 FOLLOWING AND 20 FOLLOWING
        )
    )
    SELECT slug AS ref, observed_at AS position, id FROM starts WHERE size = (SELECT max(size) FROM starts)""",
    "runs",
)
QUESTIONS = {
    question.name: question
    for question in (DOSSIER, LEADERBOARD, RUNS_PAGE, GROUPS_PAGE, COMPARISON, PROJECT_RUNS)
}
