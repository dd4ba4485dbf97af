"""Listing what runs refer to: sources, projects, operations, protocols and environments."""

from asyncpg import Record

from ..connections.session import Session
from ..parameters import Parameters
from .filters import gpu_condition, id_among
from .paging import Key, Listing
from .projection import Projection

_BY_NAME = (Key("name", "text"), Key("id", "integer"))

PROTOCOLS = Listing("protocols", "*", "protocols", _BY_NAME)
PROJECTS = Listing("projects", "*", "projects", (Key("slug", "text"),))


def environments(gpu: str | None) -> Listing:
    bind = Parameters()
    conditions = () if gpu is None else (gpu_condition(gpu, bind),)
    return Listing("environments", "*", "environments", _BY_NAME, conditions, tuple(bind.values))


def operations(family: str | None, tag: str | None, ids: tuple[int, ...] | None) -> Listing:
    bind, conditions = Parameters(), [] if ids is None else [id_among("id", ids)]
    if family is not None:
        conditions.append(f"family = {bind(family.lower(), 'text')}")
    if tag is not None:
        conditions.append(
            f"EXISTS (SELECT FROM unnest(tags) tag WHERE lower(tag) = lower({bind(tag, 'text')}))"
        )
    keys = (Key("slug", "text"),)
    return Listing("operations", "*", "operations", keys, tuple(conditions), tuple(bind.values))


async def fetch_sources(session: Session, sources: Projection) -> list[Record]:
    return await session.fetch(f"SELECT {sources.columns} FROM sources t ORDER BY t.slug")
