"""`kernelrank webhook`."""

from typer import Typer

commands = Typer(help="Add, list, test and remove webhooks.", no_args_is_help=True)
