"""Finding the objects that references name."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from ...catalog.digests import PREFIX
from ...catalog.refs import Kind, Ref
from ..connections.session import Session
from ..parameters import Parameters

MOST_MATCHES = 6


class Match(NamedTuple):
    id: int
    key: str
    label: str


class _Table(NamedTuple):
    """Each of `names` is a condition on `ref.name`. Earlier ones win, as a slug does over an alias."""

    name: str
    label: str
    names: tuple[str, ...] = ()
    digests: tuple[str, ...] = ("digest",)
    key: str = "digest"


_NAMED = ("t.name = ref.name",)
_TABLES = {
    Kind.RUN: _Table("runs", "t.name || ', observed ' || (t.observed_at AT TIME ZONE 'UTC')::date", _NAMED),
    Kind.GROUP: _Table(
        "groups",
        "t.label",
        (
            "lower(t.label) = lower(ref.name)",
            "lower(t.title) = lower(ref.name)",
            "t.id = ANY(ARRAY(SELECT group_id FROM former_labels WHERE lower(label) = lower(ref.name)))",
        ),
        ("digest", "key"),
    ),
    Kind.PROTOCOL: _Table("protocols", "t.name", _NAMED),
    Kind.ENVIRONMENT: _Table("environments", "t.name", _NAMED),
    Kind.OPERATION: _Table(
        "operations",
        "t.slug",
        ("t.slug = ref.name", "lower(t.name) = lower(ref.name)", "t.aliases @> ARRAY[ref.name]"),
    ),
    Kind.PROJECT: _Table(
        "projects",
        "t.name",
        (
            "t.slug = ref.name",
            f"t.slug = substring(ref.name FROM '^{Kind.PROJECT.id('')}(.*)')",
            "lower(t.name) = lower(ref.name)",
        ),
        digests=(),
        key="slug",
    ),
}


def _ranges(ref: Ref) -> list[str | UUID | None]:
    """Its name, then the first and last digest that it may start, then the first and last UUID."""
    digests = [PREFIX + ref.digits.ljust(64, fill) if ref.digits else None for fill in "0f"]
    uuids = [UUID(ref.uuid_digits.ljust(32, fill)) if ref.uuid_digits else None for fill in "0f"]
    return [ref.name, *digests, *uuids]


async def find_matches(session: Session, refs: Sequence[Ref], kind: Kind) -> dict[Ref, list[Match]]:
    """Up to MOST_MATCHES for each reference. An object is never removed, so a match holds in any later state."""
    table, bind = _TABLES[kind], Parameters()
    exported = "SELECT target FROM exported_ids WHERE uuid BETWEEN ref.first_uuid AND ref.last_uuid"
    ways = [
        *((0, f"t.{column} BETWEEN ref.first_digest AND ref.last_digest") for column in table.digests),
        (0, f"t.{table.key} = ANY(ARRAY({exported}))"),
        *enumerate(table.names, 1),
    ]
    candidates = " UNION ALL ".join(
        f"(SELECT {priority} AS priority, t.id, t.{table.key}::text AS key, {table.label} AS label "
        f"FROM {table.name} t WHERE {condition} LIMIT {MOST_MATCHES})"
        for priority, condition in ways
    )
    wanted = bind.rows(
        [(index, *_ranges(ref)) for index, ref in enumerate(refs)], "int", *["text"] * 3, "uuid", "uuid"
    )
    rows = await session.fetch(
        f"""
        SELECT ref.index, found.id, found.key, found.label
        FROM {wanted} AS ref (index, name, first_digest, last_digest, first_uuid, last_uuid),
        LATERAL (
            SELECT DISTINCT * FROM ({candidates}) candidates ORDER BY priority FETCH FIRST ROW WITH TIES
        ) found
        ORDER BY found.key
        """,
        *bind.values,
    )
    matches: dict[Ref, list[Match]] = {ref: [] for ref in refs}
    for index, *match in rows:
        matches[refs[index]].append(Match(*match))
    return matches
