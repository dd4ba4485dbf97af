"""Documents sent over the API, and where their results would land."""

from __future__ import annotations

from collections.abc import Sequence

from ...catalog.errors import Invalid
from ...ingest import preview
from ...ingest.documents import Document, SizeLimits
from ...ingest.options import ReadOptions
from ...ingest.summary import Summary
from ..context import Context
from ..describing import attribute, input_type, long_list, object_type
from . import groups, links, related
from .group_facts import GROUPS
from .measurements import Measurement
from .user_errors import UserError

MOST_DOCUMENTS = 100
# Shared among a request's documents. YAML is read a hundred times slower than JSON.
MOST_YAML = 2**19


@input_type
class DocumentInput:
    """The text of one file, in any format that `kernelrank import` reads. No address in it is ever fetched."""

    name: str = attribute("What to call it in messages.")
    content: str = attribute("Its text.")


def documents_in(given: Sequence[DocumentInput]) -> list[Document]:
    if not 1 <= len(given) <= MOST_DOCUMENTS:
        raise Invalid(f"Send 1 to {MOST_DOCUMENTS} documents, not {len(given)}.", field="documents")
    limits = SizeLimits(yaml=MOST_YAML // len(given))
    return [Document.holding(document.name[:200], document.content, limits) for document in given]


def warnings_of(summary: Summary) -> list[str]:
    return [*summary.warnings, *(f"Skipped {count:,} {reason}." for reason, count in summary.skipped.items())]


@object_type
class PreviewedRun:
    """Where one unpublished result would land, were all those sent with it published too."""

    digest: str = attribute("The digest that the run would have.")
    title: str = attribute("Its name for people.")
    primary: Measurement | None = attribute("What it would be ranked by.")
    group: links.ComparisonGroup | None = attribute(
        "The group that it would join. Null where it would start one."
    )
    rank: int | None = attribute("Its rank there. Null with no group, and for a run that can't be ranked.")
    ratio_to_leader: float | None = attribute("Its value over that of today's #1.")
    nearest_group: links.ComparisonGroup | None = attribute(
        "With no group: the nearest one of its operation."
    )
    differences: list[links.Difference] = attribute("What separates it from the nearest group.")


@object_type
class Preview:
    """Where unpublished results would land. Nothing is stored."""

    results: list[PreviewedRun] = long_list(f"One for each run, up to {preview.MOST_PREVIEWED}.")
    warnings: list[str] = attribute("What was assumed or skipped.")
    user_errors: list[UserError] = attribute("What would keep the documents from being published.")


async def preview_of(
    context: Context, documents: Sequence[Document], options: ReadOptions
) -> tuple[list[PreviewedRun], Summary]:
    found = await preview.preview(context.session, documents, options)
    identities = list({run.group for run in found.candidates.values() if run.group})
    stored = await GROUPS.find_many(context, [identity.digest for identity in identities])
    joined = {
        facts.identity: groups.ComparisonGroup(context=context, facts=facts) for facts in stored if facts
    }
    homeless = [identity for identity in identities if identity not in joined]
    nearby = await related.nearest_groups(context, homeless, 1, found.manifests) if homeless else {}
    results = []
    for digest, run in found.candidates.items():
        nearest = next(iter(nearby.get(run.group, ())), None) if run.group else None
        results.append(
            PreviewedRun(
                digest=digest,
                title=run.manifest.title,
                primary=Measurement.of(run.primary) if run.primary else None,
                group=joined.get(run.group) if run.group else None,
                rank=run.rank,
                ratio_to_leader=run.ratio_to_leader,
                nearest_group=nearest.group if nearest else None,
                differences=nearest.differences if nearest else [],
            )
        )
    return results, found.summary
