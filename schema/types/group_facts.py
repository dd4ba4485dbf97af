"""What never changes about a group, once its operation is known."""

from typing import NamedTuple

from asyncpg import Record

from ...catalog.grouping import GroupIdentity
from ...db.reads import facts
from ..facts import FactKind


class GroupFacts(NamedTuple):
    digest: str
    key: str | None
    title: str
    identity: GroupIdentity


def _group_facts(row: Record) -> GroupFacts:
    identity = GroupIdentity._make(row[part] for part in GroupIdentity._fields)
    return GroupFacts(row["digest"], row["key"], row["title"], identity)


GROUPS = FactKind(facts.GROUPS, _group_facts)
