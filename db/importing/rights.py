"""What the catalog must be asked to hold a publisher to adding runs, and to the projects of their token."""

from ...catalog.errors import Conflict, Forbidden
from ...catalog.roles import Account
from ..connections.opening import Connection
from ..reads.board import todays_source_native
from ..writes import Write
from .outcome import Outcome, rows_changed
from .supersession import undone

_OF_OTHERS = "r.publisher_id IS DISTINCT FROM $1"
# Names take no part in a digest, so whoever supplies a missing manifest chooses what its runs are shown under.
_NOT_THEIRS_TO_DESCRIBE = {
    "operations": f"""
        SELECT w.operation_digest FROM staged_operations s JOIN workloads w ON w.operation_digest = s.digest
        WHERE NOT EXISTS (SELECT FROM operations WHERE digest = s.digest)
          AND EXISTS (SELECT FROM runs r WHERE r.workload_id = w.id AND {_OF_OTHERS})""",
    "workloads": f"""
        SELECT digest FROM staged_workloads JOIN workloads w USING (digest)
        WHERE w.manifest IS NULL AND EXISTS (SELECT FROM runs r WHERE r.workload_id = w.id AND {_OF_OTHERS})""",
    "implementations": f"""
        SELECT i.digest FROM staged_implementations s JOIN implementations i USING (digest)
        LEFT JOIN runs r ON r.implementation_id = i.id
        WHERE ((i.manifest IS NULL AND s.manifest IS NOT NULL) OR (i.project_id IS NULL AND s.project IS NOT NULL))
          AND {_OF_OTHERS}""",
}


async def leave_out_descriptions_of_others(
    connection: Connection, publisher: Account, outcome: Outcome
) -> None:
    for table, digests in _NOT_THEIRS_TO_DESCRIBE.items():
        reason = f"descriptions of {table} that others brought in, which only the operator completes"
        outcome.skipped[reason] = await rows_changed(
            connection, f"DELETE FROM staged_{table} WHERE digest IN ({digests})", publisher.id
        )


async def refuse_other_projects(write: Write, publisher: Account) -> None:
    """This covers the runs that are offered, those that they supersede, and those that are given a project."""
    if not publisher.projects:
        return
    for row in await write.connection.fetch(
        f"""
        SELECT p.slug, p.name, p.manifest IS NOT NULL AS described FROM (
            SELECT i.project_id FROM staged_runs s LEFT JOIN implementations i ON i.digest = s.implementation
            UNION SELECT project_id FROM replaced JOIN runs r ON id = run_id WHERE NOT {undone("r.id")}
            UNION SELECT project_id FROM runs
            WHERE project_id IN (SELECT id FROM staged_project_ids) AND attributed_at = $1
        ) touched LEFT JOIN projects p ON p.id = touched.project_id
        ORDER BY p.name
        """,
        write.at,
    ):
        if row["slug"] is None:
            fault = "A run has no known project. Send its implementation too, with the project's name."
        elif not publisher.covers(row["slug"], row["name"], described=row["described"]):
            fault = f"This would add or change a run of the project {row['name']!r}. Name yours with --project NAME."
        else:
            continue
        raise Forbidden(
            f"Your token publishes only runs of {', '.join(map(repr, publisher.projects))}. {fault}"
        )


async def refuse_change_of_profile(write: Write, publisher: Account, remedy: str | None = None) -> None:
    """The profile decides which runs tie. This is asked before the groups are settled."""
    if group := await write.connection.fetchrow(
        f"""
        SELECT label, source_native FROM groups g
        WHERE id IN (SELECT group_id FROM events WHERE at = $2) AND source_native <> {todays_source_native("g.id")}
          AND EXISTS (SELECT FROM runs r WHERE r.group_id = g.id AND r.ranked AND {_OF_OTHERS})
        ORDER BY id LIMIT 1
        """,
        publisher.id,
        write.at,
    ):
        profile, advice = "SOURCE_NATIVE", "Leave `sourceNative` out, or ask the operator to import it."
        if group["source_native"]:
            profile, advice = "STRICT_EXACT", "Ask the operator to import it."
        raise Conflict(
            f"This would change the profile of the group {group['label']!r} to {profile}, "
            f"and the group ranks runs that your account did not publish. {remedy or advice}"
        )
