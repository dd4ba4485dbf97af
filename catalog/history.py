"""How a run's rank moved, by the OBSERVED clock."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import MAXYEAR, datetime
from itertools import groupby
from math import inf
from typing import NamedTuple

from .ranking import NO_INTERVAL, Interval, ladder_of


class Step(NamedTuple):
    """A run is observed or reinstated (+1), or is withdrawn (-1). It stands while its steps sum to 1."""

    at: datetime
    change: int
    run: str
    value: float
    interval: Interval


class RankChange(NamedTuple):
    at: datetime
    rank: int | None
    overtaken_by: str | None


def rank_history(
    run: str, value: float, steps: Sequence[Step], overlaps_tie_until: datetime | None
) -> Iterator[RankChange]:
    """`steps` are in order of time. `overlaps_tie_until` is None for a group where intervals never tie."""
    if overlaps_tie_until and overlaps_tie_until.year < MAXYEAR:
        # The run that ends the ties moves ranks, even if it is worse than this one.
        steps = sorted([*steps, Step(overlaps_tie_until, 0, "", inf, NO_INTERVAL)], key=lambda step: step.at)
    balance: Counter[str] = Counter()
    standing: dict[str, Step] = {}
    runs_with: Counter[float] = Counter()
    rank = None
    for at, group in groupby(steps, key=lambda step: step.at):
        arrivals = []
        for step in group:
            if step.value > value:
                continue
            balance[step.run] += step.change
            if balance[step.run] == 1 and step.run not in standing:
                standing[step.run] = step
                runs_with[step.value] += 1
                arrivals.append(step)
            elif balance[step.run] < 1 and step.run in standing:
                del standing[step.run]
                runs_with[step.value] -= 1
                if not runs_with[step.value]:
                    del runs_with[step.value]
        if run not in standing:
            now = None
        elif overlaps_tie_until and at < overlaps_tie_until:
            now = ladder_of(
                ((step.value, step.interval) for step in standing.values()), overlaps_tie=True
            ).rank(value)
        else:
            now = len(runs_with)
        if now != rank:
            better = [
                (step.value, step.run) for step in arrivals if step.value < value and step.run in standing
            ]
            yield RankChange(at, now, min(better)[1] if better and rank and now and now > rank else None)
            rank = now
