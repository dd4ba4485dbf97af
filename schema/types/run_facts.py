"""What never changes about a run, worked out once from its manifest."""

from dataclasses import dataclass
from datetime import datetime
from sys import intern

import orjson
from asyncpg import Record

from ...catalog import measurements, sol
from ...catalog.digests import Json
from ...catalog.grouping import group_of
from ...catalog.instants import parse_instant
from ...catalog.manifests import RunStatus
from ...catalog.ranking import sort_value
from ...db import facts
from ..facts import FactKind
from .measurements import Measurement


@dataclass(slots=True)
class RunFacts:
    digest: str
    name: str
    title: str | None
    status: RunStatus
    observed_at: datetime
    published_at: datetime
    recorded_at: datetime
    source: str
    benchmark: str | None
    external_id: str | None
    metrics: dict[str, float]
    implementation: str
    workload: str
    protocol: str
    environment: str
    claim: measurements.Measurement | None
    primary: Measurement | None
    group: str | None
    sort_value: float | None
    manifest: str

    def parsed(self) -> Json:
        """The text is what is kept: parsed, it takes five times the memory."""
        manifest: Json = orjson.loads(self.manifest)
        return manifest


def _run_facts(row: Record) -> RunFacts:
    manifest = orjson.loads(row["manifest"])
    spec, metadata = manifest["spec"], manifest["metadata"]
    native, status = spec.get("sourceNative", {}), RunStatus(spec["status"])
    claim = measurements.primary_measurement(spec)
    group = group_of(spec, claim)
    return RunFacts(
        digest=row["digest"],
        name=metadata["name"],
        title=metadata.get("title"),
        status=status,
        observed_at=parse_instant(spec["observedAt"]),
        published_at=row["published_at"],
        recorded_at=row["recorded_at"],
        source=intern(row["source"]),
        benchmark=native.get("benchmark"),
        external_id=sol.external_id(native),
        metrics=native.get("metrics", {}),
        implementation=spec["implementationDigest"],
        workload=intern(spec["workloadDigest"]),
        protocol=intern(spec["protocolDigest"]),
        environment=intern(spec["environmentDigest"]),
        claim=claim,
        primary=Measurement.of(claim) if claim else None,
        group=group.digest if group else None,
        sort_value=sort_value(status, claim),
        manifest=row["manifest"],
    )


RUNS = FactKind(facts.RUNS, _run_facts)
