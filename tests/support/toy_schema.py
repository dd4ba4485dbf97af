"""A small schema with each kind of resolver and each way to fail, which the catalog's own avoids."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from enum import Enum
from typing import Annotated, Generic, TypeVar

import strawberry
from strawberry.scalars import JSON

from kernelrank.catalog.errors import Invalid, NotFound, Unavailable
from kernelrank.db.database import open_database
from kernelrank.schema.context import Catalog, Context, Info
from kernelrank.schema.execution import Limits, Service

T = TypeVar("T")


async def squares(context: Context, numbers: list[int]) -> dict[int, int]:
    rows = await context.session.fetch("SELECT n, n * n % 1000 FROM unnest($1::int[]) n", numbers)
    return {row[0]: row[1] for row in rows}


async def outage(context: Context, numbers: list[int]) -> dict[int, int]:
    raise Unavailable("The database is unavailable.")


async def sleeps(context: Context, seconds: list[int]) -> dict[int, int]:
    await context.session.fetch("SELECT pg_sleep($1)", seconds[0])
    return {}


@strawberry.enum
class Parity(Enum):
    EVEN = "even"
    ODD = "odd"


@strawberry.input
class Scaling:
    factor: int = 2
    only: Parity | None = None

    def __post_init__(self) -> None:
        if self.factor == 0:
            raise Invalid("The factor can't be zero.")


@strawberry.type
class Connection(Generic[T]):
    nodes: list[T]
    total_count: int


@strawberry.interface
class Node:
    id: strawberry.ID


@strawberry.type
class Word(Node):
    text: str


@strawberry.type
class Number(Node):
    context: strawberry.Private[Context]
    value: int
    parity: Parity

    @classmethod
    def of(cls, context: Context, value: int) -> "Number":
        parity = Parity.ODD if value % 2 else Parity.EVEN
        return cls(id=strawberry.ID(str(value)), context=context, value=value, parity=parity)

    @strawberry.field
    def inverse(self) -> float | None:
        return 1 / self.value if self.value else float("inf")

    @strawberry.field
    def billions(self) -> int | None:
        return self.value * 10**9

    @strawberry.field
    def facts(self) -> JSON:
        return JSON({"digits": [*str(self.value)]})

    @strawberry.field
    def half(self) -> int:
        if self.value % 2:
            raise Invalid(f"{self.value} is odd.")
        return self.value // 2

    @strawberry.field
    def wrongly_null(self) -> str:
        return None if self.value % 3 == 0 else "present"

    @strawberry.field
    def bug(self) -> str | None:
        raise KeyError("a secret")

    @strawberry.field
    def scaled(self, by: Scaling | None = None, plus: int = 0) -> int | None:
        by = by or Scaling()
        return (self.value * by.factor + plus) % 1000 if by.only in (None, self.parity) else None

    @strawberry.field
    def citation(self, accessed_at: str | None = None) -> str:
        return f"{self.value}, {accessed_at}"

    @strawberry.field
    def neighbours(self) -> list["Number | None"]:
        return [Number.of(self.context, self.value + 1), None, Number.of(self.context, self.value + 2)]

    @strawberry.field
    def successors(self, first: int | None = None) -> Connection["Number"] | None:
        return _page(self.context, self.value + 1, first)

    @strawberry.field
    async def square(self) -> "Number":
        return Number.of(self.context, await self.context.loader(squares).load(self.value))

    @strawberry.field
    async def fourth_power(self) -> int:
        loader = self.context.loader(squares)
        return await loader.load(await loader.load(self.value))

    @strawberry.field
    async def small_square(self) -> int:
        square = await self.context.loader(squares).load(self.value)
        if square > 10:
            raise NotFound(f"{square} is not small.")
        return square

    @strawberry.field
    async def unreachable(self) -> int | None:
        return await self.context.loader(outage).load(self.value)

    @strawberry.field(metadata={"cost": 7})
    async def unbatched(self) -> int | None:
        await asyncio.sleep(0)
        return (await self.context.session.fetch("SELECT 6 / $1::int", self.value))[0][0]


def _page(context: Context, start: int, first: int | None) -> Connection[Number]:
    size = 3 if first is None else min(first, 500)
    return Connection(nodes=[Number.of(context, start + n) for n in range(size)], total_count=size)


@strawberry.type
class Sleeper:
    context: strawberry.Private[Context]

    @strawberry.field
    async def batched(self) -> int | None:
        return await self.context.loader(sleeps).load(60)

    @strawberry.field
    async def direct(self) -> None:
        await sleeps(self.context, [60])


@strawberry.type
class Query:
    @strawberry.field
    def number(self, info: Info, value: int) -> Number | None:
        return Number.of(info.context, value % 100)

    @strawberry.field
    async def numbers(
        self, info: Info, first: int | None = None, last: int | None = None
    ) -> Connection[Number]:
        return _page(info.context, 0, first)

    @strawberry.field
    async def square_of(self, info: Info, value: int) -> Number | None:
        return Number.of(info.context, await info.context.loader(squares).load(value % 100))

    @strawberry.field
    def node(self, info: Info, key: Annotated[int, strawberry.argument(name="id")]) -> Node | None:
        return Number.of(info.context, key % 100) if key % 2 else Word(id=strawberry.ID("w"), text="word")

    @strawberry.field
    def echo(self, text: str | None = None, real: float | None = None, json: JSON | None = None) -> JSON:
        return JSON([text, real, json])

    @strawberry.field(metadata={"statements": 1})
    async def isolation(self, info: Info) -> str:
        return (await info.context.session.fetch("SHOW transaction_isolation"))[0][0]

    @strawberry.field
    def sleeper(self, info: Info) -> Sleeper:
        return Sleeper(context=info.context)


@strawberry.type
class Mutation:
    @strawberry.mutation
    async def numbers(self, info: Info) -> Connection[Number] | None:
        return _page(info.context, 0, 6)

    @strawberry.mutation
    async def lose_connection(self, info: Info) -> bool:
        ((process,),) = await info.context.session.fetch("SELECT pg_backend_pid()")
        return await info.context.catalog.database.primary.fetchval(
            "SELECT pg_terminate_backend($1, 5000)", process
        )


@strawberry.type
class Subscription:
    @strawberry.subscription
    async def count(self, info: Info, to: int, then_fail: bool = False) -> AsyncGenerator[Number, None]:
        for value in range(to):
            yield Number.of(info.context, value)
        if then_fail:
            raise Unavailable("The database is unavailable.")


toy_schema = strawberry.Schema(Query, Mutation, Subscription, types=[Word])


@asynccontextmanager
async def toy_service(url: str) -> AsyncIterator[Service]:
    async with open_database(url) as database:
        yield Service(toy_schema, Catalog(database), Limits(cost=200_000))
