"""Where unpublished results would rank. This only reads, so anyone may ask."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from asyncpg import Record

from ..catalog.boards import TODAY
from ..catalog.grouping import GroupIdentity, group_of, result_key
from ..catalog.instants import parse_instant
from ..catalog.manifests import Manifest, RunStatus
from ..catalog.measurements import Measurement, primary_measurement, ratio
from ..catalog.ranking import NO_INTERVAL, Interval, Ladder, interval_of, ladder_of, sort_value
from ..db import facts, groups, previews, standings
from ..db.importing.staging import known_suites_sql
from ..db.session import Session
from . import items
from .documents import Document
from .options import ReadOptions
from .publish import missing_condition
from .reading import Stage
from .stream import Stream
from .summary import Summary

MOST_PREVIEWED = 500


@dataclass(slots=True)
class Candidate:
    """`rank` is what it would have with all the others published too, in a group that exists."""

    manifest: Manifest
    place: items.Place
    primary: Measurement | None
    group: GroupIdentity | None
    result_key: UUID | None
    observed_at: datetime
    value: float | None
    rank: int | None = None
    ratio_to_leader: float | None = None


@dataclass(slots=True)
class Preview:
    summary: Summary
    candidates: dict[str, Candidate] = field(default_factory=dict)
    manifests: dict[str, Manifest] = field(default_factory=dict)
    withdrawn: set[str] = field(default_factory=set)

    def take(self, content: Iterable[items.Content]) -> bool:
        """False once it is full."""
        for item in content:
            if isinstance(item, items.Run):
                if len(self.candidates) == MOST_PREVIEWED:
                    self.summary.note(items.Notice(f"Only the first {MOST_PREVIEWED} runs are previewed."))
                    return False
                self.candidates.setdefault(item.manifest.digest, _candidate(item))
            elif isinstance(item, items.Operation | Manifest):
                manifest = item if isinstance(item, Manifest) else item.manifest
                self.manifests[manifest.digest] = manifest
            elif isinstance(item, items.Withdrawal) and item.lifted_at is None:
                self.withdrawn.add(item.run)
        return True


def _candidate(run: items.Run) -> Candidate:
    spec = run.manifest.spec
    primary = primary_measurement(spec)
    group, value = group_of(spec, primary), sort_value(RunStatus(spec["status"]), primary)
    observed_at = parse_instant(spec["observedAt"])
    return Candidate(run.manifest, run.place, primary, group, result_key(spec, group), observed_at, value)


async def preview(session: Session, documents: Sequence[Document], options: ReadOptions) -> Preview:
    stream = await asyncio.to_thread(Stream, documents, options)
    found = Preview(stream.summary)
    for stage in Stage:
        if stage is Stage.RESULTS and stream.needs_suites:
            suites = await session.fetch_facts(known_suites_sql(staged=False))
            await asyncio.to_thread(stream.learn_suites, suites)
        if not await asyncio.to_thread(found.take, stream.items(stage)):
            break
    await _drop_runs_without_conditions(session, found)
    await _rank(session, found)
    return found


async def _drop_runs_without_conditions(session: Session, found: Preview) -> None:
    refused = set()
    for kind, statement in (("protocol", facts.PROTOCOLS), ("environment", facts.ENVIRONMENTS)):
        named = {digest: run.manifest.spec[f"{kind}Digest"] for digest, run in found.candidates.items()}
        stored = {row[0] for row in await facts.fetch_facts(session, statement, list(set(named.values())))}
        for digest, condition in named.items():
            if condition not in stored and condition not in found.manifests:
                found.summary.note(missing_condition(found.candidates[digest].place, kind, condition))
                refused.add(digest)
    found.candidates = {digest: run for digest, run in found.candidates.items() if digest not in refused}


async def _rank(session: Session, found: Preview) -> None:
    runs = list(found.candidates.values())
    held = await previews.fetch_held(
        session, list(found.candidates), [run.result_key for run in runs if run.result_key]
    )
    by_digest = {row["digest"]: row for row in held}
    by_result = {row["result_key"]: row for row in held if row["result_key"]}
    # Of two at one instant, the first to arrive stands.
    newest_first = sorted(runs, key=lambda run: run.observed_at, reverse=True)
    latest = {run.result_key: run for run in reversed(newest_first)}
    ranked: defaultdict[str, list[tuple[Candidate, float, Record | None]]] = defaultdict(list)
    for run in runs:
        stored = by_digest.get(run.manifest.digest) or by_result.get(run.result_key)
        outdated = run.result_key and (
            latest[run.result_key] is not run or (stored and stored["observed_at"] >= run.observed_at)
        )
        if stored and (outdated or run.manifest.digest in by_digest):
            found.summary.note(
                items.Notice("Some results are already in the catalog, and show the rank that they have.")
            )
            if run.group and stored["ranked"]:
                ranked[run.group.digest].append((run, stored["sort_value"], stored))
        elif (
            run.group
            and run.value is not None
            and not outdated
            and run.manifest.digest not in found.withdrawn
        ):
            ranked[run.group.digest].append((run, run.value, stored if stored and stored["ranked"] else None))
    ladders = (
        await standings.fetch_ladders(session, dict.fromkeys(ranked, float("inf")), TODAY) if ranked else {}
    )
    states = await groups.fetch_states(session, list(ladders))
    for digest, ladder in ladders.items():
        _place(ranked[digest], ladder, source_native=states[digest].source_native)


def _place(
    arrivals: list[tuple[Candidate, float, Record | None]], ladder: Ladder, *, source_native: bool
) -> None:
    """Each arrival takes the place of the stored run of its result, where there is one."""
    entries: list[tuple[float, Interval]] = ladder.entries()
    for stored in {stored["digest"]: stored for *_, stored in arrivals if stored}.values():
        entries.remove(
            (stored["sort_value"], (stored["low"], stored["high"]) if ladder.intervals else NO_INTERVAL)
        )
    entries += [(value, interval_of(run.primary)) for run, value, _ in arrivals]
    native = source_native or any("sourceNative" in run.manifest.spec for run, *_ in arrivals)
    joined = ladder_of(entries, overlaps_tie=not native)
    for run, value, _ in arrivals:
        run.rank = joined.rank(value)
        run.ratio_to_leader = ratio(value, ladder.values[0]) if ladder.values else None
