"""The accounts that a project belongs to, which maintainers see and change."""

from typing import Annotated

from ...catalog.roles import Action, require
from ...db.trust import publishers
from ..common.describing import argument, attribute, field_with, object_type
from ..common.user_errors import WRITE_COST, UserError, with_user_errors
from ..context import Info
from .accounts import Account, Name

ProjectRef = Annotated[str, argument("The project's slug, name, id or permalink.")]


@object_type
class ProjectPublishersPayload:
    """A project's publishers as they now stand, or why nothing changed."""

    publishers: list[Account] | None = attribute("Null where there are errors.", default=None)
    user_errors: list[UserError] = attribute("Empty on success.", default_factory=list)


@object_type
class PublisherQueries:
    @field_with(statements=4)
    async def project_publishers(self, info: Info, project: ProjectRef) -> list[Account] | None:
        """The accounts that may publish a project's runs, by name. For a MAINTAINER."""
        require(info.context.viewer, Action.MANAGE_ACCOUNTS)
        return [
            Account.held_in(tuple(row)) for row in await publishers.of_project(info.context.session, project)
        ]


@object_type
class PublisherMutations:
    @field_with(cost=WRITE_COST)
    @with_user_errors(ProjectPublishersPayload)
    async def project_add_publisher(
        self, info: Info, project: ProjectRef, name: Name
    ) -> ProjectPublishersPayload:
        """Let an account publish a project's runs, as a MAINTAINER. It also needs the PUBLISHER role."""
        return await _change(info, project, name, admit=True)

    @field_with(cost=WRITE_COST)
    @with_user_errors(ProjectPublishersPayload)
    async def project_remove_publisher(
        self, info: Info, project: ProjectRef, name: Name
    ) -> ProjectPublishersPayload:
        """Take an account out of a project, whatever its tokens name, as a MAINTAINER. Its runs stay."""
        return await _change(info, project, name, admit=False)


async def _change(info: Info, project: str, name: str, *, admit: bool) -> ProjectPublishersPayload:
    maintainer = require(info.context.viewer, Action.MANAGE_ACCOUNTS)
    rows = await publishers.change(await info.context.primary(), project, name, maintainer, admit=admit)
    return ProjectPublishersPayload(publishers=[Account.held_in(tuple(row)) for row in rows])
