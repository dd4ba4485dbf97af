"""Loading what never changes: from the process's cache, or else in one statement for each kind."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from asyncpg import Record

from ..db.reads.facts import fetch_facts
from .context import Context
from .fact_cache import measured_size

F = TypeVar("F")


class FactKind(Generic[F]):
    """`stored_as` gives the key to look up, where the cache's key holds more, such as a revision.

    Measuring a fact takes as long as building it, so the kinds that come by the page estimate their `size`.
    """

    __slots__ = ("_build", "_statement", "_stored_as", "size")

    def __init__(
        self,
        statement: str,
        build: Callable[[Record], F],
        *,
        stored_as: Callable[[str], str] = str,
        size: Callable[[F], int] = measured_size,
    ) -> None:
        self.size = size
        self._stored_as = stored_as
        self._statement = statement
        self._build = build

    async def find(self, context: Context, key: str) -> F | None:
        fact: F | None = context.catalog.facts.by_kind[self].get(key)
        return fact or await context.loader(self._fetch).load(key)

    async def load(self, context: Context, key: str) -> F:
        """For a key that a stored row refers to, and which therefore exists."""
        fact: F | None = context.catalog.facts.by_kind[self].get(key)
        if fact is None and (fact := await context.loader(self._fetch).load(key)) is None:
            raise LookupError(f"{key} is referred to and not stored")
        return fact

    def resolve(self, context: Context, key: str) -> F:
        """`load`, only for a plain resolver to return. A miss gives a coroutine, which the executor awaits.

        A hit makes none, and that is several times quicker.
        """
        fact: F = context.catalog.facts.by_kind[self].get(key) or self.load(context, key)  # type: ignore[assignment]
        return fact

    async def find_many(self, context: Context, keys: Sequence[str]) -> list[F | None]:
        cached = context.catalog.facts.by_kind[self]
        facts: list[F | None] = list(map(cached.get, keys))
        if not all(facts):
            missing = [key for key, fact in zip(keys, facts, strict=True) if fact is None]
            fetched = iter(await context.loader(self._fetch).load_many(missing))
            return [fact or next(fetched) for fact in facts]
        return facts

    async def load_many(self, context: Context, keys: Sequence[str]) -> list[F]:
        facts = [fact for fact in await self.find_many(context, keys) if fact is not None]
        if len(facts) < len(keys):
            raise LookupError("an object is referred to and not stored")
        return facts

    async def _fetch(self, context: Context, keys: list[str]) -> dict[str, F]:
        stored_as = {key: self._stored_as(key) for key in keys}
        rows = {
            row[0]: row for row in await fetch_facts(context.session, self._statement, [*stored_as.values()])
        }
        found = {}
        for key, name in stored_as.items():
            if row := rows.get(name):
                found[key] = fact = self._build(row)
                if row["settled"]:
                    context.catalog.facts.keep(self, key, fact, self.size(fact))
        return found
