"""Groups that are near each other, and still not comparable."""

from __future__ import annotations

from collections.abc import Mapping

from ...catalog.comparison import blocking_differences
from ...catalog.grouping import GroupIdentity
from ...catalog.manifests import Manifest
from ...db.reads.groups import GroupOfOperation, fetch_related
from ..common import links, rows
from ..common.describing import attribute, object_type
from ..context import Context
from ..runs import differences
from . import group as groups

# The database orders by how many manifests differ. These extra candidates let leaves decide among equals.
_SPARE_CANDIDATES = 20


@object_type
class RelatedGroup:
    """Another group of the same operation. Its numbers are not comparable with this group's."""

    group: links.ComparisonGroup = attribute("The other group.")
    differences: list[links.Difference] = attribute(
        "What separates them. `baseline` is the other group's side."
    )


async def related_groups(context: Context, identity: GroupIdentity, most: int) -> list[RelatedGroup]:
    return await context.loader(nearest_groups, most).load(identity) or []


async def nearest_groups(
    context: Context,
    identities: list[GroupIdentity],
    most: int,
    unpublished: Mapping[str, Manifest] | None = None,
) -> dict[GroupIdentity, list[RelatedGroup]]:
    """The groups need not exist, and their manifests may be `unpublished`."""
    own = await differences.conditions_of(
        context, [_digests(identity) for identity in identities], unpublished
    )
    subjects = []
    for identity, conditions in zip(identities, own, strict=True):
        operation = conditions.operation.digest if conditions.operation else None
        given = (unpublished or {}).get(operation or "")
        subjects.append(GroupOfOperation(identity, operation, given.title if given else None))
    candidates = await fetch_related(context.session, subjects, most + _SPARE_CANDIDATES)
    others = await rows.find_all(
        context, groups.ComparisonGroup, list({digest for found in candidates.values() for digest in found})
    )
    theirs = await differences.conditions_of(context, [_digests(group.identity) for group in others])
    known = {group.digest: (group, conditions) for group, conditions in zip(others, theirs, strict=True)}
    nearest = {}
    for subject, conditions in zip(subjects, own, strict=True):
        related = [
            RelatedGroup(group=group, differences=differences.shown(blocking_differences(conditions, other)))
            for group, other in (known[digest] for digest in candidates[subject])
        ]
        nearest[subject.group] = sorted(related, key=_distance)[:most]
    return nearest


def _distance(related: RelatedGroup) -> tuple[int, int]:
    return len({difference.section for difference in related.differences}), len(related.differences)


def _digests(identity: GroupIdentity) -> differences.ConditionDigests:
    return identity.workload, identity.protocol, identity.environment, identity[3:]
