"""`kernelrank serve`."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from typer import Argument, Option

from ..api import server
from ..api.graphiql import fetch_bundles
from ..catalog.errors import Invalid
from ..catalog.roles import Role
from ..db.trust.accounts import create_token
from ..ingest.demo import demo_documents
from ..ingest.inputs import opened
from ..ingest.options import ReadOptions
from ..ingest.publish import publish
from ..schema.context import Catalog
from .catalog import check_replicas, located, run_on
from .importing import import_documents, show_summary
from .terminal import show

_DEMO_TOKEN_LIFE = timedelta(days=7)


def serve(
    files: Annotated[
        list[str] | None, Argument(metavar="FILE", help="Imported first. For options, use `import`.")
    ] = None,
    demo: Annotated[bool, Option("--demo", help="Serve example data, from a database of its own.")] = False,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    workers: Annotated[int, Option(min=1, max=256, help="How many processes answer requests.")] = 1,
) -> None:
    """Serve the API, GraphiQL and the pages."""
    if demo and files:
        raise Invalid("Give files or --demo, not both: made-up results never share a catalog with yours.")

    async def fill(catalog: Catalog) -> str | None:
        await check_replicas(settings)
        if documents:
            show_summary(await import_documents(catalog, documents, ReadOptions()))
        if not demo:
            return None
        await publish(catalog.database.primary, demo_documents(), mainline=catalog.mainline)
        return await create_token(
            catalog.database.primary, "demo", Role, datetime.now(UTC) + _DEMO_TOKEN_LIFE
        )

    def announce(url: str) -> None:
        lines = [f"kernelrank is serving {url}", f"GraphiQL and the API: {url}/graphql"]
        if token:
            lines += [
                "All but three of the demo's runs are illustrative.",
                "To try mutations, send this header:",
            ]
            lines += [f'{{"Authorization": "Bearer {token}"}}']
        show("\n".join(lines))

    with located(demo=demo) as settings:
        with opened(files or ()) as documents:
            token = run_on(settings, fill)
        assert settings.data_dir is not None
        fetch_bundles(settings.data_dir)
        server.serve(settings, host=host, port=port, workers=workers, on_ready=announce)
