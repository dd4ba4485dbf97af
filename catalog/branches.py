"""The branch that a run was measured on. It is a label, so it takes no part in a digest."""

from dataclasses import replace

import orjson

from .errors import Invalid
from .manifests import Manifest
from .manifests.faults import CONTROL_CHARACTER
from .series import Mainline

LONGEST_BRANCH = 200
_PREFIX = "refs/heads/"


def branch_named(text: str) -> str | None:
    """From an option or a cell. An empty one, as an unset variable gives in CI, is no branch."""
    name = text.strip().removeprefix(_PREFIX)
    if len(name) > LONGEST_BRANCH or not name.isprintable():
        raise Invalid(
            f"the branch {name!r:.60} must be printable text of at most {LONGEST_BRANCH} characters."
        )
    return name or None


def branch_of(run: Manifest) -> str | None:
    """A label is free text, and version 0.1.0 stored any, so none is refused."""
    label = run.metadata.get("labels", {}).get("branch")
    return (label and CONTROL_CHARACTER.sub("?", label.strip(" ").removeprefix(_PREFIX))) or None


def off_mainline_warning(branch: str, mainline: Mainline) -> str:
    return (
        f"The branch {branch!r} is not the mainline ({', '.join(mainline)}), so its runs get no rank and join no "
        "series. They can be checked and compared. KERNELRANK_MAINLINE sets the catalog's mainline."
    )


def on_branch(run: Manifest, branch: str) -> Manifest:
    metadata = {**run.metadata, "labels": {**run.metadata.get("labels", {}), "branch": branch}}
    text = orjson.dumps({**orjson.loads(run.text), "metadata": metadata}).decode()
    return replace(run, metadata=metadata, text=text)
