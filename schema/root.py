"""The schema."""

from datetime import datetime
from functools import lru_cache

import strawberry
from strawberry.schema.config import StrawberryConfig

from ..catalog.instants import format_instant, parse_instant
from .describing import object_type
from .roots.catalog import CatalogQueries
from .roots.changes import ChangeQueries, Subscription
from .roots.community import CommunityMutations, CommunityQueries
from .roots.corrections import CorrectionMutations
from .roots.insight import InsightQueries
from .roots.intake import IntakeMutations, IntakeQueries


@object_type
class Query(ChangeQueries, CommunityQueries, IntakeQueries, InsightQueries, CatalogQueries):
    """GPU-kernel benchmark results, with no false winner.

    A run is ranked only inside its comparison group: the runs with the same workload, protocol and
    environment. Start from `search`, `comparisonGroups` or `run`.
    """


@object_type
class Mutation(CorrectionMutations, IntakeMutations, CommunityMutations):
    """Changes. Send a token as `Authorization: Bearer <token>`. Mistakes come back as `userErrors`."""


_DATE_TIME = strawberry.scalar(
    name="DateTime",
    description=(
        "An instant, written as ISO 8601 in UTC. It is read from an ISO instant with any offset, from a date "
        "(midnight UTC), or from epoch milliseconds."
    ),
    # Writing an instant takes as long as ten other fields do.
    serialize=lru_cache(maxsize=16_384)(format_instant),
    parse_value=parse_instant,
)

schema = strawberry.Schema(
    Query, Mutation, Subscription, config=StrawberryConfig(scalar_map={datetime: _DATE_TIME})
)
