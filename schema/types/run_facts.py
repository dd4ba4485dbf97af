"""What never changes about a run, worked out once from its manifest."""

from dataclasses import dataclass
from datetime import datetime
from sys import getsizeof, intern

import orjson
from asyncpg import Record

from ...catalog import measurements
from ...catalog.digests import Json
from ...catalog.grouping import group_of
from ...catalog.instants import parse_instant
from ...catalog.manifests import RunStatus
from ...catalog.ranking import sort_value
from ...db.reads import facts
from ..facts import FactKind
from .measurements import Measurement

_BYTES_BESIDE_TEXTS = 1400
_BYTES_A_METRIC = 60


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
    metrics: dict[str, float]
    implementation: str
    workload: str
    protocol: str
    environment: str
    claim: measurements.Measurement | None
    group: str | None
    sort_value: float | None
    manifest: str
    _primary: Measurement | None = None

    @property
    def primary(self) -> Measurement | None:
        if self._primary is None and self.claim:
            self._primary = Measurement.of(self.claim)
        return self._primary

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
        metrics=native.get("metrics", {}),
        implementation=spec["implementationDigest"],
        workload=intern(spec["workloadDigest"]),
        protocol=intern(spec["protocolDigest"]),
        environment=intern(spec["environmentDigest"]),
        claim=claim,
        group=group.digest if group else None,
        sort_value=sort_value(status, claim),
        manifest=row["manifest"],
    )


def _size(run: RunFacts) -> int:
    texts = (run.manifest, run.name, run.title, run.benchmark, *run.metrics)
    return _BYTES_BESIDE_TEXTS + sum(map(getsizeof, texts)) + _BYTES_A_METRIC * len(run.metrics)


RUNS = FactKind(facts.RUNS, _run_facts, size=_size)
