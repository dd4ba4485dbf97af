"""What separates two runs or two groups."""

from collections.abc import Iterable, Mapping

from strawberry.scalars import JSON

from ...catalog import comparison
from ...catalog.comparison import Conditions, Described, Section
from ...catalog.manifests import Manifest
from ...db.reads import tables
from ...db.reads.projection import Table
from ..common.describing import attribute, object_type
from ..common.rows import manifests
from ..context import Context

# The digests of a workload, a protocol and an environment, then a metric, statistic and unit or None.
ConditionDigests = tuple[str, str, str, tuple[str, str, str] | None]


@object_type
class Difference:
    """One leaf at which two manifests differ."""

    section: Section = attribute("Which manifest.")
    path: str = attribute("Where in it, such as `spec.harness.version`.")
    run: JSON | None = attribute("The value on this side. Null where it is absent.")
    baseline: JSON | None = attribute("The value on the other side. Null where it is absent.")
    blocking: bool = attribute("Whether it would have to match for the two to be compared.")


def shown(differences: Iterable[comparison.Difference]) -> list[Difference]:
    return [
        Difference(
            section=item.section, path=item.path, run=item.run, baseline=item.baseline, blocking=item.blocking
        )
        for item in differences
    ]


async def conditions_of(
    context: Context, wanted: list[ConditionDigests], unpublished: Mapping[str, Manifest] | None = None
) -> list[Conditions]:
    """With one batch for each kind of manifest. Those in `unpublished` need not be in the catalog."""
    specs = {digest: manifest.spec for digest, manifest in (unpublished or {}).items()}

    async def load(table: Table, digests: list[str]) -> None:
        found = zip(digests, await manifests(context, table, digests), strict=True)
        specs.update({digest: manifest["spec"] for digest, manifest in found if manifest})

    for index, table in enumerate((tables.WORKLOADS, tables.PROTOCOLS, tables.ENVIRONMENTS)):
        await load(table, [each[:3][index] for each in wanted])
    operation_of = {each[0]: specs[each[0]]["operationSpecDigest"] for each in wanted if each[0] in specs}
    await load(tables.OPERATIONS, list(operation_of.values()))

    def described(digest: str) -> Described:
        return Described(digest, specs.get(digest))

    return [
        Conditions(
            described(operation) if (operation := operation_of.get(workload)) else None,
            described(workload),
            described(protocol),
            described(environment),
            measured,
        )
        for workload, protocol, environment, measured in wanted
    ]
