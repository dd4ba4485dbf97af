"""Keyset paging. One statement reads a page for each of many parents."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from asyncpg import Record

from ..connections.session import Session
from ..parameters import Parameters, all_of
from .projection import Projection

T = TypeVar("T")
Position = tuple[Any, ...]


class Key(NamedTuple):
    sql: str
    type: str


class Window(NamedTuple):
    size: int
    from_end: bool = False
    after: Position | None = None
    before: Position | None = None


@dataclass(frozen=True, slots=True)
class Listing:
    """Rows in a total order. Any part may mention `parent.key`, and `arguments` as $1 and on."""

    name: str
    columns: str
    source: str
    keys: tuple[Key, ...]
    conditions: tuple[str, ...] = ()
    arguments: tuple[Hashable, ...] = ()
    descending: bool = False

    def position_of(self, row: Record) -> Position:
        """For a row of `fetch_pages`."""
        return row[-1 - len(self.keys) : -1]


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: list[T]
    has_more: bool


def window_clauses(
    keys: Sequence[Key], descending: bool, window: Window, bind: Parameters
) -> tuple[list[str], str]:
    """The conditions and the ORDER BY … LIMIT. One row too many is read, to tell whether more follow."""
    position = ", ".join(key.sql for key in keys)
    later, earlier = "<>" if descending else "><"
    bounds = [
        f"({position}) {side} ({', '.join(bind(value, key.type) for value, key in zip(bound, keys, strict=True))})"
        for side, bound in ((later, window.after), (earlier, window.before))
        if bound is not None
    ]
    order = ", ".join(key.sql + (" DESC" if descending != window.from_end else "") for key in keys)
    # In the text, so that a kept plan knows that it needs only the first few rows.
    return bounds, f"ORDER BY {order} LIMIT {window.size + 1:d}"


def page_of(rows: list[T], window: Window) -> Page[T]:
    items = rows[: window.size]
    return Page(items[::-1] if window.from_end else items, len(rows) > window.size)


async def fetch_pages(
    session: Session,
    listing: Listing,
    window: Window,
    parents: Sequence[str],
    projection: Projection | None = None,
) -> dict[str, Page[Record]]:
    """With a projection, the listing's columns are a whole row of its table. The joins are made for the page only."""
    bind = Parameters(listing.arguments)
    bounds, order_and_limit = window_clauses(listing.keys, listing.descending, window, bind)
    keys = {f"key_{index}": f"({key.sql})::{key.type}" for index, key in enumerate(listing.keys)}
    rows = await session.fetch(
        f"""
        SELECT {f"{projection.columns}, {', '.join(keys)}" if projection else "page.*"}, parent.key AS parent
        FROM {bind.each(parents)} AS parent (key) JOIN LATERAL (
            SELECT {listing.columns}, {", ".join(f"{sql} AS {name}" for name, sql in keys.items())}
            FROM {listing.source}
            WHERE {all_of([*listing.conditions, *bounds])}
            {order_and_limit}
        ) {projection.alias if projection else "page"} ON true
        {projection.joins if projection else ""}
        """,
        *bind.values,
    )
    by_parent: dict[str, list[Record]] = {parent: [] for parent in parents}
    for row in rows:
        by_parent[row[-1]].append(row)
    return {parent: page_of(rows, window) for parent, rows in by_parent.items()}


async def count_rows(session: Session, listing: Listing, parents: Sequence[str]) -> dict[str, int]:
    bind = Parameters(listing.arguments)
    rows = await session.fetch(
        f"""
        SELECT parent.key, (SELECT count(*) FROM {listing.source} WHERE {all_of(listing.conditions)})
        FROM {bind.each(parents)} AS parent (key)
        """,
        *bind.values,
    )
    return {row[0]: row[1] for row in rows}
