"""What separates two runs or two groups."""

from collections.abc import Iterable, Mapping

from strawberry.scalars import JSON

from ...catalog import comparison
from ...catalog.comparison import Conditions, Described, Section
from ...catalog.digests import Json
from ...catalog.manifests import Manifest
from ..context import Context
from ..describing import attribute, object_type
from . import work
from .conditions import ENVIRONMENTS, PROTOCOLS

# The digests of a workload, a protocol and an environment, then a metric, statistic and unit or None.
Setting = tuple[str, str, str, tuple[str, str, str] | None]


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
    context: Context, settings: list[Setting], unpublished: Mapping[str, Manifest] | None = None
) -> list[Conditions]:
    """With one batch for each kind of manifest. Those in `unpublished` need not be in the catalog."""
    specs = {digest: manifest.spec for digest, manifest in (unpublished or {}).items()}
    for condition in (
        *await PROTOCOLS.find_many(context, [setting[1] for setting in settings]),
        *await ENVIRONMENTS.find_many(context, [setting[2] for setting in settings]),
    ):
        if condition:
            specs[condition.digest] = condition.spec
    workloads = list({setting[0] for setting in settings})
    specs |= _specs_of(await work.WORKLOADS.find_many(context, workloads))
    operation_of = {
        digest: specs[digest].get("operationSpecDigest") for digest in workloads if digest in specs
    }
    specs |= _specs_of(await work.OPERATIONS.find_many(context, list(filter(None, operation_of.values()))))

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
        for workload, protocol, environment, measured in settings
    ]


def _specs_of(found: "Iterable[work.WorkloadFacts | work.OperationFacts | None]") -> dict[str, Json]:
    return {
        facts.digest: spec
        for facts in found
        if facts and (spec := work.described(facts.digest, facts.manifest).spec)
    }
