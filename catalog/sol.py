"""How SOL-ExecBench submissions are named, so that its runs meet whichever way they arrive."""

import re

from .digests import Json
from .manifests import Manifest, build_manifest
from .names import slug_of

SOURCE = "sol-execbench"
_SUBMISSION = re.compile(r"sol-(submission-\d+)")


def external_id(native: Json) -> str | None:
    """The id as pages print it. SOL-ExecBench's manifests hold the bare number."""
    given: str | None = native.get("externalId")
    return f"submission/{given}" if given and native["source"] == SOURCE and given.isdecimal() else given


def project_of(username: str) -> Manifest:
    """Its host tells apart users whose names make the same slug."""
    host = {"kind": "other", "id": f"{SOURCE}/user/{username}"}
    return build_manifest(
        "SoftwareProject", {"name": username, "host": host}, name=f"sol-user-{slug_of(username)}"
    )


def submission_of(manifest: Manifest) -> tuple[str, str] | None:
    """The user and the revision that a submission's run or implementation names in its metadata."""
    revision = _SUBMISSION.fullmatch(manifest.name)
    user, *rest = manifest.title.rsplit(" · ", 2 if manifest.kind == "BenchmarkRun" else 1)
    return (user, revision[1]) if revision and user and rest else None
