"""Reaching the catalog from a command: the user's own PostgreSQL, or else the private cluster."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from ..api.settings import Settings, read_settings
from ..catalog.errors import Invalid
from ..db.cluster import default_data_dir, private_cluster
from ..db.connections.opening import Connector
from ..db.connections.url import CantConnect, Unusable
from ..db.database import open_database
from ..db.migrate import database_beside, migrate
from ..schema.context import Catalog
from .terminal import occasional_remarks, remark

T = TypeVar("T")

DATABASE = "kernelrank"
DEMO_DATABASE = "kernelrank_demo"


@contextmanager
def located(*, demo: bool = False) -> Iterator[Settings]:
    """Settings whose database and data folder are known. A private cluster runs until the block ends."""
    settings = read_settings()
    data_dir, url = settings.data_dir or default_data_dir(), settings.database_url
    with ExitStack() as held:
        if url is None:
            url = held.enter_context(private_cluster(data_dir)).url(DEMO_DATABASE if demo else DATABASE)
        elif demo:
            url = asyncio.run(database_beside(url, DEMO_DATABASE))
        replicas = () if demo else settings.replica_urls
        yield settings.model_copy(
            update={"database_url": url, "data_dir": data_dir, "replica_urls": replicas}
        )


def run_on(settings: Settings, work: Callable[[Catalog], Awaitable[T]]) -> T:
    """Migrate, then work on the primary, with no time limit."""

    async def migrated_work() -> T:
        assert settings.database_url is not None
        await migrate(settings.database_url, occasional_remarks())
        async with open_database(settings.database_url) as database:
            return await work(settings.catalog_on(database))

    return asyncio.run(migrated_work())


async def check_replicas(settings: Settings) -> None:
    """Refuse a replica that can never be used. One that is only away may come back."""
    for number, url in enumerate(settings.replica_urls, 1):
        try:
            (await Connector(url, {}).open()).terminate()
        except Unusable as error:
            raise Invalid(f"Replica {number}: {error}") from error
        except CantConnect as error:
            remark(f"Replica {number}: {error}")


def with_catalog(work: Callable[[Catalog], Awaitable[T]], *, demo: bool = False) -> T:
    with located(demo=demo) as settings:
        return run_on(settings, work)
