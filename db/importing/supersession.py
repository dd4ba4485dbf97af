"""Superseding the runs that others replace: a later observation replaces the earlier ones of its result, and a
defined trace its placeholder twin. It follows the merge of the import's own corrections, and respects them."""

from ...catalog.digests import abbreviated
from ...catalog.errors import Conflict
from ..trust.corrections import refusing_cycles
from ..writes import Write
from .outcome import Outcome, rows_changed


async def supersede_replaced_runs(
    write: Write, last_id: int, publisher_id: int | None, outcome: Outcome
) -> None:
    """The replacement counts from when the successor was observed, so no past board has both."""
    await _find_replaced(write, last_id)
    if publisher_id is not None and (
        foreign := await write.connection.fetchval(
            "SELECT digest FROM replaced JOIN runs ON id = run_id WHERE publisher_id IS DISTINCT FROM $1 LIMIT 1",
            publisher_id,
        )
    ):
        raise Conflict(
            f"This would supersede run {abbreviated(foreign)}, which your account did not publish."
        )
    with refusing_cycles():
        outcome.superseded = await rows_changed(
            write.connection,
            """
            INSERT INTO withdrawals (run_id, kind, successor_id, reason, made_at, recorded_at)
            SELECT run_id, 'superseded', successor_id, reason, least(observed_at, $1), $1
            FROM replaced JOIN runs ON id = successor_id
            """,
            write.at,
        )
    await _pass_retractions_on(write)


async def _find_replaced(write: Write, last_id: int) -> None:
    """A run that this import reinstates is replaced only where its result would be ranked twice."""
    await write.connection.execute(
        "CREATE TEMP TABLE replaced (run_id bigint, successor_id bigint, reason text) ON COMMIT DROP"
    )
    reinstated = """EXISTS (
        SELECT FROM withdrawals WHERE run_id = old.id AND kind = 'superseded' AND lift_recorded_at = $2
    )"""
    later_observations = """
        SELECT old.id, new.id, 'A later observation of the same result was imported.'
        FROM runs new JOIN runs old ON old.result_key = new.result_key AND old.observed_at < new.observed_at"""
    await write.connection.execute(
        f"""
        INSERT INTO replaced
        SELECT DISTINCT ON (run_id) run_id, successor_id, reason FROM (
            {later_observations} WHERE new.id > $1 AND NOT {reinstated}
            UNION ALL
            {later_observations} WHERE {reinstated} AND old.ranked AND new.ranked
            UNION ALL
            SELECT old.id, new.id, 'The same trace was imported with its definition.'
            FROM runs new JOIN runs old ON old.digest = new.twin_digest AND old.id <> new.id
            WHERE new.id > $1
               OR (old.id > $1 AND coalesce(new.publisher_id = old.publisher_id, new.publisher_id IS NULL))
        ) pair (run_id, successor_id, reason)
        WHERE NOT EXISTS (
            SELECT FROM withdrawals w
            WHERE w.run_id = pair.run_id AND w.kind = 'superseded'
              AND (w.lifted_at IS NULL OR w.successor_id = pair.successor_id)
        )
        ORDER BY run_id, successor_id
        """,
        last_id,
        write.at,
    )


async def _pass_retractions_on(write: Write) -> None:
    """A retracted result doesn't come back with its next record, whichever of the two was imported first.

    An import that itself tells of a run's supersession knows the successor, and has had its say on it.
    """
    await write.connection.execute(
        """
        WITH RECURSIVE heirs (run_id, reason, made_at) AS (
            SELECT run_id, reason, made_at FROM withdrawals
            WHERE kind = 'retracted' AND lifted_at IS NULL
              AND (recorded_at = $1 OR run_id IN (SELECT run_id FROM replaced))
            UNION
            SELECT new.id, h.reason, h.made_at
            FROM heirs h
            JOIN withdrawals w ON w.run_id = h.run_id AND w.lifted_at IS NULL
            JOIN runs old ON old.id = w.run_id
            JOIN runs new ON new.id = w.successor_id
            WHERE (new.result_key = old.result_key OR new.twin_digest = old.digest) AND (
                old.id IN (SELECT run_id FROM replaced)
                OR old.id NOT IN (
                    SELECT run_id FROM named_withdrawals WHERE kind = 'superseded' AND run_id IS NOT NULL
                )
            )
        )
        INSERT INTO withdrawals (run_id, kind, reason, made_at, recorded_at)
        SELECT run_id, 'retracted', reason, made_at, $1 FROM heirs h
        WHERE NOT EXISTS (
            SELECT FROM withdrawals WHERE (run_id, kind, made_at) = (h.run_id, 'retracted', h.made_at)
        )
        """,
        write.at,
    )
