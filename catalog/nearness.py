"""How near a measured shape is to the one that was asked for. No measured value takes part in this."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from math import asinh
from typing import NamedTuple

MOST_EXACT = 100
MOST_NEARBY = 10


class Mismatch(NamedTuple):
    name: str
    requested: str
    measured: str | None


class Fit(NamedTuple):
    """A group against a request. `sides` has, for each axis asked for, -1 or 1 where the group lies below or above."""

    group: int
    # Equal for groups that differ only in their axes.
    kin: Hashable
    mismatches: tuple[Mismatch, ...]
    sides: tuple[int, ...]
    order: tuple[float, ...]


def fit_of(
    group: int,
    kin: Hashable,
    cases: Sequence[Mapping[str, float]],
    is_suite: bool,
    wanted: Mapping[str, float],
    others: Sequence[Mismatch],
) -> Fit:
    """Fewer mismatches are nearer, and then a smaller ratio of sizes. A suite stands by its nearest case."""
    case = min(cases, key=lambda each: _distance(each, wanted))
    differing = [name for name, size in wanted.items() if case.get(name) != size]
    mismatches = [
        Mismatch(name, _size(wanted[name]), _size(case[name]) if name in case else None) for name in differing
    ]
    if is_suite and wanted:
        mismatches.append(Mismatch("workload", "one shape", f"the average of a suite of {len(cases)} cases"))
    sides = tuple(
        (case.get(name, size) > size) - (case.get(name, size) < size) for name, size in wanted.items()
    )
    _, unmeasured, ratio = _distance(case, wanted)
    return Fit(group, kin, (*mismatches, *others), sides, (unmeasured, len(mismatches), is_suite, ratio))


def _distance(case: Mapping[str, float], wanted: Mapping[str, float]) -> tuple[int, int, float]:
    # asinh is a logarithm for sizes, and also takes zero and less.
    ratios = [abs(asinh(case[name]) - asinh(size)) for name, size in wanted.items() if name in case]
    return len(wanted) - ratios.count(0), len(wanted) - len(ratios), sum(ratios)


def _size(size: float) -> str:
    return str(int(size)) if size == int(size) and abs(size) < 1e18 else repr(size)


def nearest(fits: Iterable[Fit]) -> list[Fit]:
    """The exact ones. With none: for each kin the nearest on each side, and of those the nearest few.

    Fits that are equally near keep their order.
    """
    ordered = sorted(fits, key=lambda fit: fit.order)
    if exact := [fit for fit in ordered if not fit.mismatches]:
        return exact[:MOST_EXACT]
    on_each_side: dict[Hashable, Fit] = {}
    for fit in ordered:
        on_each_side.setdefault((fit.kin, fit.sides), fit)
    near = list(on_each_side.values())
    chosen = near[:MOST_NEARBY]
    opposite = tuple(-side for side in near[0].sides) if near else ()
    # Many groups on one side must not hide the other side.
    if all(fit.sides != opposite for fit in chosen):
        chosen[-1:] = [fit for fit in near if fit.sides == opposite][:1] or chosen[-1:]
    return chosen
