"""What a check found, for people: one line, and a table in Markdown."""

import html
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .checks import CheckVerdict
from .display import display, times
from .measurements import speedup

# A comment on GitHub holds 65,536 characters.
MOST_ROWS = 50
_LONGEST_CELL = 200
_FAILURES = (CheckVerdict.FAILING, CheckVerdict.SLOWER, CheckVerdict.REGRESSED)
_UNJUDGED = (CheckVerdict.INCONCLUSIVE, CheckVerdict.NEW)
_MAY_HIDE_A_FAILURE = (CheckVerdict.SAME, CheckVerdict.NEW)
_ORDER = (*_FAILURES, CheckVerdict.FASTER, *_UNJUDGED, CheckVerdict.SAME)
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
# A space of no width after these keeps a forge from making a mention, a reference or a link.
_LINK_STARTS = re.compile(r"@|#|:(?=\S)|\bwww", re.IGNORECASE)


class JudgedResult(NamedTuple):
    """Values are in `unit`, with no sign for its direction. `series` is a digest."""

    label: str
    implementation: str
    verdict: CheckVerdict
    series: str | None
    unit: str | None
    value: float | None
    expected: float | None
    limit: float | None
    reason: str | None

    @property
    def speedup(self) -> float | None:
        return (
            speedup(self.value, self.expected, self.unit)
            if self.value and self.expected and self.unit
            else None
        )

    def shown(self, value: float | None) -> str | None:
        return display(value, self.unit) if value is not None and self.unit else None


class MissingSeries(NamedTuple):
    series: str
    implementation: str
    label: str


@dataclass(slots=True)
class CheckReport:
    """`missing` holds only the first of `missing_count` series."""

    results: list[JudgedResult] = field(default_factory=list)
    missing: Sequence[MissingSeries] = ()
    missing_count: int = 0
    baseline: str | None = None

    @property
    def passed(self) -> bool:
        return bool(self.results) and not any(result.verdict in _FAILURES for result in self.results)

    @property
    def summary(self) -> str:
        if not self.results:
            return "Nothing was checked."
        counts = Counter(result.verdict for result in self.results)
        judged = ", ".join(f"{counts[each]:,} {each.value}" for each in _ORDER if each not in _UNJUDGED)
        unjudged = ", ".join(f"{counts[each]:,} {each.value}" for each in _UNJUDGED)
        broken = sum(each.value is None and each.verdict in _MAY_HIDE_A_FAILURE for each in self.results)
        judged += f". Broken, and not by this change: {broken:,}" * bool(broken)
        return (
            f"{'Passed' if self.passed else 'Failed'}: {judged}. Not judged: {unjudged}. "
            f"In the baseline and missing here: {self.missing_count:,}."
        )

    @property
    def markdown(self) -> str:
        lines = [f"**{self.summary}**"]
        if not self.results:
            return f"{lines[0]}\n"
        against = "each result's own series" if self.baseline is None else f"revision {_text(self.baseline)}"
        lines += [
            f"\nChecked against {against}.\n",
            "| Verdict | Kernel | Case | Value | Expected | Limit | Speedup |",
            "|---|---|---|--:|--:|--:|--:|",
            *map(
                _row, sorted(self.results, key=lambda each: urgency(each.verdict, each.speedup))[:MOST_ROWS]
            ),
        ]
        if len(self.results) > MOST_ROWS:
            lines.append(f"\nThe table leaves out {len(self.results) - MOST_ROWS:,} more results.")
        if named := self.missing[: MOST_ROWS // 5]:
            lines.append("\nMissing here:\n")
            lines += (f"- Kernel {_text(each.implementation)}: {_text(each.label)}" for each in named)
            lines += [f"- {self.missing_count - len(named):,} more"] * (self.missing_count > len(named))
        return "\n".join(lines) + "\n"


def urgency(verdict: CheckVerdict, gain: float | None) -> tuple[int, float]:
    """Sorts failures first, and within a verdict the largest change."""
    return _ORDER.index(verdict), min(gain, 1 / gain) if gain else 1


def _row(result: JudgedResult) -> str:
    verdict = f"**{result.verdict.name}**" if result.verdict in _FAILURES else result.verdict.name
    cells = (
        f"{verdict}: {result.reason}" if result.reason else verdict,
        *map(_text, (result.implementation, result.label)),
        *(_text(result.shown(value) or "") for value in (result.value, result.expected, result.limit)),
        times(result.speedup) if result.speedup else "",
    )
    return f"| {' | '.join(cells)} |"


def _text(text: str) -> str:
    """As Markdown that shows just these characters."""
    line = "".join(char if char.isprintable() else " " for char in text[:_LONGEST_CELL])
    line += "…" * (len(text) > _LONGEST_CELL)
    unlinked = _LINK_STARTS.sub("\\g<0>\u200b", line)
    return html.escape(_MARKUP.sub(r"\\\g<0>", unlinked), quote=False)
