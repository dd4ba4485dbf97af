"""What an import tells the person who ran it."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from uuid import UUID

from ..catalog.digests import Json
from ..catalog.errors import Invalid
from ..catalog.refs import Kind
from ..db.importing.standings import GroupStandings
from .items import ColumnRoles, Problem, Remark, Skipped
from .mapping.spelling import clipped

MOST_LISTED = 100
LONGEST_SENT = 4000


@dataclass(slots=True)
class Summary:
    """`added` and `unchanged` count by kind, and `skipped` by reason. `ranked` is of the added runs."""

    added: Counter[str] = field(default_factory=Counter)
    unchanged: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    ranked: int = 0
    superseded: int = 0
    warnings: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    problem_count: int = 0
    # Reading ended at the first problem that could not be listed, so the others were not counted.
    cut_short: bool = False
    # The digests of the runs, for a publisher only: an operator's import may hold millions.
    runs: list[str] = field(default_factory=list)
    # Those of the groups that a dry run touches.
    standings: list[GroupStandings] = field(default_factory=list)
    tables: list[ColumnRoles] = field(default_factory=list)
    # The upload that the added runs make. A dry run has none.
    upload: UUID | None = None

    @property
    def upload_id(self) -> str | None:
        return Kind.UPLOAD.id(self.upload.hex) if self.upload else None

    def note(self, remark: Remark) -> None:
        if isinstance(remark, Problem):
            self.problem_count += 1
            if len(self.problems) < MOST_LISTED:
                self.problems.append(remark)
        elif isinstance(remark, ColumnRoles):
            self.tables += [remark] * (len(self.tables) < MOST_LISTED)
        elif isinstance(remark, Skipped):
            room = remark.reason in self.skipped or len(self.skipped) < MOST_LISTED
            self.skipped[remark.reason if room else "records, for other reasons"] += remark.count
        elif len(self.warnings) <= MOST_LISTED and str(remark) not in self.warnings:
            room = len(self.warnings) < MOST_LISTED
            self.warnings.append(str(remark) if room else "More warnings followed, which are not shown.")

    def for_a_client(self) -> "Summary":
        """Of a bounded size: messages can quote the documents at any length."""
        short = partial(clipped, longest=LONGEST_SENT)
        return replace(
            self,
            tables=[],
            skipped=sum((Counter({short(why): count}) for why, count in self.skipped.items()), Counter()),
            warnings=[short(warning) for warning in self.warnings],
            problems=[
                replace(
                    each, place=replace(each.place, path=short(each.place.path)), message=short(each.message)
                )
                for each in self.problems
            ],
        )

    def problem_lines(self) -> list[str]:
        if self.cut_short:
            return [*map(str, self.problems), f"… and more. Reading stopped after {MOST_LISTED} errors."]
        unlisted = self.problem_count - len(self.problems)
        return [*map(str, self.problems), *([f"… and {unlisted:,} more."] if unlisted else [])]

    def as_json(self) -> Json:
        return {
            "added": {"runs": 0, **+self.added},
            "unchanged": {"runs": 0, **+self.unchanged},
            "skipped": dict(+self.skipped),
            "ranked": self.ranked,
            "unranked": self.added["runs"] - self.ranked,
            "superseded": self.superseded,
            "upload": self.upload_id,
            "warnings": self.warnings,
            "invalid": self.problem_lines(),
        }


class ImportRefused(Invalid):
    """Nothing was stored."""

    def __init__(self, summary: Summary) -> None:
        super().__init__(
            "\n".join(["The import was refused, and nothing was stored:", *summary.problem_lines()])
        )
        self.problems = summary.problems
        self.lines = summary.problem_lines()
