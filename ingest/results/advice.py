"""Advice: ways to read a document in which rivals meet. Each is tried on its rows, and none is ever applied."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from math import log
from statistics import fmean
from typing import NamedTuple

from ...catalog.errors import Invalid
from ...catalog.manifests import RunStatus
from ..items import Problem, Remark
from ..options import ReadOptions, Suggestion
from .names import NO_VALUE, clipped, is_private
from .result import Result
from .roles import NAMES, Cells, Roles
from .runs import metric_of

PLACEHOLDER = "NAME"
MOST_CELLS = 100_000
_MOST_TRIED = 8
MOST_PRINTED = 3
_SEPARATING = ("operation", "gpu", "dtype", "harness", "driver", "cuda", "metric", "statistic", "axis")

# Rows can't show that `relu` and `gelu` are different work, and that `naive` and `tiled` are not. So these names
# and words only ever rule a reading out: what they describe is never offered as a label or as an implementation.
_NAMES_THE_WORK = re.compile(
    r"^([a-z]{1,2}\d?|arg\d+|(n|num|d)_\w+)$|type|^trans|size|shape|len(gth)?$|elements|points|(^|_)("
    r"dims?|batch|seq|hidden|heads?|tokens|rows?|cols?|columns|width|height|depth|channels|nnz|nodes|edges|grid|window"
    r"|radius|stride|steps|bytes|[kmg]i?b|sparsity|density|dropout|alpha|beta|eps|scale|causal|mask|layout|order|mode"
    r"|pass|direction|phase|precision|op|operation|operator|act|activation|reduction|distribution|pattern|model|layer"
    r"|problem|case|workload|input|data|dataset|matrix|graph|image|file|metric|status|full_name)($|_)"
)
NAMES_A_TYPE = re.compile(
    r"(?i)(torch\.|std::|cutlass::|(__)?nv_|__)?"
    r"(bool|char|short|long|u?int\d*(_t)?|unsigned( \w+)?|size_t|b?float\d*\w*|double|half\w*|(bf|fp|tf|[fiuc])\d+\w*"
    r"|complex.*)"
)
_PHASE = re.compile(r"h2d|d2h|htod|dtoh|memcpy|transfer|alloc|init|setup|warmup")
_WORD_OF_THE_WORK = re.compile(
    r"true|false|tiny|small|medium|big|large|huge|fwd|bwd|forward|backward|prefill|decode"
    rf"|total|e2e|end|{_PHASE.pattern}"
)
# A name such as `block_size` is the kernel's, although it sounds like a size.
_NAMES_THE_KERNEL = re.compile(
    r"block|tile|warp|stage|thread|unroll|split_?k|^grid_size$|^reg(s|isters)|smem|shared"
)
# Where two columns could each name the rivals, one with such a name comes first.
_NAMES_THE_RIVALS = re.compile(
    "|".join((*NAMES["implementation"], "algo|method|backend|lib|framework|^version"))
)
_SHAPE = re.compile(r"[(\[]?\d+([x×*, ]+\d+)+[)\]]?")

Levels = list[int]


def names_the_work(key: str) -> bool:
    return bool(_NAMES_THE_WORK.search(key)) and not _NAMES_THE_KERNEL.search(key) and key not in ("ms", "us")


def names_the_rivals(key: str) -> bool:
    return bool(_NAMES_THE_RIVALS.search(key))


def is_a_phase(key: str) -> bool:
    return any(map(_PHASE.fullmatch, key.split("_")))


def words_in(name: str) -> list[str]:
    """`gemmFwd_v2` has the words gemm, fwd and v2."""
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def work_in(name: str) -> frozenset[str]:
    words = words_in(name)
    return frozenset(
        word for word in words if _WORD_OF_THE_WORK.fullmatch(word) or NAMES_A_TYPE.fullmatch(word)
    )


def differ_in_work(names: Collection[str]) -> bool:
    """Whether they hold different types or passes, or each a different size. A list of numbers is a tile."""
    sizes = {
        tuple(re.findall(r"\d{3,}|\d+[km]b?\b", name.lower())) if "," not in name else () for name in names
    }
    return len(set(map(work_in, names)) - {frozenset()}) > 1 or (len(sizes) > 1 and all(sizes))


def _levels(*columns: Iterable[Hashable]) -> Levels:
    """For each row, a number that it shares with the rows that have the same cells."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(cells, len(numbers)) for cells in zip(*columns, strict=True)]


def _count(*columns: Iterable[Hashable]) -> int:
    return len(set(zip(*columns, strict=True)))


def _with_rivals(groups: Levels, kernels: Levels) -> int:
    """How many rows share their group with another kernel."""
    first = dict(zip(groups, kernels, strict=True))
    contested = {group for group, kernel in zip(groups, kernels, strict=True) if first[group] != kernel}
    return sum(group in contested for group in groups)


class Sample:
    """The first rows of a document, by column. `number_in` reads a cell as the document writes numbers."""

    def __init__(self, rows: Sequence[Cells], roles: Roles, number_in: Callable[[str], float | None]) -> None:
        self.roles, self._size = roles, len(rows)
        self.cells = {key: [row.get(key, "") for row in rows] for key in roles.titles}
        self.texts = {key: {*cells} - NO_VALUE for key, cells in self.cells.items()}
        # None where a cell holds no number.
        self.numbers = {key: list(map(number_in, cells)) for key, cells in self.cells.items()}

    def amounts(self, key: str) -> list[float]:
        return [number for number in self.numbers[key] if number is not None]

    def is_numeric(self, key: str) -> bool:
        return 2 * len(self.amounts(key)) >= max(sum(cell in self.texts[key] for cell in self.cells[key]), 1)

    def is_whole(self, key: str) -> bool:
        return all(amount == int(amount) for amount in self.amounts(key)) and not self._has_a_sign(key)

    def _has_a_sign(self, key: str) -> bool:
        return any(text.endswith(("%", "x", "×")) for text in self.texts[key])

    def describes_the_work(self, key: str) -> bool:
        if _NAMES_THE_KERNEL.search(key) or _NAMES_THE_RIVALS.search(key) or not self.texts[key]:
            return False
        # `m` is a size, and `v2` over fractions is not.
        if names_the_work(key) and (len(key) > 2 or key == "p" or self.is_whole(key)):
            return True
        if self.is_numeric(key):
            amounts = self.amounts(key)
            return max(amounts) > 100 and all(each % 32 == 0 or each % 50 == 0 for each in amounts)
        return all(_SHAPE.fullmatch(text) or work_in(text) == {*words_in(text)} for text in self.texts[key])

    def follows_from(self, key: str, others: Sequence[str]) -> bool:
        columns = [[""] * self._size, *(self.cells[other] for other in others)]
        return _count(*columns, self.cells[key]) == _count(*columns)

    def is_a_share(self, key: str) -> bool:
        """Percentages that add up to 100 show that the rows are the parts of one program, as in a profile."""
        is_percent = (
            "percent" in key or "pct" in key or "%" in self.roles.titles[key] + "".join(self.texts[key])
        )
        return is_percent and 99 <= sum(self.amounts(key)) <= 101

    def kernel_columns(self, keys: Iterable[str], value: str | None) -> list[str]:
        """Those that could name rivals, the likeliest first: a kernel changes a value less than its work does."""

        def could_name(key: str) -> bool:
            is_named_so = _NAMES_THE_RIVALS.search(key) or _NAMES_THE_KERNEL.search(key) or key == "kernel"
            is_text = not self.amounts(key) or (is_named_so and self.is_whole(key))
            return len(self.texts[key]) > 1 and bool(is_text) and not self.describes_the_work(key)

        def order(key: str) -> tuple[float, ...]:
            by_level = defaultdict[str, list[float]](list)
            for cell, number in zip(self.cells[key], self.numbers.get(value or "", ()), strict=False):
                by_level[cell] += [log(number)] if number and number > 0 else []
            means = [fmean(logs) for logs in by_level.values() if logs] or [0]
            is_a_kind = any(self.follows_from(key, [each]) > self.follows_from(each, [key]) for each in found)
            is_tuning = bool(_NAMES_THE_KERNEL.search(key))
            return (
                not _NAMES_THE_RIVALS.search(key),
                "kernel" not in key,
                is_tuning,
                is_a_kind,
                max(means) - min(means),
            )

        found = list(islice(filter(could_name, keys), _MOST_TRIED))
        return sorted(found, key=order)

    def reading(self, naming: Sequence[str], others: Sequence[str], measured: Collection[str]) -> ReadOptions:
        """With the `naming` columns as the implementation, what each of the `others` is. `measured` are labels."""
        roles, cells, naming = self.roles, self.cells, list(naming)
        nothing = [0] * self._size
        axes = [key for key in others if key not in measured and self.describes_the_work(key)]
        separating = [key for role in _SEPARATING for key in roles.columns[role] if key not in naming]
        groups = _levels(nothing, *(cells[key] for key in (*separating, *axes) if key in cells))
        named = (*roles.columns["implementation"], *roles.columns["project"], *naming)
        kernels = _levels(nothing, *(cells[key] for key in named))
        labels, undecided = [], [key for key in others if key not in axes]
        for key in sorted(
            undecided, key=lambda key: (key in measured, not self.is_whole(key), len(self.texts[key]))
        ):
            parted = _levels(groups, cells[key])
            parts_a_kernel = _count(parted, kernels) > _count(groups, kernels)
            before, after = _with_rivals(groups, kernels), _with_rivals(parted, kernels)
            if naming and parts_a_kernel and after < before and _NAMES_THE_KERNEL.search(key):
                naming.append(key)
                kernels = _levels(kernels, cells[key])
            elif not (parts_a_kernel and after == before > 0) and (
                key in measured or self._is_a_label(key, parts_a_kernel, before, after)
            ):
                labels.append(key)
            else:
                axes.append(key)
                groups = parted
        private = [key for key in labels if any(is_private(key, text) for text in self.texts[key])]
        return ReadOptions(
            columns=tuple(("implementation", roles.title(key)) for key in naming),
            axes=tuple(roles.title(key) for key in others if key in axes),
            labels=tuple(roles.title(key) for key in others if key in labels and key not in private),
            ignored_columns=tuple(map(roles.title, private)),
        )

    def _is_a_label(self, key: str, parts_a_kernel: bool, before: int, after: int) -> bool:
        """`before` and `after` count the rows with rivals, without the column as an axis and with it."""
        if self.is_a_share(key):
            return True
        if self.is_numeric(key) and not self.is_whole(key):
            # A setting is written with few digits, and a result follows from the other columns.
            is_precise = any(float(f"{amount:.3g}") != amount for amount in self.amounts(key))
            varies = len(self.texts[key]) > 1
            return after < before or is_precise or self._has_a_sign(key) or (varies and not parts_a_kernel)
        if parts_a_kernel or after == before:
            return False
        # It follows from the kernel. Text may be a kind of work that several kernels share.
        is_an_alias = any(self.texts[key] <= self.texts[other] for other in self.texts if other != key)
        return self.is_numeric(key) or not ((after and not is_an_alias) or differ_in_work(self.texts[key]))


class Outcome(NamedTuple):
    """What a reading gives. `contests` holds the rivals of each group that has several."""

    contests: list[list[str]]
    groups: int
    results: int
    # Results that have a rival, and those that fall together with another one of their kernel.
    with_rivals: int
    repeats: int
    refused: int

    @staticmethod
    def of(read: Iterable[Result | Remark]) -> "Outcome":
        groups = defaultdict[object, list[tuple[object, ...]]](list)
        refused = 0
        for each in read:
            refused += isinstance(each, Problem)
            if not isinstance(each, Result) or each.status is not RunStatus.PASSED:
                continue
            value, work = each.ranked, (each.operation.casefold(), repr(sorted(each.settings.items())))
            method = (each.harness, each.timer, metric_of(value), value.statistic)
            group = groups[work, each.dtype, each.gpu, each.driver, each.cuda, method]
            group.append((each.implementation, each.project, each.revision, each.date))
        rivals = [(runs, [*dict.fromkeys(run[:2] for run in runs)]) for runs in groups.values()]
        return Outcome(
            [[str(name) for name, _ in kernels] for _, kernels in rivals if len(kernels) > 1],
            len(groups),
            sum(map(len, groups.values())),
            sum(len(runs) for runs, kernels in rivals if len(kernels) > 1),
            sum(len(runs) - len(set(runs)) for runs in groups.values()),
            refused,
        )

    @property
    def is_doubtful(self) -> bool:
        return any(map(differ_in_work, self.contests[:100]))

    def __str__(self) -> str:
        repeats = f", and {_counted(self.repeats, 'repeat')}" if self.repeats else ""
        repeats += f", and {_counted(self.refused, 'row')} to mend" if self.refused else ""
        if not self.contests:
            return f"{_counted(self.groups, 'group')} with one kernel and no rival{repeats}"
        sizes = sorted({len(names) for names in self.contests})
        size = f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else sizes[0]
        names = list(dict.fromkeys(name for names in self.contests for name in names))
        listed = ", ".join(clipped(name, 40) for name in names[:8]) + (", …" if len(names) > 8 else "")
        doubt = ", which their names put in doubt" if self.is_doubtful else ""
        alone = f" and {count:,} with no rival" if (count := self.groups - len(self.contests)) else ""
        groups = _counted(len(self.contests), "group")
        return f"{groups} of {size} rivals{alone}{repeats}, if {listed} do the same work{doubt}"


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


Trial = Callable[[ReadOptions], Iterable[Result | Remark]]


def tried(
    readings: Iterable[ReadOptions], roles: Roles, read: Trial
) -> Iterator[tuple[ReadOptions, Outcome]]:
    """Those that the reader accepts, with what they give."""
    seen: list[ReadOptions] = []
    for reading in readings:
        if reading not in seen and len(seen) < _MOST_TRIED:
            seen.append(reading)
            # Any unit shows which rivals meet.
            unit = {"unit": "ms"} if reading.settings.get("unit") == PLACEHOLDER else {}
            with suppress(Invalid):
                trial = replace(reading, settings=reading.settings | unit).over(roles.options)
                yield reading, Outcome.of(read(trial))


def best(outcomes: Iterable[tuple[ReadOptions, Outcome]]) -> list[Suggestion]:
    """A reading in which most results have rivals comes before one with none, and that before a doubtful one."""

    def flaws(outcome: Outcome) -> tuple[bool, ...]:
        is_sparse = 2 * outcome.with_rivals < outcome.results
        return not outcome.results, outcome.is_doubtful, not outcome.contests, is_sparse, outcome.repeats > 0

    ordered = sorted(outcomes, key=lambda each: flaws(each[1]))[:MOST_PRINTED]
    return [Suggestion(options, str(outcome) if outcome.results else "") for options, outcome in ordered]


def with_rivals(outcomes: Iterable[tuple[ReadOptions, Outcome]]) -> list[Suggestion]:
    return best(each for each in outcomes if each[1].contests and not each[1].is_doubtful)


def warn_of_lone_kernels(roles: Roles, suggestions: Sequence[Suggestion]) -> None:
    if suggestions:
        roles.warn("every kernel is alone in its group. With more options, rivals would meet:", *suggestions)
