"""Numbering the parameters of a statement that is put together from parts. Users' text never enters it."""

from collections.abc import Hashable, Iterable, Sequence


class Parameters:
    __slots__ = ("values",)

    def __init__(self, values: Iterable[Hashable] = ()) -> None:
        self.values = list(values)

    def __call__(self, value: Hashable, sql_type: str) -> str:
        self.values.append(value)
        return f"${len(self.values)}::{sql_type}"

    def rows(self, rows: Sequence[Sequence[Hashable]], *sql_types: str) -> str:
        """A table of these rows, for a FROM clause.

        PostgreSQL guesses ten rows for an array that it can't see, finds the kept plan dearer than a
        fresh one, and so plans every time. A lone row therefore goes as plain values.
        """
        if len(rows) == 1:
            return f"(SELECT {', '.join(map(self, rows[0], sql_types))})"
        arrays = (
            self(tuple(row[index] for row in rows), f"{kind}[]") for index, kind in enumerate(sql_types)
        )
        return f"unnest({', '.join(arrays)})"

    def each(self, keys: Sequence[str]) -> str:
        return self.rows([(key,) for key in keys], "text")


def all_of(conditions: Iterable[str]) -> str:
    return " AND ".join(conditions) or "true"
