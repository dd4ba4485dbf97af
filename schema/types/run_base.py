"""What every part of the `Run` type works from."""

import strawberry

from ...db.trust import corrections
from ...db.trust.corrections import Corrections
from ..context import Context
from ..describing import object_type
from .run_facts import RunFacts

_UNCORRECTED = Corrections(None, None, None, None)


@object_type
class RunBase:
    context: strawberry.Private[Context]
    facts: strawberry.Private[RunFacts]
    evidence: strawberry.Private[int]
    withdrawn: strawberry.Private[bool]
    sources_revision: strawberry.Private[int]

    @property
    def place(self) -> tuple[str, float] | None:
        """Its group and sort value, where it is ranked."""
        group, value = self.facts.group, self.facts.sort_value
        return None if group is None or value is None or self.withdrawn else (group, value)

    async def corrections(self) -> Corrections:
        return await self.context.loader(_corrections).load(self.facts.digest) or _UNCORRECTED


async def _corrections(context: Context, runs: list[str]) -> dict[str, Corrections]:
    return await corrections.fetch_corrections(context.session, runs)
