"""Warnings about results that an import stores although other runs cast doubt on them."""

from ...catalog.display import display
from ...catalog.instants import format_instant
from ...catalog.series import Mainline
from ...catalog.sources import LIGER
from ...catalog.uploads import IMPLAUSIBLE_JUMP
from ..connections.opening import Connection
from ..parameters import Parameters
from ..reads.board import on_mainline
from ..writes import Write
from .outcome import Outcome

_MOST_NAMED = 5
_LIGER_IN_EXPORTS = "liger-kernel-bench"


async def warn(write: Write, last_id: int, outcome: Outcome) -> None:
    """Each doubt involves a new run, one with an id above `last_id`, so importing again repeats none."""
    if outcome.added["runs"]:
        outcome.warnings += await _later_failures(write.connection, last_id, write.mainline)
        outcome.warnings += await _two_values_at_one_instant(write.connection, last_id)
        outcome.warnings += await _liger_twice(write.connection, last_id)


async def warn_of_jumps(connection: Connection, last_id: int, outcome: Outcome) -> None:
    """This is asked before the groups are settled, while each still names its leader from before the import."""
    # As numerics, which can't overflow.
    ours, leaders = "abs(r.sort_value)::numeric", "abs(leader.sort_value)::numeric"
    rows = await connection.fetch(
        f"""
        SELECT jump.*, (SELECT coalesce(name, digest) FROM implementations WHERE id = implementation_id) AS kernel
        FROM (
            SELECT r.implementation_id, g.label, g.unit, r.sort_value, leader.sort_value AS leading,
                   count(*) OVER () AS total
            FROM runs r JOIN groups g ON g.id = r.group_id JOIN runs leader ON leader.id = g.announced_leader_id
            WHERE r.id > $1 AND r.ranked AND ({ours} > $2 * {leaders} OR {leaders} > $2 * {ours})
            ORDER BY r.sort_value > leader.sort_value, r.id LIMIT {_MOST_NAMED}
        ) jump
        """,
        last_id,
        IMPLAUSIBLE_JUMP,
    )
    outcome.warnings += [
        f"{row['kernel']!r} has {display(abs(row['sort_value']), row['unit'])} in {row['label']!r}, more than "
        f"{IMPLAUSIBLE_JUMP} times {'better' if row['sort_value'] < row['leading'] else 'worse'} than the "
        f"leader's {display(abs(row['leading']), row['unit'])}. A wrong unit is a likely cause. "
        "If it is wrong, retract the upload."
        for row in rows
    ] + _the_rest(rows[0]["total"] if rows else 0, "values that far from their group's leader")


async def warn_of_beaten_bounds(connection: Connection, last_id: int, outcome: Outcome) -> None:
    """Either the run or the bound is new."""
    beaten = await connection.fetch(
        f"""
        SELECT r.name, count(*) OVER () AS total
        FROM group_references b JOIN groups g ON g.digest = b.group_digest JOIN runs r ON r.group_id = g.id
        WHERE b.kind = 'physical_bound' AND r.ranked AND r.sort_value < sign(r.sort_value) * b.value
          AND (r.id > $1 OR g.digest IN (SELECT group_digest FROM staged_references) AND $2)
        ORDER BY r.id LIMIT {_MOST_NAMED}
        """,
        last_id,
        outcome.added["references"] > 0,
    )
    if beaten:
        outcome.warnings.append(
            f"{beaten[0]['total']} of the runs beat their source's physical bound, and stay ranked because "
            f"bounds are estimates. Among them: {', '.join(row['name'] for row in beaten)}."
        )


async def _later_failures(connection: Connection, last_id: int, mainline: Mainline) -> list[str]:
    """Only the mainline decides a current rank. A failed run may have no group."""
    bind = Parameters([last_id])
    case = "workload_id, protocol_id, environment_id, coalesce(r.project_id, -r.implementation_id)"
    rows = await connection.fetch(
        f"""
        SELECT kernel, failed_at, (SELECT label FROM groups WHERE id = group_id), total FROM (
            SELECT min(coalesce(i.name, i.digest)) AS kernel, min(group_id) FILTER (WHERE ranked) AS group_id,
                   max(observed_at) AS failed_at, count(*) OVER () AS total
            FROM runs r JOIN implementations i ON i.id = r.implementation_id
            WHERE NOT withdrawn AND {on_mainline(mainline, bind, "r")} AND ({case}) IN (
                SELECT {case} FROM runs r
                WHERE status <> 'passed' AND workload_id IN (SELECT workload_id FROM runs WHERE id > $1)
            )
            GROUP BY {case}, kernel_of(r.project_id, i.name, i.digest)
            HAVING bool_or(ranked) AND max(r.id) > $1
               AND max(observed_at) > max(observed_at) FILTER (WHERE status = 'passed')
            ORDER BY 1, 2 LIMIT {_MOST_NAMED}
        ) failed
        """,
        *bind.values,
    )
    return [
        f"{row['kernel']!r} is ranked in {row['label']!r} by an earlier run, but its latest run there, observed "
        f"{format_instant(row['failed_at'])}, failed. It has no current rank, and keeps its all-time one."
        for row in rows
    ] + _the_rest(rows[0]["total"] if rows else 0, "ranked kernels whose latest run failed")


async def _two_values_at_one_instant(connection: Connection, last_id: int) -> list[str]:
    observation = "group_id, implementation_id, observed_at"
    rows = await connection.fetch(
        f"""
        SELECT coalesce(i.name, i.digest) AS kernel, g.label, observed_at, total FROM (
            SELECT {observation}, count(*) OVER () AS total FROM runs
            WHERE ranked AND implementation_id IN (SELECT implementation_id FROM runs WHERE id > $1)
              AND observed_at >= (SELECT min(observed_at + interval '0') FROM runs WHERE id > $1)
            GROUP BY {observation} HAVING min(sort_value) < max(sort_value) AND max(id) > $1
            ORDER BY {observation} LIMIT {_MOST_NAMED}
        ) twice
        JOIN implementations i ON i.id = implementation_id JOIN groups g ON g.id = group_id
        ORDER BY {observation}
        """,
        last_id,
    )
    return [
        f"{row['kernel']!r} has different values in {row['label']!r} at the same instant, "
        f"{format_instant(row['observed_at'])}. All are ranked. Check whether they measure the same thing."
        for row in rows
    ] + _the_rest(rows[0]["total"] if rows else 0, "cases with different values at the same instant")


def _the_rest(total: int, what: str) -> list[str]:
    return [f"There are {total:,} {what}, of which {_MOST_NAMED} are named."] if total > _MOST_NAMED else []


async def _liger_twice(connection: Connection, last_id: int) -> list[str]:
    twice = await connection.fetchval(
        """
        SELECT count(*) = 2 AND bool_or(EXISTS (SELECT FROM runs WHERE source_id = s.id AND id > $1))
        FROM sources s WHERE slug = ANY($2) AND EXISTS (SELECT FROM runs WHERE source_id = s.id AND NOT withdrawn)
        """,
        last_id,
        [LIGER, _LIGER_IN_EXPORTS],
    )
    message = (
        f"Liger's results are stored twice, from its table (source {LIGER}) and from an export (source "
        f"{_LIGER_IN_EXPORTS}). Figures across groups count both, unless you filter by source."
    )
    return [message] if twice else []
