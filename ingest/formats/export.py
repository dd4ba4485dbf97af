"""A catalog export, from KernelIndex or from kernelrank: lines of `{table, row}`."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

from pydantic import TypeAdapter, ValidationError

from ...catalog.digests import digest_of_bytes
from ...catalog.errors import Invalid
from ...catalog.grouping import GroupIdentity
from ...catalog.instants import parse_instant
from ...catalog.manifests import Manifest, ManifestError
from ...catalog.manifests.faults import MOST_FAULTS, Fault, explain
from ...catalog.manifests.fields import Digest
from ...catalog.sources import Source
from ...catalog.uploads import public_names
from .. import items
from ..files.documents import Document, Unreadable
from ..files.records import records
from ..items import Item, Notice, Place, Problem, Skipped
from ..reading import Reader, Reading
from . import export_rows as rows
from .manifests import CONDITION_KINDS, WORKLOAD_KINDS, ManifestParser

T = TypeVar("T")

_NOT_TAKEN = {
    "measurements": "rows of measurements, which the manifests hold too",
    "record_events": "rows of record_events, which are worked out on demand",
    "serving_runs": "serving runs, which are not kernel results",
    **dict.fromkeys(
        (
            "model_revisions",
            "serving_configurations",
            "serving_measurements",
            "serving_stack_revisions",
            "serving_workloads",
        ),
        "rows that describe serving runs",
    ),
}

_DIGEST = TypeAdapter[str](Digest)
_RETRACTION_IN_TEXT = re.compile(
    r'"(?:retractedAt|retractionReason)"\s*:\s*[^n\s]|"kind"\s*:\s*"retracted"|"upload_retractions"'
)
_LOST_RETRACTION = (
    "this line holds a retraction that can't be read. Mend it: skipping it would leave its run ranked."
)


class _Export:
    """Rows name earlier rows by id, so the small tables are remembered. Runs are not."""

    def __init__(self) -> None:
        self.parser = ManifestParser(keep_unknown=True)
        self.awaiting_end = False
        self.rows_read = 0
        self._sources: dict[str | None, str] = {}
        self._projects: dict[str | None, items.Project] = {}
        self._operations: dict[str | None, Manifest] = {}
        self._uploads: dict[str | None, UUID] = {}
        self._tables: dict[str, tuple[type[rows.Row], Callable[[Any, Place], list[Item]]]] = {
            "kernelrank_start": (rows.Start, self._start),
            "kernelrank_end": (rows.End, self._end),
            "sources": (rows.SourceRow, self._source),
            "projects": (rows.ProjectRow, self._project),
            "operations": (rows.OperationRow, self._operation),
            "operation_aliases": (rows.AliasRow, self._alias),
            "workloads": (rows.WorkloadRow, self._workload),
            "conditions": (rows.ConditionRow, self._condition),
            "implementations": (rows.ImplementationRow, self._implementation),
            "uploads": (rows.UploadRow, self._upload),
            "upload_retractions": (rows.UploadRetractionRow, _upload_retraction),
            "benchmark_runs": (rows.RunRow, self._run),
            "artifacts": (rows.ArtifactRow, _artifact),
            "exported_ids": (rows.ExportedIdRow, self._exported_id),
            "benchmarks": (rows.BenchmarkRow, _benchmark),
            "references": (rows.ReferenceRow, _reference),
            "withdrawals": (rows.WithdrawalRow, _withdrawal),
            "reruns": (rows.RerunRow, _rerun),
            "attestations": (rows.AttestationRow, _attestation),
        }

    def items_of(self, line: Any, place: Place) -> list[Item]:
        if not _is_row(line):
            raise ManifestError([Fault("", "expected {table, row}, like the other lines of an export")])
        table = line["table"]
        if table not in self._tables:
            return [Skipped(_NOT_TAKEN.get(table) or f"rows of the unknown table {table!r:.80}")]
        model, convert = self._tables[table]
        try:
            row = model.model_validate(line["row"])
        except ValidationError as error:
            raise ManifestError([explain(detail, model) for detail in error.errors()[:20]]) from None
        return convert(row, place) + [
            Notice(f"The export's {table} have an unknown column, {column!r:.80}, which was left out.")
            for column in sorted(row.unknown_columns())[:MOST_FAULTS]
        ]

    def _start(self, row: rows.Start, place: Place) -> list[Item]:
        if row.version > rows.FORMAT_VERSION:
            raise Unreadable(place, f"this export has format {row.version}. Upgrade kernelrank to read it.")
        self.awaiting_end, self.rows_read = True, 0
        return []

    def _end(self, row: rows.End, place: Place) -> list[Item]:
        self.awaiting_end = False
        if row.rows != self.rows_read - 1:
            return [
                Problem(
                    place, f"the export was written with {row.rows} rows, and now has {self.rows_read - 1}."
                )
            ]
        return []

    def _source(self, row: rows.SourceRow, place: Place) -> list[Item]:
        self._sources[row.id] = row.slug
        policy = row.policy or rows.Policy()
        return [Source(row.slug, row.name, policy.url, policy.license, policy.attribution, row.illustrative)]

    def _project(self, row: rows.ProjectRow, place: Place) -> list[Item]:
        project = items.Project(row.slug, row.name, url=row.canonical_url)
        if row.manifest is not None:
            manifest = self.parser.parse(row.manifest, "SoftwareProject", path="manifest")
            project = items.Project.described_by(manifest, row.name, row.canonical_url)
        self._projects[row.id] = project
        return [project, *_uuid_of(row, project)]

    def _operation(self, row: rows.OperationRow, place: Place) -> list[Item]:
        manifest = self.parser.parse(
            row.manifest, "OperationSpec", path="manifest", claimed=row.semantic_digest
        )
        self._operations[row.id] = manifest
        return [items.Operation(manifest, tags=tuple(row.tags)), *_uuid_of(row, manifest.digest)]

    def _alias(self, row: rows.AliasRow, place: Place) -> list[Item]:
        return [
            items.Operation(_linked(self._operations, row.operation_id, "operationId"), aliases=(row.alias,))
        ]

    def _workload(self, row: rows.WorkloadRow, place: Place) -> list[Item]:
        manifest = self.parser.parse(
            row.manifest, *WORKLOAD_KINDS, path="manifest", claimed=row.workload_digest
        )
        return [manifest, *_uuid_of(row, manifest.digest)]

    def _condition(self, row: rows.ConditionRow, place: Place) -> list[Item]:
        return [
            self.parser.parse(row.manifest, *CONDITION_KINDS.values(), path="manifest", claimed=row.digest)
        ]

    def _implementation(self, row: rows.ImplementationRow, place: Place) -> list[Item]:
        digest = row.implementation_digest
        project = _linked(self._projects, row.project_id, "projectId") if row.project_id else None
        if row.manifest is None:
            return [items.Implementation(digest, row.title or digest, row.source_revision, project)]
        manifest = self.parser.parse(row.manifest, "ImplementationRevision", path="manifest", claimed=digest)
        return [items.Implementation.described_by(manifest, project), *_uuid_of(row, digest)]

    def _upload(self, row: rows.UploadRow, place: Place) -> list[Item]:
        self._uploads[str(row.uuid)] = row.uuid
        return [items.Upload(row.uuid, row.at, row.account, tuple(public_names(row.documents)))]

    def _run(self, row: rows.RunRow, place: Place) -> list[Item]:
        run, conditions = self.parser.run_with_conditions(row.manifest, "manifest", row.run_digest)
        source = _linked(self._sources, row.source_id, "sourceId") if row.source_id else None
        # Only kernelrank's own exports have a first and a last line.
        restored = self.awaiting_end
        upload = _linked(self._uploads, str(row.upload), "upload") if restored and row.upload else None
        return [
            *conditions,
            items.Run(run, place, source, row.published_at, row.twin, row.comparison_key, restored, upload),
            *_uuid_of(row, run.digest),
            *_withdrawals_and_reruns(row, row.published_at or parse_instant(run.spec["observedAt"]), place),
        ]

    def _exported_id(self, row: rows.ExportedIdRow, place: Place) -> list[Item]:
        return [items.ExportedId(row.uuid, self._projects.get(row.target, row.target))]


def _linked(known: dict[str | None, T], row_id: str, column: str) -> T:
    if row_id not in known:
        raise ManifestError([Fault(column, f"no earlier row has the id {row_id!r}; is the export whole?")])
    return known[row_id]


def _uuid_of(row: rows.Row, target: str | items.Project) -> list[Item]:
    with suppress(ValueError):
        if row.id and "-" in row.id:
            return [items.ExportedId(UUID(row.id), target)]
    return []


def _withdrawals_and_reruns(row: rows.RunRow, published_at: datetime, place: Place) -> Iterator[Item]:
    """KernelIndex dates only retractions, so the rest count from the run's publication."""
    if row.retracted_at or row.retraction_reason:
        reason = row.retraction_reason or "Retracted by KernelIndex."
        yield items.Withdrawal(row.run_digest, "retracted", row.retracted_at or published_at, reason, place)
    if row.supersedes_id:
        reason = "Superseded in KernelIndex."
        yield items.Withdrawal(
            row.supersedes_id.lower(), "superseded", published_at, reason, place, row.run_digest
        )
    runners = [f"(KernelIndex replication {count + 1})" for count in range(row.independent_replication_count)]
    for runner in ["(KernelIndex)", *runners] if row.reproduced_by_kernelindex else runners:
        yield items.Rerun(row.run_digest, runner, published_at, passed=True, confirms=True, place=place)


def _artifact(row: rows.ArtifactRow, place: Place) -> list[Item]:
    if row.content is not None and digest_of_bytes(row.content.encode()) != row.content_digest:
        raise ManifestError([Fault("content", "it does not give contentDigest; one of them was changed")])
    return [
        items.Artifact(row.content_digest, row.media_type, row.size_bytes, row.uri, row.license, row.content)
    ]


def _benchmark(row: rows.BenchmarkRow, place: Place) -> list[Item]:
    return [items.Benchmark(row.source, row.name, row.workload)]


def _reference(row: rows.ReferenceRow, place: Place) -> list[Item]:
    group = GroupIdentity(row.workload, row.protocol, row.environment, row.metric, row.statistic, row.unit)
    return [items.Reference(group, row.kind, row.name, row.value)]


def _withdrawal(row: rows.WithdrawalRow, place: Place) -> list[Item]:
    if (row.kind == "superseded") != (row.successor is not None):
        raise ManifestError([Fault("successor", "a supersession has one, and a retraction has none")])
    if row.upload and row.successor:
        raise ManifestError([Fault("upload", "only a retraction has one")])
    details = (row.successor, row.lifted_at, row.upload)
    return [items.Withdrawal(row.run, row.kind, row.at, row.reason, place, *details)]


def _upload_retraction(row: rows.UploadRetractionRow, place: Place) -> list[Item]:
    return [items.UploadRetraction(row.upload, row.at, row.reason, row.by_maintainer, row.lifted_at, place)]


def _observed(row: rows.ObservationRow) -> tuple[float, str] | None:
    return (row.observed_value, row.observed_unit) if row.observed_value and row.observed_unit else None


def _rerun(row: rows.RerunRow, place: Place) -> list[Item]:
    details = (row.environment, _observed(row), row.evidence_url)
    return [items.Rerun(row.run, row.account, row.at, row.passed, row.confirms, place, *details)]


def _attestation(row: rows.AttestationRow, place: Place) -> list[Item]:
    details = (_observed(row), row.evidence_url, row.environment_summary)
    return [items.Attestation(row.uuid, row.run, row.account, row.kind, row.body, row.at, place, *details)]


def _retraction_in_invalid(line: Any, place: Place) -> Iterator[Item]:
    """An invalid row may be skipped, but the run that it retracts may be stored, and must not stay ranked."""
    table, row = (line["table"], line["row"]) if _is_row(line) and isinstance(line["row"], dict) else ("", {})
    if table == "benchmark_runs" and (row.get("retractedAt") or row.get("retractionReason")):
        run, dates = row.get("runDigest"), ("retractedAt", "publishedAt", "observedAt")
    elif table in ("withdrawals", "upload_retractions") and row.get("kind") != "superseded":
        # It may have been lifted, which a guess would undo.
        raise Unreadable(place, _LOST_RETRACTION)
    else:
        return
    for column in dates:
        with suppress(Invalid, ValidationError):
            digest, at = _DIGEST.validate_python(run), parse_instant(row.get(column))
            yield items.Withdrawal(digest, "retracted", at, "Retracted by KernelIndex.", place)
            return
    raise Unreadable(place, _LOST_RETRACTION)


def _refuse_broken_retractions(document: Document, broken_lines: set[int | None]) -> None:
    for number, line in enumerate(document.lines(), 1):
        if number in broken_lines and _RETRACTION_IN_TEXT.search(line):
            raise Unreadable(Place(document.name, number), _LOST_RETRACTION)


def _is_row(line: Any) -> bool:
    return isinstance(line, dict) and isinstance(line.get("table"), str) and "row" in line


def _read(document: Document, reading: Reading) -> Iterator[Item]:
    export = _Export()
    broken_lines: set[int | None] = set()
    for record in records(document):
        export.rows_read += 1
        if isinstance(record, Problem):
            broken_lines.add(record.place.line)
            yield record
            continue
        place = record.place.inside("row")
        found = list(export.parser.checked(place, export.items_of, record.value, record.place))
        yield from found
        if any(isinstance(item, Problem) for item in found):
            yield from _retraction_in_invalid(record.value, record.place)
    if broken_lines:
        _refuse_broken_retractions(document, broken_lines)
    if export.awaiting_end:
        place = Place(document.name, export.rows_read + 1)
        raise Unreadable(place, "the export is truncated: its last line is missing. Fetch it again.")


READER = Reader("a catalog export", lambda document, first: _is_row(first), _read)
