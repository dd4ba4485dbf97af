"""Where results come from."""

from asyncpg import Record

from ...db.reads import facts
from ..describing import attribute, object_type
from ..facts import FactKind


@object_type
class Source:
    """Who published a run. Give them credit wherever you show it."""

    slug: str = attribute("Its short name, for filters. Runs that name no source have `local`.")
    name: str = attribute("Its name for people.")
    url: str | None = attribute("Where it publishes.")
    license: str | None = attribute("The licence of its results.")
    attribution: str | None = attribute("The credit that it asks for.")
    illustrative: bool = attribute("True where the results are made up, as in the demo.")


def source_in(row: Record) -> Source:
    return Source(
        **{name: row[name] for name in ("slug", "name", "url", "license", "attribution", "illustrative")}
    )


SOURCES = FactKind(
    facts.SOURCES, source_in, stored_as=lambda slug_at_revision: slug_at_revision.partition("@")[0]
)
