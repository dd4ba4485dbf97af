"""Merging corrections, reruns and attestations, and superseding the runs that new ones replace."""

from ...catalog.digests import abbreviated
from ...catalog.errors import Conflict
from ...catalog.events import EventKind
from .. import events
from ..corrections import refusing_cycles
from ..writes import Write
from .outcome import Outcome, rows_changed

_OPEN_SUPERSESSION = "w.kind = 'superseded' AND w.lifted_at IS NULL"


def _run_named(column: str) -> str:
    """By digest, or by its UUID in an export."""
    return f"""(
        SELECT id FROM runs WHERE digest = CASE
            WHEN {column} ~ '^[0-9a-f]{{8}}(-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}$'
            THEN (SELECT target FROM exported_ids WHERE uuid = {column}::uuid) ELSE {column}
        END
    )"""


async def merge_withdrawals(write: Write, outcome: Outcome) -> None:
    """One that is already stored stays as it is here, so importing again undoes no correction."""
    connection = write.connection
    # A retraction is of the result, so it passes from an outdated run to the one that holds that result.
    await connection.execute(
        f"""
        CREATE TEMP TABLE named_withdrawals ON COMMIT DROP AS
        SELECT s.*, coalesce({_run_named("s.run")}, outdated.holder) AS run_id,
               {_run_named("s.successor")} AS successor_id
        FROM staged_withdrawals s
        LEFT JOIN (
            SELECT o.digest, max(r.id) AS holder
            FROM staged_set_aside JOIN staged_runs o USING (seq) JOIN runs r USING (result_key)
            WHERE why = 'outdated' GROUP BY o.digest
        ) outdated ON outdated.digest = s.run AND s.kind = 'retracted'
        """
    )
    usable = "s.run_id IS NOT NULL AND (s.kind = 'retracted' OR s.successor_id IS NOT NULL)"
    same = """
        (w.run_id, w.kind, w.made_at) = (s.run_id, s.kind, s.made_at)
        AND w.successor_id IS NOT DISTINCT FROM s.successor_id"""
    lifted = await rows_changed(
        connection,
        f"""
        UPDATE withdrawals w SET lifted_at = s.lifted_at, lift_recorded_at = $1
        FROM named_withdrawals s WHERE {same} AND w.lifted_at IS NULL AND s.lifted_at IS NOT NULL
        """,
        write.at,
    )
    with refusing_cycles():
        added = await rows_changed(
            connection,
            f"""
            INSERT INTO withdrawals (
                run_id, kind, successor_id, reason, made_at, recorded_at, lifted_at, lift_recorded_at
            )
            SELECT DISTINCT ON (made_at, run_id, kind, successor_id)
                   run_id, kind, successor_id, reason, made_at, $1::timestamptz, lifted_at,
                   CASE WHEN lifted_at IS NOT NULL THEN $1::timestamptz END
            FROM named_withdrawals s
            WHERE {usable} AND NOT EXISTS (SELECT FROM withdrawals w WHERE {same})
            ORDER BY made_at, run_id, kind, successor_id, lifted_at NULLS LAST
            ON CONFLICT DO NOTHING
            """,
            write.at,
        )
    await _count(write, outcome, "corrections", "named_withdrawals", usable, added + lifted)


async def supersede_replaced_runs(
    write: Write, last_id: int, publisher_id: int | None, outcome: Outcome
) -> None:
    """A later observation replaces earlier ones of its result, and a defined trace its placeholder twin.

    The replacement counts from when the successor was observed, so no past board has both.
    """
    connection = write.connection
    await connection.execute(
        "CREATE TEMP TABLE replaced (run_id bigint, successor_id bigint, reason text) ON COMMIT DROP"
    )
    await connection.execute(
        f"""
        INSERT INTO replaced
        SELECT DISTINCT ON (run_id) run_id, successor_id, reason FROM (
            SELECT old.id, new.id, 'A later observation of the same result was imported.'
            FROM runs new JOIN runs old USING (result_key)
            WHERE new.id > $1 AND old.observed_at < new.observed_at
            UNION ALL
            SELECT old.id, new.id, 'The same trace was imported with its definition.'
            FROM runs new JOIN runs old ON old.digest = new.twin_digest AND old.id <> new.id
            WHERE new.id > $1
               OR (old.id > $1 AND coalesce(new.publisher_id = old.publisher_id, new.publisher_id IS NULL))
        ) pair (run_id, successor_id, reason)
        WHERE NOT EXISTS (
            SELECT FROM withdrawals w
            WHERE w.run_id = pair.run_id AND ({_OPEN_SUPERSESSION} OR w.successor_id = pair.successor_id)
        )
        ORDER BY run_id, successor_id
        """,
        last_id,
    )
    if publisher_id is not None and (
        foreign := await connection.fetchval(
            "SELECT digest FROM replaced JOIN runs ON id = run_id WHERE publisher_id IS DISTINCT FROM $1 LIMIT 1",
            publisher_id,
        )
    ):
        raise Conflict(
            f"This would supersede run {abbreviated(foreign)}, which your account did not publish."
        )
    with refusing_cycles():
        outcome.superseded = await rows_changed(
            connection,
            """
            INSERT INTO withdrawals (run_id, kind, successor_id, reason, made_at, recorded_at)
            SELECT run_id, 'superseded', successor_id, reason, least(observed_at, $1), $1
            FROM replaced JOIN runs ON id = successor_id
            """,
            write.at,
        )
    # Or a retracted result would come back with its next record.
    await connection.execute(
        """
        WITH RECURSIVE heirs (run_id, reason, made_at) AS (
            SELECT run_id, w.reason, made_at FROM withdrawals w JOIN replaced USING (run_id)
            WHERE kind = 'retracted' AND lifted_at IS NULL
            UNION
            SELECT successor_id, heirs.reason, made_at FROM heirs JOIN replaced USING (run_id)
        )
        INSERT INTO withdrawals (run_id, kind, reason, made_at, recorded_at)
        SELECT run_id, 'retracted', reason, made_at, $1 FROM heirs h
        WHERE NOT EXISTS (
            SELECT FROM withdrawals WHERE (run_id, kind, made_at) = (h.run_id, 'retracted', h.made_at)
        )
        """,
        write.at,
    )


async def merge_observations(write: Write, outcome: Outcome) -> None:
    """Reruns and attestations. Their authors become accounts with no role and no token."""
    connection = write.connection
    await connection.execute(
        """
        INSERT INTO accounts (name)
        SELECT account FROM staged_reruns UNION SELECT account FROM staged_attestations
        EXCEPT SELECT name COLLATE "C" FROM accounts
        ON CONFLICT DO NOTHING
        """
    )
    authored = "JOIN runs r ON r.digest = s.run JOIN accounts a ON a.name = s.account"
    reruns = await connection.fetch(
        f"""
        INSERT INTO reruns (
            run_id, account_id, made_at, recorded_at, passed, confirms, environment_digest,
            observed_value, observed_unit, evidence_url
        )
        SELECT r.id, a.id, made_at, $1, passed, passed AND confirms, environment,
               observed_value, observed_unit, evidence_url
        FROM staged_reruns s {authored} ORDER BY seq
        ON CONFLICT DO NOTHING
        RETURNING run_id, confirms
        """,
        write.at,
    )
    confirmed = tuple({row["run_id"] for row in reruns if row["confirms"]})
    await events.announce(write, EventKind.EVIDENCE_CHANGED, "SELECT unnest($1::bigint[])", confirmed)
    attestations = await connection.fetchval(
        f"""
        WITH filed AS (
            INSERT INTO attestations (
                uuid, run_id, account_id, kind, body, created_at, observed_value, observed_unit, evidence_url,
                environment_summary
            )
            SELECT uuid, r.id, a.id, kind, body, created_at, observed_value, observed_unit, evidence_url,
                   environment_summary
            FROM staged_attestations s {authored} ORDER BY seq
            ON CONFLICT DO NOTHING
            RETURNING id, run_id
        ), announced AS (
            INSERT INTO events (at, kind, group_id, run_id, attestation_id)
            SELECT DISTINCT ON (group_id) $1::timestamptz, 'attestation_created', group_id, run_id, filed.id
            FROM filed JOIN runs ON runs.id = run_id ORDER BY group_id, filed.id DESC
        )
        SELECT count(*) FROM filed
        """,
        write.at,
    )
    known = "EXISTS (SELECT FROM runs WHERE digest = s.run)"
    await _count(write, outcome, "reruns", "staged_reruns", known, len(reruns))
    await _count(write, outcome, "attestations", "staged_attestations", known, attestations)


async def _count(write: Write, outcome: Outcome, kind: str, table: str, usable: str, added: int) -> None:
    offered, stray, first = await write.connection.fetchval(
        f"""
        SELECT ROW(count(*) FILTER (WHERE usable), count(*) FILTER (WHERE NOT usable),
                   min(place) FILTER (WHERE NOT usable))
        FROM (SELECT place, {usable} AS usable FROM {table} s) s
        """
    )
    outcome.count(kind, added, offered)
    if stray:
        outcome.skipped[f"{kind} of runs that are not in the catalog, as at {first}"] = stray
