"""`kernelrank project`."""

from typing import Annotated

from typer import Argument, Typer

from ..db.trust import publishers
from .catalog import with_catalog
from .client import Server, Token, Url, ask, server_at
from .terminal import remark, show
from .tokens import Name

commands = Typer(help="List a project's publishers, let one in, or take one out.", no_args_is_help=True)

Project = Annotated[str, Argument(metavar="PROJECT", help="The project's slug or name.")]

_LIST = "query Publishers($project: String!) { projectPublishers(project: $project) { name } }"
_CHANGE = """mutation ChangePublishers($project: String!, $name: String!) {
  project%sPublisher(project: $project, name: $name) { userErrors { code message } }
}"""


@commands.command("publishers")
def list_publishers(project: Project, url: Url = None, token: Token = None) -> None:
    """List the accounts that may publish a project's runs: on a server as a maintainer."""
    if server := server_at(url, token):
        accounts = ask(server, _LIST, {"project": project})
    else:
        accounts = with_catalog(lambda catalog: publishers.of_project(catalog.database.primary, project))
    for account in accounts:
        show(account["name"])
    if not accounts:
        remark(f"{project} has no publisher.")


@commands.command()
def add_publisher(project: Project, name: Name, url: Url = None, token: Token = None) -> None:
    """Let an account publish a project's runs. It also needs the publisher role."""
    _change(server_at(url, token), project, name, admit=True)


@commands.command()
def remove_publisher(project: Project, name: Name, url: Url = None, token: Token = None) -> None:
    """Take an account out of a project, whatever its tokens name. Its runs stay."""
    _change(server_at(url, token), project, name, admit=False)


def _change(server: Server | None, project: str, name: str, *, admit: bool) -> None:
    if server:
        ask(server, _CHANGE % ("Add" if admit else "Remove"), {"project": project, "name": name})
    else:
        with_catalog(
            lambda catalog: publishers.change(catalog.database.primary, project, name, None, admit=admit)
        )
    remark(f"{name} is {'now' if admit else 'no longer'} a publisher of {project}.")
