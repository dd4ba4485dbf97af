"""Operations and implementations that are known only by name.

Names live in metadata, which isn't hashed, so these put the name where it keeps their digests apart.
"""

from ...catalog.digests import Json, canonical_json
from ...catalog.errors import Invalid
from ...catalog.manifests import Manifest, build_manifest
from ...catalog.names import slug_of
from ...catalog.origins import Origin
from ..items import Implementation, Operation, Project
from .spelling import UNKNOWN, clipped, stated


def placeholder(
    name: str, settings: Json | None = None, dtype: str = UNKNOWN, title: str | None = None
) -> Operation:
    expression = f"{name} {canonical_json(settings).decode()}" if settings else name
    spec = {
        "family": "uncategorized",
        "axes": {},
        "inputs": [{"name": UNKNOWN, "tensor": {"shape": [UNKNOWN], "dtype": dtype}}],
        "outputs": [{"name": UNKNOWN, "tensor": {"shape": [UNKNOWN], "dtype": UNKNOWN}}],
        "semantics": {"expression": expression, "mutation": "none", "determinism": "unspecified"},
    }
    description = "A placeholder: its results came without a definition."
    manifest = build_manifest(
        "OperationSpec", spec, name=slug_of(name), title=clipped(title or name), description=description
    )
    return Operation(manifest)


def support(operation: Manifest, hardware: Json) -> Json:
    types = [argument.get("tensor") or argument.get("scalar") for argument in operation.spec["inputs"]]
    return {
        "hardwareArchitectures": [hardware["architecture"]],
        "productsTested": [hardware["product"]],
        "dtypes": [kind["dtype"] for kind in types if kind and kind["dtype"] != UNKNOWN],
    }


def named_implementation(
    name: str,
    operation: Manifest,
    hardware: Json,
    project: str | None,
    revision: str | None,
    title: str | None = None,
    origin: Origin | None = None,
) -> Implementation:
    """With no project named, an implementation is a project of its own."""
    if project and (len(project) > 200 or not project.isprintable()):
        raise Invalid("a project's name must be plain text of at most 200 characters.")
    owner = Project.called(project or title or name)
    spec = {
        "projectRevision": {"version": revision or UNKNOWN},
        "operation": {"specDigest": operation.digest},
        "callable": {"language": UNKNOWN, "symbol": _symbol(owner.slug, name)},
        "support": support(operation, hardware),
        "licensing": {},
    }
    labels = stated(**origin._asdict()) if origin else None
    manifest = build_manifest(
        "ImplementationRevision", spec, name=slug_of(name), title=title or name, labels=labels or None
    )
    return Implementation.described_by(manifest, owner)


def _symbol(project: str, name: str) -> str:
    """A symbol has at most 200 characters. The slug of a long name is shorter, and still unique."""
    return symbol if len(symbol := f"{project}/{name}") <= 200 else f"{project}/{slug_of(name)}"
