"""Traces, as the SOL-ExecBench and FlashInfer-Bench harnesses write them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ....catalog import sol
from ....catalog.digests import Json
from ....catalog.errors import Invalid
from ....catalog.manifests import API_VERSION, Manifest, build_manifest, manifest_digest
from ....catalog.names import slug_of
from ...files.documents import Document
from ...files.records import Record, records
from ...items import Implementation, Item, Notice, Place, Run, Skipped
from ...mapping.checking import each_record
from ...mapping.observations import log_evidence, observed_at
from ...mapping.recent import Recent
from ...mapping.sourceless import named_implementation, placeholder
from ...mapping.spelling import UNKNOWN, clipped, stated
from ...reading import COMMON_OPTIONS, Reader, Reading, Stage
from .fields import Environment, Trace
from .manifests import FLASHINFER, case_of, environment_of, harness_named, outcome_of, protocol_of

TIMER_FALLBACK = re.compile(r"(?:fall(?:ing|s)?|fell)[\s-]*back\s+to\s+CUDA[\s_-]*events?", re.IGNORECASE)


class _Traces:
    def __init__(self, document: Document, reading: Reading) -> None:
        self._options = reading.options
        self._definitions = reading.definitions
        self._source = reading.options.source_slug
        self._harness = harness_named(self._source) if self._source else None
        self._recent = Recent()
        self._timed_by_events = self._environments_that_fell_back(document)

    def _environments_that_fell_back(self, document: Document) -> set[str]:
        """A worker logs the fallback only once, so one log speaks for all traces of its file and environment.

        The log may come last, so this is a pass of its own. The second pass reports faulty records.
        """
        digests = set()
        for record in records(document):
            match record:
                case Record(value={"evaluation": {"log": str(log), "environment": reported}}) if (
                    TIMER_FALLBACK.search(log)
                ):
                    with suppress(Invalid):
                        digests.add(self._environment(Environment.read(reported, "A trace")[0]).digest)
        return digests

    def _environment(self, reported: Environment) -> Manifest:
        return self._recent.get(reported.model_dump_json(), lambda: environment_of(reported))

    def items_of(self, record: Any, place: Place) -> list[Item]:
        trace, items = Trace.read(record, "A trace")
        if (evaluation := trace.evaluation) is None:
            return [*items, Skipped("traces with no evaluation, which describe a case and hold no result")]
        harness = self._harness or (sol.SOURCE if "tolerance" in record["workload"] else FLASHINFER)
        environment = self._environment(evaluation.environment)
        events = environment.digest in self._timed_by_events
        protocol = self._recent.get((harness, events), lambda: protocol_of(harness, cuda_events=events))
        instant, assumed = observed_at(evaluation.timestamp, self._options)
        evidence, logs = log_evidence(evaluation.log)
        spec = {
            **outcome_of(evaluation, self._harness or self._source or harness, trace.definition),
            **stated(observedAt=instant, evidence=evidence),
            "protocolDigest": protocol.digest,
            "environmentDigest": environment.digest,
        }

        stand_in = self._recent.get(("placeholder", trace.definition), lambda: placeholder(trace.definition))
        case, implementation = self._subject(trace, stand_in.manifest, environment, defined=False)
        twin = None
        if operation := self._definitions.get(trace.definition):
            twin_spec = _about(spec, case, implementation)
            twin = manifest_digest({"apiVersion": API_VERSION, "kind": "BenchmarkRun", "spec": twin_spec})
            case, implementation = self._subject(trace, operation, environment, defined=True)
        else:
            items.append(stand_in)

        run = build_manifest(
            "BenchmarkRun",
            _about(spec, case, implementation),
            name=slug_of(f"trace {implementation.name} {case.name}"),
            title=clipped(f"{implementation.name} · {trace.definition}"),
        )
        items += [*assumed, *_warnings(trace, defined=bool(operation), cuda_events=events), *logs]
        return [*items, protocol, environment, case, implementation, Run(run, place, twin=twin)]

    def _subject(
        self, trace: Trace, operation: Manifest, environment: Manifest, *, defined: bool
    ) -> tuple[Manifest, Implementation]:
        """What was computed, and by what."""
        name, options = trace.solution or UNKNOWN, self._options
        case = self._recent.get(
            (operation.digest, trace.workload.model_dump_json(exclude={"uuid"})),
            lambda: case_of(trace.workload, operation, defined=defined),
        )
        return case, self._recent.get(
            (operation.digest, environment.digest, name),
            lambda: named_implementation(
                name, operation, environment.spec["hardware"], options.project, options.revision
            ),
        )


def _about(spec: Json, case: Manifest, implementation: Implementation) -> Json:
    return {**spec, "workloadDigest": case.digest, "implementationDigest": implementation.digest}


def _warnings(trace: Trace, *, defined: bool, cuda_events: bool) -> Iterator[Notice]:
    if not defined:
        yield Notice(
            f"The traces of {trace.definition} came without their definition, so they stand under a "
            "placeholder operation, grouped by axes and tolerance. Import them with it to replace these."
        )
    if any(given.type == "safetensors" for given in (trace.workload.inputs or {}).values()):
        yield Notice(
            f"Cases of {trace.definition} read safetensors files, whose content no digest covers: "
            "cases with equal axes share a group even where their inputs differ."
        )
    if cuda_events:
        yield Notice(
            f"The timer of {trace.definition} fell back to CUDA events, which add launch overhead. The traces "
            "of that file and environment are ranked only against others that were timed that way."
        )


def _recognises(document: Document, first: Any) -> bool:
    return isinstance(first, dict) and len(first.keys() & Trace.model_fields.keys()) >= 2


def _read(document: Document, reading: Reading) -> Iterator[Item]:
    return each_record(document, _Traces(document, reading).items_of)


READER = Reader(
    "SOL-ExecBench or FlashInfer-Bench traces",
    _recognises,
    _read,
    Stage.RESULTS,
    options=COMMON_OPTIONS | {"source", "project", "revision", "timezone"},
)
