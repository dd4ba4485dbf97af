"""`make bench-check`: the false alarms and catches of the check on a real history, beside simple rules."""

import argparse
import asyncio
import csv
import io
import json
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import fmean, median, stdev
from typing import NamedTuple

from kernelrank.catalog.checks import Case, CheckVerdict, judge
from kernelrank.catalog.trends import Point, Trend
from kernelrank.db.database import open_database
from kernelrank.db.migrate import migrate
from kernelrank.ingest.files.documents import Document
from kernelrank.ingest.publish import publish
from kernelrank.schema.context import Catalog
from kernelrank.schema.execution import Service
from kernelrank.schema.root import schema

from .databases import databases_in
from .serving import REAL_DATA

HISTORY = REAL_DATA / "series" / "cudajl-history.csv"
SLOWDOWN = 1.2
HELD_NIGHTS = 5
_FIRST_SCORED = 30
_NOT_BENCHMARKS = {"commit", "commit_time", "run_time_ms", "subject", "time"}
_FIRST_NIGHT = datetime(2000, 1, 1, tzinfo=UTC)
_CHECK = """query($text: String!) {
    check(documents: [{name: "night.csv", content: $text}]) {
        results { implementation verdict } userErrors { message }
    }
}"""

# Each benchmark's sort value at each commit, if it has one.
History = Mapping[str, Sequence[float | None]]
# A benchmark and the index of a commit.
Place = tuple[str, int]
# Whether a value is slower than the values before it.
Rule = Callable[[Sequence[float], float], bool]


class Alarms(NamedTuple):
    """The places that are called slower as they were measured, and after the slowdown."""

    as_measured: set[Place]
    slowed: set[Place]


class Score(NamedTuple):
    """In percent."""

    false_alarms: float
    caught: float
    commits_failed: float


def read_history(path: Path, higher_is_better: bool = False) -> History:
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    sign = -1 if higher_is_better else 1
    names = [name for name in rows[0] if name not in _NOT_BENCHMARKS]
    return {name: [sign * float(row[name] or 0) or None for row in rows] for name in names}


def quiet_places(history: History) -> set[Place]:
    """The level is the same on both sides, so nothing lasting happened there."""
    places = set()
    for name, values in history.items():
        points = [(commit, value) for commit, value in enumerate(values) if value]
        sizes = [abs(value) for _, value in points]
        for i in range(_FIRST_SCORED, len(points) - 6):
            if 1 / 1.03 < median(sizes[i + 1 : i + 6]) / median(sizes[i - 5 : i]) < 1.03:
                places.add((name, points[i][0]))
    return places


def score(alarms: Alarms, quiet: set[Place]) -> Score:
    false = alarms.as_measured & quiet
    return Score(
        100 * len(false) / len(quiet),
        100 * len(alarms.slowed & quiet) / len(quiet),
        100 * len({commit for _, commit in false}) / len({commit for _, commit in quiet}),
    )


def _worse(value: float, factor: float) -> float:
    return value * factor if value > 0 else value / factor


def _over_the_last(before: Sequence[float], value: float) -> bool:
    return value > _worse(before[-1], 1.05)


def _over_the_mean(points: int, deviations: float, before: Sequence[float], value: float) -> bool:
    return value > fmean(before[-points:]) + deviations * stdev(before[-points:])


def _verdict(trend: Trend, value: float) -> CheckVerdict:
    return judge(Case(value, 0, trend), None).verdict


def replay(history: History, places: set[Place]) -> tuple[Alarms, list[float]]:
    """The check's alarms, and the percentage of slowdowns that it reports on each night that they last.

    A regression that was open before the slowdown began doesn't count as a report of it.
    """
    alarms, held = Alarms(set(), set()), [0] * HELD_NIGHTS
    for name, values in history.items():
        trend, points = Trend(), [Point(at, 0, at, value) for at, value in enumerate(values) if value]
        for index, point in enumerate(points):
            if (place := (name, point.run)) in places:
                for found, factor in zip(alarms, (1, SLOWDOWN), strict=True):
                    if _verdict(trend, _worse(point.value or 0, factor)) is CheckVerdict.SLOWER:
                        found.add(place)
                slowed = Trend.loads(trend.dumps())
                for night, later in enumerate(points[index : index + HELD_NIGHTS]):
                    value = _worse(later.value or 0, SLOWDOWN)
                    verdict, *_, regression = judge(Case(value, 0, slowed), None)
                    held[night] += verdict is CheckVerdict.SLOWER or (regression or 0) >= point.run
                    slowed.add(later._replace(value=value))
            trend.add(point)
    return alarms, [round(100 * count / len(places), 1) for count in held]


_SIMPLE_RULES: dict[str, Rule] = {
    "5% over the point before": _over_the_last,
    # Student's t at 0.99 with 63 degrees of freedom.
    "Mean of 64 plus t(0.99) deviations": partial(_over_the_mean, 64, 2.387),
    "Mean of 100 plus 5 deviations": partial(_over_the_mean, 100, 5),
}


def alarms_of(rule: Rule, history: History, places: set[Place]) -> Alarms:
    alarms = Alarms(set(), set())
    for name, commit in places:
        *before, value = filter(None, history[name][: commit + 1])
        for found, tried in zip(alarms, (value, _worse(value, SLOWDOWN)), strict=True):
            if rule(before, tried):
                found.add((name, commit))
    return alarms


def _night(history: History, commit: int, factor: float = 1) -> str:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["operation", "implementation", "project", "revision", "gpu", "date", "value", "unit"])
    date = (_FIRST_NIGHT + timedelta(days=commit)).isoformat()
    for number, values in enumerate(history.values()):
        if value := values[commit]:
            # Times are stored in whole nanoseconds, so any history keeps its digits as microseconds.
            measured = abs(_worse(value, factor)), "us" if value > 0 else "GB/s"
            table.writerow([f"op{number}", f"k{number}", "scored", f"r{commit}", "H100", date, *measured])
    return text.getvalue()


async def alarms_through_the_api(url: str, history: History, places: set[Place]) -> Alarms:
    """Each commit is checked as it is and with all its results slowed, and is then published."""
    alarms, commits = Alarms(set(), set()), {commit for _, commit in places}
    names = {f"k{number}": name for number, name in enumerate(history)}
    await migrate(url)
    async with open_database(url) as database:
        service = Service(schema, Catalog(database))
        for commit in range(max(commits) + 1):
            for found, factor in zip(alarms, (1, SLOWDOWN), strict=True) if commit in commits else ():
                answer = await service.query(_CHECK, {"text": _night(history, commit, factor)}, None)
                if errors := answer.get("errors") or answer["data"]["check"]["userErrors"]:
                    raise SystemExit(f"The check of commit {commit} failed: {errors}")
                slower = [each for each in answer["data"]["check"]["results"] if each["verdict"] == "SLOWER"]
                found.update((names[each["implementation"]], commit) for each in slower)
            if any(values[commit] for values in history.values()):
                await publish(database.primary, [Document.holding("night.csv", _night(history, commit))])
    return alarms


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.check", description=__doc__)
    parser.add_argument(
        "history",
        type=Path,
        nargs="?",
        default=HISTORY,
        help="a CSV file with a row for each commit, oldest first, and a column for each benchmark",
    )
    parser.add_argument("--higher-is-better", action="store_true", help="the values are rates")
    parser.add_argument("--quick", action="store_true", help="call the rule directly, with no database")
    options = parser.parse_args()
    if not options.history.is_file():
        parser.error(f"{options.history} is not a file. Name a history.")
    history = read_history(options.history, options.higher_is_better)
    if not (quiet := quiet_places(history)):
        parser.error(f"{options.history} has no quiet point after its first {_FIRST_SCORED}.")
    scores = {name: score(alarms_of(rule, history, quiet), quiet) for name, rule in _SIMPLE_RULES.items()}
    alarms, held = replay(history, quiet)
    scores["The check, one result at a time"] = score(alarms, quiet)
    if not options.quick:
        with databases_in(None) as databases:
            alarms = asyncio.run(alarms_through_the_api(databases.empty("checked"), history, quiet))
        scores["The check, whole commits through the API"] = score(alarms, quiet)
    print(f"{options.history.name}: {len(quiet):,} quiet points\n")
    print("| Rule | False alarms | Caught | Commits with a false alarm |\n|---|---|---|---|")
    for name, each in scores.items():
        print(f"| {name} | {each.false_alarms:.2f}% | {each.caught:.1f}% | {each.commits_failed:.1f}% |")
    *_, check = scores.values()
    figures = {f"{name}_percent": round(value, 2) for name, value in check._asdict().items()}
    print(json.dumps({"quiet_points": len(quiet), **figures, "held_percent": held}))


if __name__ == "__main__":
    main()
