"""Listing what runs refer to: sources, projects, operations, protocols and environments."""

from collections.abc import Sequence

from asyncpg import Record

from ..connections.session import Session
from ..parameters import Parameters
from .filters import gpu_condition
from .paging import Key, Listing

_BY_NAME = (Key("name", "text"), Key("id", "integer"))

PROTOCOLS = Listing("protocols", "digest AS key", "protocols", _BY_NAME)
PROJECTS = Listing("projects", "slug AS key", "projects", (Key("slug", "text"),))


def environments(gpu: str | None) -> Listing:
    bind = Parameters()
    conditions = () if gpu is None else (gpu_condition(gpu, bind),)
    return Listing("environments", "digest AS key", "environments", _BY_NAME, conditions, tuple(bind.values))


def operations(family: str | None, tag: str | None) -> Listing:
    bind, conditions = Parameters(), []
    if family is not None:
        conditions.append(f"family = {bind(family.lower(), 'text')}")
    if tag is not None:
        conditions.append(
            f"EXISTS (SELECT FROM unnest(tags) tag WHERE lower(tag) = lower({bind(tag, 'text')}))"
        )
    keys = (Key("slug", "text"),)
    return Listing("operations", "digest AS key", "operations", keys, tuple(conditions), tuple(bind.values))


async def fetch_sources(session: Session) -> list[Record]:
    return await session.fetch(
        "SELECT slug, name, url, license, attribution, illustrative FROM sources ORDER BY slug"
    )


async def fetch_operation_labels(session: Session, operations: Sequence[str]) -> dict[str, Record]:
    rows = await session.fetch(
        "SELECT digest, tags, aliases FROM operations WHERE digest = ANY($1::text[])", operations
    )
    return {row["digest"]: row for row in rows}
