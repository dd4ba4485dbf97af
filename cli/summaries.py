"""Printing what an import did, or would do."""

from collections import Counter

from ..catalog.digests import Json
from ..ingest.summary import Summary
from ..schema.types.intake import PreviewedRun
from .terminal import remark, show


def _counts(counts: Counter[str]) -> str:
    ordered = sorted((+counts).items(), key=lambda pair: pair[0] != "runs")
    return ", ".join(f"{count:,} {kind.removesuffix('s') if count == 1 else kind}" for kind, count in ordered)


def show_summary(summary: Summary, *, dry_run: bool = False) -> None:
    for warning in summary.warnings:
        remark(f"Warning: {warning}")
    for line in summary.problem_lines():
        remark(f"Skipped as invalid: {line}")
    show(f"{'Would add' if dry_run else 'Added'}: {_counts(summary.added) or 'nothing'}.")
    if runs := summary.added["runs"]:
        show(f"Of the new runs: {summary.ranked:,} ranked, {runs - summary.ranked:,} unranked.")
    if summary.superseded:
        show(f"Superseded by later records: {_counts(Counter(runs=summary.superseded))}.")
    if +summary.unchanged:
        show(f"Unchanged: {_counts(summary.unchanged)}.")
    for reason, count in summary.skipped.items():
        show(f"Skipped {reason}: {count:,}.")
    if summary.problem_count:
        show(f"Skipped as invalid: {summary.problem_count:,}.")


def placement_of(run: PreviewedRun) -> Json:
    nearest = run.nearest_group
    return {
        "digest": run.digest,
        "title": run.title,
        "value": run.primary.display if run.primary else None,
        "group": {"id": run.group.id(), "title": run.group.title()} if run.group else None,
        "rank": run.rank,
        "ratioToLeader": run.ratio_to_leader,
        "nearestGroup": {"id": nearest.id(), "title": nearest.title()} if nearest else None,
        "differences": [
            {"section": item.section.name, "path": item.path, "run": item.run, "baseline": item.baseline}
            for item in run.differences
        ],
    }


def show_placement(placement: Json) -> None:
    if placement["rank"]:
        ratio = placement["ratioToLeader"]
        where = f"rank {placement['rank']} in {placement['group']['title']}" + (
            f", {ratio:.2f}× today's #1" if ratio else ""
        )
    elif placement["group"] or not placement["value"]:
        where = "unranked"
    else:
        nearest = placement["nearestGroup"]
        where = "in a group that the catalog doesn't have yet" + (
            f"; the nearest is {nearest['title']}, which differs in:" if nearest else ""
        )
    show(f"{placement['title']}: {placement['value'] or 'no measurement'}, {where}")
    for item in placement["differences"][:5]:
        ours, theirs = ("absent" if value is None else value for value in (item["run"], item["baseline"]))
        show(f"    {item['section'].lower()} {item['path']}: {ours} here, {theirs} there")
    if (more := len(placement["differences"]) - 5) > 0:
        show(f"    and {more} more")
