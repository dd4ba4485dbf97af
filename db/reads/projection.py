"""The columns and to-one joins that a statement reads for each row, chosen by what an operation selects."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from asyncpg import Record

from ..connections.session import Session
from ..parameters import Parameters

# The name of a table, and that of one of its columns or relations.
Selected = Set[tuple[str, str]]


class Column(NamedTuple):
    """One value of an object. In `sql` and `join`, THIS stands for the alias of the object's row.

    `convert` makes the value from the expressions in `sql`, unless the first of them is null. `join` may use
    `THIS.reads_<name>`, which is true of the first row of each partition. `once_in` is what follows PARTITION BY.
    """

    sql: tuple[str, ...]
    convert: Callable[..., Any] | None = None
    join: str | None = None
    once_in: str | None = None


class Relation(NamedTuple):
    """At most one row of another table. With no `query`, it is the object that this one was reached from."""

    table: "Table"
    query: str | None


@dataclass(frozen=True, slots=True, eq=False)
class Table:
    """`always` are read for every row, and the first of them is never null.

    `key` is the column that names a row, and `by_key` is a query for the row that `wanted.key` names.
    """

    name: str
    alias: str
    always: tuple[str, ...]
    columns: Mapping[str, Column]
    by_key: str = ""
    relations: dict[str, Relation] = field(default_factory=dict)
    key: str = "digest"
    # The columns that come with another, which is of no use without them.
    implied: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


class Projection:
    """A statement selects `columns` first, and has `joins` after the table's alias in its FROM clause."""

    def __init__(self, table: Table, selected: Selected, alias: str | None = None) -> None:
        self.table = table
        self.alias = alias or table.alias
        names = sorted(name for owner, name in selected if owner == table.name)
        self.values = {name: table.columns[name] for name in (*table.always, *names) if name in table.columns}
        relations = {name: table.relations[name] for name in names if name in table.relations}
        self.parents = [name for name, relation in relations.items() if relation.query is None]
        self.related = {
            name: Projection(relation.table, selected, f"{self.alias}_{name}")
            for name, relation in relations.items()
            if relation.query
        }
        self.expressions: list[str] = [
            *(sql.replace("THIS", self.alias) for column in self.values.values() for sql in column.sql),
            *(sql for related in self.related.values() for sql in related.expressions),
        ]
        self.columns = ", ".join(self.expressions)
        self.joins: str = "\n".join(self._joins())

    def rows(self, query: str, size: int, order: str = "") -> str:
        """The query for whole rows of the table, with what `joins` need beside those. Only `size` rows are used."""
        once = {name: column.once_in for name, column in self.values.items() if column.once_in}
        if not once:
            return query
        if size == 1 and not order:
            return f"SELECT *, {', '.join(f'true AS reads_{name}' for name in once)} FROM ({query}) rows"
        flags = (
            f"used AND row_number() OVER (PARTITION BY used, {once[name]}) = 1 AS reads_{name}"
            for name in once
        )
        counted = f"SELECT *, row_number() OVER (ROWS CURRENT ROW) <= {size:d} AS used FROM ({query}) rows"
        return f"SELECT *, {', '.join(flags)} FROM ({counted}) e {order}"

    def _joins(self) -> Iterator[str]:
        for join in dict.fromkeys(column.join for column in self.values.values() if column.join):
            yield join.replace("THIS", self.alias)
        for name, related in self.related.items():
            query = related.rows(self.table.relations[name].query or "", 1)
            yield joined(query, related.alias).replace("THIS", self.alias)
            yield related.joins


def joined(query: str, alias: str) -> str:
    """OFFSET 0 makes it one index lookup for each row. The planner might otherwise hash a whole table."""
    return f"LEFT JOIN LATERAL ({query} OFFSET 0) {alias} ON true"


async def fetch_by_key(session: Session, projection: Projection, keys: Sequence[str]) -> list[Record]:
    """Each row ends with the key that found it."""
    bind = Parameters()
    found = f"""
        SELECT found.*, wanted.key AS found_by
        FROM {bind.each(keys)} AS wanted (key), LATERAL ({projection.table.by_key} OFFSET 0) found"""
    return await session.fetch(
        f"""
        SELECT {projection.columns}, {projection.alias}.found_by
        FROM ({projection.rows(found, 1 if len(keys) == 1 else sys.maxsize)}) {projection.alias}
        {projection.joins}
        """,
        *bind.values,
    )
