"""The check of some documents against others, with no catalog."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...catalog.check_report import CheckReport, MissingSeries
from ...catalog.checks import Case, judge
from ...catalog.errors import Invalid
from ...catalog.projects import name_key
from ...catalog.series import DEFAULT_MAINLINE, median_repeat
from ...catalog.trends import Point, Trend
from .. import items
from ..files.documents import Document
from ..options import ReadOptions
from ..results.tools import merged_programs
from ..stream import Stream
from ..summary import ImportRefused, Summary
from .check import judged_result
from .offered_results import Offered, offered_in

# Which side came first is given, so a file needs no date.
_UNDATED = ReadOptions(settings={"date": "2000-01-01T00:00Z"})


def compare(
    base: Sequence[Document], head: Sequence[Document], threshold: float | None
) -> tuple[CheckReport, list[str]]:
    """`base` stands for the baseline of a check."""
    (before, read_before), (after, read_after) = _read(base), _read(head)
    by_case = defaultdict[tuple[str | None, ...], list[Offered]](list)
    for each in before:
        by_case[_case_of(each)].append(each)
    environments = list(dict.fromkeys(each.sought.environment for each in (*before, *after)))
    report, compared = CheckReport(baseline=read_before.documents[0]), set[int]()
    for offered in after:
        # A failure with no value names no metric, and stands for all.
        metrics = (_metric_of(offered), None)
        alike = [each for each in by_case[_case_of(offered)] if not metrics[0] or _metric_of(each) in metrics]
        compared.update(map(id, alike))
        if len(programs := offered.programs.union(*(each.programs for each in alike))) > 1:
            read_after.note(
                merged_programs(items.Place(read_after.documents[0]), offered.result.label, programs)
            )
            raise ImportRefused(read_after)
        points = [Point(0, environments.index(each.sought.environment), 0, _value_of(each)) for each in alike]
        case = Case(
            _value_of(offered),
            environments.index(offered.sought.environment),
            Trend(),
            offered.result.spread,
            [value for value in offered.result.values if value],
            next((each.result.spread for each in alike), None),
            points,
        )
        report.results.append(
            judged_result(offered.result, None, case, judge(case, threshold), DEFAULT_MAINLINE)
        )
    measured = (each for each in before if each.sought.metric or not each.result.unjudged)
    missing = [each.result for each in measured if id(each) not in compared]
    report.missing = [MissingSeries("", each.implementation, each.label) for each in missing]
    report.missing_count = len(missing)
    if not compared:
        report.cause = "No result is on both sides. Their kernels, their work or their GPUs differ."
    return report, list(dict.fromkeys(map(str, (*read_before.notices, *read_after.notices))))


def _read(documents: Sequence[Document]) -> tuple[list[Offered], Summary]:
    dated = [replace(each, defaults=(each.defaults or ReadOptions()).over(_UNDATED)) for each in documents]
    stream = Stream(dated, ReadOptions(), skip_invalid=False)
    offered = [each for batch in offered_in(stream) for each in batch]
    if stream.summary.problems:
        raise ImportRefused(stream.summary)
    if not offered:
        raise Invalid(f"{documents[0].name if documents else 'A folder'} holds no result to compare.")
    return offered, stream.summary


def _case_of(offered: Offered) -> tuple[str | None, ...]:
    sought, project = offered.sought, offered.project
    kernel = (
        (name_key(project.name), offered.result.implementation.lower())
        if project
        else (sought.implementation_digest,)
    )
    return *kernel, sought.workload, sought.protocol, sought.gpu


def _metric_of(offered: Offered) -> tuple[str | None, ...] | None:
    sought = offered.sought
    return (sought.metric, sought.statistic, sought.unit) if sought.metric else None


def _value_of(offered: Offered) -> float | None:
    return median_repeat(offered.result.values, lambda value: value)
