"""Judging results against their own series. This only reads, so anyone may ask.

Documents are read, and results are judged, in a reading process. The statements don't grow with the results.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import NamedTuple, TypeVar

from ..catalog import checks, shapes
from ..catalog.check_report import CheckReport, JudgedResult, MissingSeries
from ..catalog.checks import Case, CheckVerdict, Judgement, Point
from ..catalog.digests import abbreviated, canonical_json
from ..catalog.errors import Invalid, LimitReached, NotFound
from ..catalog.instants import parse_instant
from ..catalog.labels import Namesake, labels_of
from ..catalog.manifests import Manifest, RunStatus, stored_manifest
from ..catalog.measurements import all_measurements, primary_measurement
from ..catalog.names import group_title
from ..catalog.projects import name_key
from ..catalog.ranking import sort_value
from ..catalog.series import SHORTEST_COMMIT, Mainline, median_repeat
from ..catalog.units import lower_is_better
from ..catalog.uploads import IMPLAUSIBLE_JUMP
from ..db.connections.session import Session
from ..db.importing.projects import NamedProject, find_projects
from ..db.importing.staging import known_suites_sql
from ..db.reads import checks as stored
from ..db.reads.checks import Located, Past, Sought
from ..db.reads.series import points_in
from . import items
from .documents import Document
from .options import ReadOptions
from .reading import Stage
from .reading_process import Parent, ReadingProcesses
from .stream import Stream
from .summary import ImportRefused, Summary

T = TypeVar("T")

MOST_CHECKED = 25_000
MOST_MISSING = 500
_IN_A_PIECE = 200
# The histories of more results than this would not fit in a reading process at once.
_JUDGED_TOGETHER = 5000


class Result(NamedTuple):
    """The repeats of one kernel on one case, as sort values. `unjudged` says why no verdict is possible."""

    label: str
    implementation: str
    unit: str | None
    observed_at: datetime
    values: list[float | None]
    spread: float | None
    unjudged: str | None = None


@dataclass(frozen=True, slots=True)
class Checker:
    session: Session
    processes: ReadingProcesses
    mainline: Mainline
    pause: Callable[[], Awaitable[None]]
    baseline: str | None
    threshold: float

    async def check_documents(self, documents: Sequence[Document]) -> tuple[CheckReport, Summary]:
        offered: list[_Offered] = []
        async for piece in await self.processes.run(
            _send_offered, documents, lambda _: self.session.fetch(known_suites_sql(staged=False))
        ):
            if isinstance(piece, Summary):
                summary = piece
            else:
                offered += piece
        if summary.problems:
            raise ImportRefused(summary)
        if not offered:
            raise Invalid("The documents hold no result to check.", field="documents")
        owners = list({each.project[:2]: each.project for each in offered if each.project}.values())
        found = await find_projects(self.session, owners)
        ids = {owner[:2]: project_id for owner, project_id in zip(owners, found, strict=True)}
        if unknown := [repr(owner.name) for owner in owners if ids[owner[:2]] is None]:
            summary.note(
                items.Notice(
                    f"The catalog has no project {', '.join(unknown[:5])}, so those results have no history. "
                    "If they were published under another name, give it with --project NAME."
                )
            )
        projects = [ids[each.project[:2]] if each.project else None for each in offered]
        located = await stored.locate(
            self.session, [each.sought for each in offered], projects, self.mainline
        )
        results = [(each.result, located.get(position)) for position, each in enumerate(offered)]
        return await self._report(results, list(filter(None, found))), summary

    async def check_revision(self, project: int, revision: str) -> CheckReport:
        found = await stored.fetch_results_of_revision(
            self.session, project, revision, self.mainline, MOST_CHECKED + 1
        )
        if not found:
            raise NotFound(f"The project has no result of revision {revision!r:.100}.", field="revision")
        if len(found) > MOST_CHECKED:
            raise LimitReached(f"The revision has more than {MOST_CHECKED:,} results.", field="revision")
        results: list[tuple[Result, Located | None]] = []
        for place, implementation, at, values, measurements in found:
            spread = checks.spread_of(stored.measurements_in(measurements))
            results.append(
                (Result("", implementation, place.unit, at, values, spread, _why_unjudged(place.unit)), place)
            )
            await self.pause()
        return await self._report(results, [project], one_project=True)

    async def _report(
        self, results: list[tuple[Result, Located | None]], projects: list[int], *, one_project: bool = False
    ) -> CheckReport:
        session, baseline = self.session, self.baseline
        places = [(place, result.observed_at) for result, place in results if place]
        pasts = await stored.fetch_pasts(session, places, baseline, self.mainline)
        in_baseline = any(past.baseline for past in pasts)
        if (
            baseline is not None
            and not in_baseline
            and not await stored.has_revision(session, baseline, projects)
        ):
            raise NotFound(
                f"No result of revision {baseline!r:.100} is stored for these projects. Publish that "
                f"revision's results, or name another baseline. A commit needs at least {SHORTEST_COMMIT} digits.",
                field="baseline",
            )
        checked, references = [place.series_id for place, _ in places], [past.reference for past in pasts]
        missing = await stored.fetch_missing(
            session,
            checked,
            [] if one_project else list(filter(None, references)),
            projects,
            baseline,
            self.mainline,
            MOST_MISSING,
        )
        report = CheckReport(
            [], [MissingSeries(*row[:3]) for row in missing], missing[0][3] if missing else 0, baseline
        )
        its_past = iter(pasts)
        cases = ((result, place, next(its_past) if place else None) for result, place in results)
        for batch in _batches(cases, _JUDGED_TOGETHER):
            given = (batch, self.threshold, baseline is not None)
            async for piece in await self.processes.run(_send_judged, given):
                report.results += piece
        return report


def _batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def _why_unjudged(unit: str) -> str | None:
    return "its unit has no known direction" if lower_is_better(unit) is None else None


def _send_judged(
    parent: Parent, given: tuple[list[tuple[Result, Located | None, Past | None]], float, bool]
) -> None:
    """Runs in the child."""
    results, threshold, has_baseline = given
    cases = [_case(*each, has_baseline) for each in results]
    judged = (
        _judged(result, place, case, judgement)
        for (result, place, _), case, judgement in zip(
            results, cases, checks.judge(cases, threshold), strict=True
        )
    )
    for piece in _batches(judged, _IN_A_PIECE):
        parent.send(piece)


def _case(result: Result, place: Located | None, past: Past | None, has_baseline: bool) -> Case:
    def points(packed: bytes | None) -> list[Point]:
        return [Point(value, environment, at) for at, environment, _, value in points_in(packed)]

    past = past or Past(None, None, None, None)
    return Case(
        value=median_repeat(result.values, lambda value: value),
        environment=place.environment if place else 0,
        history=points(past.history),
        spread=result.spread,
        repeats=list(filter(None, result.values)) if len(result.values) > 1 else (),
        reference_spread=checks.spread_of(stored.measurements_in(past.measurements)),
        baseline=points(past.baseline) if has_baseline else None,
    )


def _judged(result: Result, place: Located | None, case: Case, judgement: Judgement) -> JudgedResult:
    if result.unjudged:
        judgement = Judgement(CheckVerdict.INCONCLUSIVE, reason=result.unjudged)
    value, expected, limit = (
        each and abs(each) for each in (case.value, judgement.expected, judgement.limit)
    )
    has_series = place and (case.history or case.baseline or place.is_in_series)
    return JudgedResult(
        label=place.label if place else result.label,
        implementation=result.implementation,
        verdict=judgement.verdict,
        series=place.series if place and has_series else None,
        unit=place.unit if place else result.unit,
        value=value,
        expected=expected,
        limit=limit,
        reason=judgement.reason or _doubt(judgement.verdict, value, expected),
    )


def _doubt(verdict: CheckVerdict, value: float | None, expected: float | None) -> str | None:
    """What a reader should know of a result that may well pass."""
    if value is None:
        return {CheckVerdict.SAME: "it failed, as it did before", CheckVerdict.NEW: "it failed"}.get(verdict)
    if expected and max(value / expected, expected / value) > IMPLAUSIBLE_JUMP:
        return f"it is over {IMPLAUSIBLE_JUMP} times off, so check its unit"
    return None


class _Offered(NamedTuple):
    result: Result
    sought: Sought
    project: NamedProject | None


class _Run(NamedTuple):
    sought: Sought
    observed_at: datetime
    passed: bool
    value: float | None
    spread: float | None


def _send_offered(parent: Parent, documents: Sequence[Document]) -> None:
    """Runs in the child. It sends lists of `_Offered`, and last the summary."""
    stream, read = Stream(documents, ReadOptions(), skip_invalid=False), _Read()
    for stage in Stage:
        if stage is Stage.RESULTS and stream.needs_suites:
            stream.learn_suites(parent.ask_for_suites())
        for item in stream.items(stage):
            read.take(item)
    for piece in _batches(read.offered(stream.summary), _IN_A_PIECE):
        parent.send(piece)
    parent.send(stream.summary.for_a_client())


@dataclass(slots=True)
class _Read:
    """What a check needs of the documents."""

    runs: dict[str, _Run] = field(default_factory=dict)
    kernels: dict[str, tuple[str, NamedProject | None]] = field(default_factory=dict)
    manifests: dict[str, str] = field(default_factory=dict)
    gpus: dict[str, str] = field(default_factory=dict)

    def take(self, item: items.Content) -> None:
        match item:
            case items.Run(manifest):
                self.runs[manifest.digest] = _run(manifest)
            case items.Implementation(digest, name, _, project):
                named = None
                if project:
                    named = NamedProject(project.slug, project.name, None, project.manifest, project.known_by)
                if named or digest not in self.kernels:
                    self.kernels[digest] = (name, named)
            case Manifest(kind="ExecutionEnvironment"):
                self.gpus[item.digest] = item.spec["hardware"]["product"]
            case items.Operation(Manifest() as manifest) | (Manifest() as manifest):
                self.manifests[manifest.digest] = manifest.text

    def offered(self, summary: Summary) -> list[_Offered]:
        """For each kernel, case and environment, its latest observation."""
        by_case: defaultdict[tuple[object, ...], list[_Run]] = defaultdict(list)
        for run in self.runs.values():
            sought = run.sought
            name, project = self.kernels.get(sought.implementation_digest, ("", None))
            kernel = (name_key(project.name), name.lower()) if project else sought.implementation_digest
            by_case[kernel, sought.workload, sought.protocol, sought.environment].append(run)
        latest = [repeats for runs in by_case.values() for repeats in _latest_of_each_metric(runs)]
        if len(latest) > MOST_CHECKED:
            raise Invalid(
                f"A check takes at most {MOST_CHECKED:,} results, not {len(latest):,}.", field="documents"
            )
        if earlier := len(self.runs) - len({run.sought.run for repeats in latest for run in repeats}):
            summary.note(
                items.Skipped("earlier observations, since only the latest of each case is checked", earlier)
            )
        labels = self._labels([repeats[0].sought for repeats in latest])
        offered = [self._offered(*each) for each in zip(latest, labels, strict=True)]
        if not all(each.project for each in offered):
            summary.note(
                items.Notice(
                    "Some results have no project, so a new revision of their code finds no series. "
                    "Name it with --project NAME."
                )
            )
        return offered

    def _offered(self, repeats: list[_Run], label: str) -> _Offered:
        first = repeats[0]
        digest, unit = first.sought.implementation_digest, first.sought.unit
        name, project = self.kernels.get(digest, (None, None))
        unjudged = None
        if all(run.passed for run in repeats):
            unjudged = _why_unjudged(unit) if unit else "it has no measurement"
        values = [run.value for run in repeats]
        spread = median_repeat(repeats, lambda run: run.value).spread
        result = Result(
            label, name or abbreviated(digest), unit, repeats[-1].observed_at, values, spread, unjudged
        )
        sought = first.sought._replace(implementation=name, gpu=self.gpus.get(first.sought.environment))
        return _Offered(result, sought, project)

    def _labels(self, cases: list[Sought]) -> list[str]:
        """For results that have no series, and so no stored label."""
        namesakes = [self._namesake(case) for case in cases]
        by_title: defaultdict[str, dict[Namesake, None]] = defaultdict(dict)
        for namesake in namesakes:
            by_title[namesake.title][namesake] = None
        label_of = {
            namesake: label
            for same in by_title.values()
            for namesake, label in zip(same, labels_of(list(same)), strict=True)
        }
        return [label_of[namesake] for namesake in namesakes]

    def _namesake(self, case: Sought) -> Namesake:
        workload, protocol = self._manifest(case.workload), self._manifest(case.protocol)
        operation = self._manifest(workload.spec["operationSpecDigest"]) if workload else None
        fixed = shapes.constant_axes(operation.spec) if operation else {}
        axes = {
            axis: size
            for axis, size in (workload.spec.get("axes", {}) if workload else {}).items()
            if axis not in fixed
        }
        subject = operation.title if operation else f"Workload {abbreviated(case.workload, 8)}"
        title = group_title(subject, axes, self.gpus.get(case.environment, ""))
        specs = (
            canonical_json(each.spec).decode() if each else None for each in (operation, workload, protocol)
        )
        return Namesake(
            case.workload, title, case.metric or "failed", case.statistic or "", case.unit or "", *specs
        )

    def _manifest(self, digest: str) -> Manifest | None:
        return stored_manifest(text) if (text := self.manifests.get(digest)) else None


def _run(manifest: Manifest) -> _Run:
    spec = manifest.spec
    primary, status = primary_measurement(spec), RunStatus(spec["status"])
    sought = Sought(
        manifest.digest,
        spec["implementationDigest"],
        None,
        spec["workloadDigest"],
        spec["protocolDigest"],
        spec["environmentDigest"],
        None,
        *((primary.metric, primary.statistic, primary.unit) if primary else (None, None, None)),
    )
    spread = checks.spread_of(all_measurements(spec)) if primary else None
    at = parse_instant(spec["observedAt"])
    return _Run(sought, at, status is RunStatus.PASSED, sort_value(status, primary), spread)


def _latest_of_each_metric(runs: list[_Run]) -> Iterator[list[_Run]]:
    """Each list starts with a run that names the metric, if any does. A failure with no value counts in all."""
    by_metric: defaultdict[tuple[str | None, ...], list[_Run]] = defaultdict(list)
    for run in runs:
        if run.sought.metric:
            by_metric[run.sought.metric, run.sought.statistic, run.sought.unit].append(run)
    failures = [run for run in runs if not run.sought.metric and not run.passed]
    for own in [*by_metric.values()] or [failures or runs]:
        candidates = own + failures if by_metric else own
        instant = max(run.observed_at for run in candidates)
        latest = [run for run in candidates if run.observed_at == instant]
        yield latest if latest[0] in own else [own[0], *latest]
