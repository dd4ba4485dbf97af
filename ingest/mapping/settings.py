"""The workload of a table's row. Axes are integers, so its other settings go into the operation."""

from ...catalog.digests import LARGEST_EXACT_INTEGER, Json
from ...catalog.errors import Invalid
from ...catalog.manifests import Manifest, build_manifest
from ...catalog.manifests.faults import unstorable
from ...catalog.names import slug_of
from ..items import Operation
from .recent import Recent
from .sourceless import placeholder
from .spelling import UNKNOWN, clipped, token


def work_of(
    name: str, settings: Json, dtype: str, recent: Recent, title: str | None = None
) -> tuple[Operation, Manifest]:
    if fault := next(unstorable(settings), None):
        raise Invalid(f"the setting {fault.path!r} can't be stored: {fault.message}.")
    axes: dict[str, int] = {}
    others: Json = {}
    for setting, value in sorted(settings.items()):
        if type(value) is int and abs(value) <= LARGEST_EXACT_INTEGER and token(setting) not in axes:
            axes[token(setting)] = value
        else:
            others[setting] = value
    operation = recent.get((name, repr(others), dtype), lambda: placeholder(name, others, dtype, title))
    return operation, recent.get(
        (operation.manifest.digest, *axes.items()), lambda: _case(operation.manifest, axes)
    )


def _case(operation: Manifest, axes: dict[str, int]) -> Manifest:
    spec = {
        "operationSpecDigest": operation.digest,
        "axes": axes,
        "tensors": {},
        "correctness": {"comparator": UNKNOWN},
    }
    return named_case(spec, operation, axes)


def named_case(spec: Json, operation: Manifest, axes: dict[str, int]) -> Manifest:
    """A case that is named after its operation and these axes."""
    sizes = ", ".join(f"{axis}={size}" for axis, size in axes.items())
    title = clipped(" · ".join(filter(None, (operation.title, sizes))))
    return build_manifest("WorkloadCase", spec, name=slug_of(f"{operation.name} {sizes}"), title=title)
