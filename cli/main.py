"""The `kernelrank` command."""

import gc
import os
import sys
from typing import Annotated

from typer import Exit, Option, Typer

from .. import __version__
from ..catalog.errors import KernelrankError
from . import importing, querying, serve, sync, tokens, upkeep, webhooks
from .terminal import remark, show

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(serve.serve)
app.command("import")(importing.import_files)
app.command()(querying.query)
app.command("schema")(querying.print_schema)
app.command()(upkeep.export)
app.command()(upkeep.verify)
app.command()(upkeep.migrate)
app.add_typer(sync.commands, name="sync")
app.add_typer(tokens.commands, name="token")
app.add_typer(webhooks.commands, name="webhook")


def _show_version(asked: bool) -> None:
    if asked:
        show(f"kernelrank {__version__}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A GraphQL API for GPU-kernel benchmark results. Settings are KERNELRANK_* variables."""


def main() -> None:
    # Requests and imports make many short-lived objects and few cycles. By default, each would be collected often.
    gc.freeze()
    gc.set_threshold(20_000)
    try:
        app(prog_name="kernelrank")
    except KernelrankError as error:
        remark(str(error))
        sys.exit(1)
    except OSError as error:
        remark(f"{error.filename or 'kernelrank'}: {error.strerror or error}.")
        sys.exit(1)
    except Exception as error:
        if os.environ.get("PYTHONDEVMODE"):
            raise
        remark(
            f"kernelrank failed unexpectedly ({type(error).__name__}: {error}). PYTHONDEVMODE=1 shows where."
        )
        sys.exit(1)
