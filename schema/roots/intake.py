"""Previewing and publishing results."""

from typing import Annotated

from ...catalog.roles import Action, require
from ...ingest.options import ReadOptions
from ...ingest.publish import publish
from ...ingest.summary import ImportRefused
from ..context import Info
from ..cursors import LARGEST_PAGE
from ..describing import argument, attribute, costly_field, long_list, object_type
from ..types import links, runs
from ..types.intake import MOST_DOCUMENTS, DocumentInput, Preview, documents_in, preview_of, warnings_of
from ..types.user_errors import UserError, UserErrors

_INTAKE_COST = 50_000
Documents = Annotated[list[DocumentInput], argument(f"Up to {MOST_DOCUMENTS} files, in any order.")]


@object_type
class PublishPayload:
    """What was published, or why nothing was."""

    added: int = attribute("How many runs are new.", default=0)
    unchanged: int = attribute("How many the catalog already had.", default=0)
    runs: list[links.Run] = long_list(f"Those runs, new or not, up to {LARGEST_PAGE}.", default_factory=list)
    warnings: list[str] = attribute("What was assumed or skipped.", default_factory=list)
    user_errors: list[UserError] = attribute("Empty on success.", default_factory=list)


@object_type
class IntakeQueries:
    @costly_field(_INTAKE_COST)
    async def preview(self, info: Info, documents: Documents) -> Preview:
        """Where unpublished results would rank, or which group is nearest. It needs no token and stores nothing."""
        with UserErrors() as errors:
            results, summary = await preview_of(info.context, documents_in(documents), ReadOptions())
            if summary.problems:
                raise ImportRefused(summary)
            return Preview(results=results, warnings=warnings_of(summary), user_errors=[])
        return Preview(results=[], warnings=[], user_errors=errors.found)


@object_type
class IntakeMutations:
    @costly_field(_INTAKE_COST)
    async def runs_publish(self, info: Info, documents: Documents) -> PublishPayload:
        """Publish all of these results or none, as a PUBLISHER. Publishing them again changes nothing."""
        context = info.context
        with UserErrors() as errors:
            publisher = require(context.viewer, Action.PUBLISH)
            await context.reset()
            summary = await publish(
                context.catalog.database.primary, documents_in(documents), publisher=publisher
            )
            return PublishPayload(
                added=summary.added["runs"],
                unchanged=summary.unchanged["runs"],
                runs=await runs.load_runs(context, summary.runs[:LARGEST_PAGE]),
                warnings=warnings_of(summary),
            )
        return PublishPayload(user_errors=errors.found)
