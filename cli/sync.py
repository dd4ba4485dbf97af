"""`kernelrank sync`."""

import asyncio
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from rich.console import Console
from typer import Option, Typer

from ..catalog.errors import Invalid
from ..ingest.download import Manners, downloader, is_url
from ..ingest.options import ReadOptions
from ..ingest.sync import kernelindex, sol_execbench
from ..ingest.sync.fetching import Fetching
from .catalog import located, run_on
from .importing import AsJson, SkipInvalid, import_documents
from .summaries import show_summary
from .terminal import show_json

commands = Typer(no_args_is_help=True, help="Fetch what a live source holds, and import it.")

_SPACING = Manners().spacing
Spacing = Annotated[float, Option(min=0, max=3600, metavar="SECONDS", help="The pause between requests.")]


@commands.command("sol-execbench")
def sync_sol_execbench(
    kernel: Annotated[
        list[int] | None, Option(min=0, metavar="ID", help="Only this kernel. May be repeated.")
    ] = None,
    url: Annotated[str, Option(help="The base URL of the leaderboard's API.")] = sol_execbench.API,
    spacing: Spacing = _SPACING,
    as_json: AsJson = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Import the leaderboard's kernels and submissions. Run it again for new and disqualified ones."""
    _check(url)
    _sync(
        lambda fetching: sol_execbench.fetch(fetching, url, kernel or ()),
        Manners(spacing=spacing),
        as_json=as_json,
        skip_invalid=skip_invalid,
    )


@commands.command("kernelindex")
def sync_kernelindex(
    url: Annotated[str, Option(help="The URL of latest.json.")] = kernelindex.LATEST,
    as_json: AsJson = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Import KernelIndex's newest export. Its SHA-256 is checked first."""
    _check(url)
    _sync(
        lambda fetching: kernelindex.fetch(fetching, url),
        Manners(),
        as_json=as_json,
        skip_invalid=skip_invalid,
    )


def _check(url: str) -> None:
    if not is_url(url):
        raise Invalid("--url must begin with https:// or http://. For saved files, use `kernelrank import`.")


def _sync(fetch: Callable[[Fetching], None], manners: Manners, *, as_json: bool, skip_invalid: bool) -> None:
    with located() as settings, tempfile.TemporaryDirectory(prefix="kernelrank-") as folder:
        # A database that can't be used should show before minutes of fetching, not after them.
        run_on(settings, lambda catalog: asyncio.sleep(0))
        with downloader(manners) as web, Console(stderr=True).status("Fetching") as status:
            fetch(fetching := Fetching(web, Path(folder), status.update))
        summary = run_on(
            settings,
            lambda catalog: import_documents(
                catalog, fetching.documents, ReadOptions(), skip_invalid=skip_invalid
            ),
        )
    summary.warnings += fetching.warnings
    if as_json:
        show_json(summary.as_json())
    else:
        show_summary(summary)
