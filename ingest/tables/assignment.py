"""Giving each column its role, from an option or an exact name. In doubt, a column separates groups."""

from collections.abc import Iterator
from typing import NoReturn

from ..files.documents import Unreadable
from ..flags import flags
from ..items import ColumnRoles, Notice
from ..mapping.spelling import stated
from ..options import ReadOptions
from .advice import Options, Unread, refusal
from .layout import Table, cleaned, column_key
from .measures import Measure, implementation_in
from .roles import NAMED_ROLES, NEEDED, ROLES, VERDICTS, Columns, role_meant, role_names
from .survey import survey
from .triton import HARNESS, Report, looks_like_a_report, report_in

_BOUNDS = {(*words, bound): bound for bound in ("low", "high") for words in ((), ("ci",))}
# These name the operation, unless an option says that they name the implementation.
_OF_EITHER_ROLE = ("kernel", "kernel_name", "benchmark")


def is_a_report(table: Table, options: ReadOptions) -> bool:
    """Whether it is taken for Triton's. A team's own table names its operation, GPU, date or quantity."""
    if options.wide and _harness(options) == HARNESS:
        return True
    is_long = options.ranked_column is not None
    has_roles = any(name in table.titles for role in NEEDED for name in role_names(role))
    has_roles |= any(Measure.named(title).is_known for title in table.titles.values())
    return not (is_long or has_roles) and looks_like_a_report(table)


def _harness(options: ReadOptions) -> str | None:
    given = (text for name, text in options.settings.items() if column_key(name) == "harness")
    return next((cleaned(text).casefold() for text in given), None)


class Assignment:
    """Gives every column of a table its role, or refuses the table with the options that would read it."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.columns = Columns()
        self._table, self._options = table, options
        self._notices: list[str] = []
        self._shown: dict[str, str] = {}
        self._free = {column: Measure.named(title, column) for column, title in table.titles.items()}
        self._assign()

    def _assign(self) -> None:
        table, options = self._table, self._options
        self._by_options()
        self._report = report_in(table, self.columns.settings) if is_a_report(table, options) else None
        self.columns.of_a_report = options.wide and self._report is not None
        self._by_names()
        surveyed = {*self._free, *table.copies, *self._named("operation"), *self._named("project")}
        self._contents = survey(table, surveyed & table.titles.keys())
        self._leave_out_repeats()
        self._give_defaults()
        if options.wide:
            self._choose_implementations()
        self._require_roles([] if options.wide else self._choose_value())
        self._assign_the_rest()
        if self.columns.of_a_report and not self._named("harness"):
            self._notices.append(
                f"if Triton's perf_report wrote this table, add {flags([('set', f'harness={HARNESS}')])}, "
                "so that it is not ranked with results that were timed in another way."
            )

    def remarks(self) -> Iterator[Notice | ColumnRoles]:
        name, titles = self._table.document.name, self._table.titles
        yield from (Notice(f"{name}: {notice}") for notice in self._notices)
        shown = tuple((titles[key] or key, role) for key in titles if (role := self._shown.get(key)))
        yield ColumnRoles(name, shown)

    def _title(self, column: str) -> str:
        """As an option can name it."""
        title = self._table.titles[column]
        return title if self._column_named(title) == column else column

    def _column_named(self, name: str) -> str:
        exact = (key for key, title in self._table.titles.items() if title == cleaned(name))
        return next(exact, column_key(name))

    def _named(self, role: str) -> list[str]:
        return self.columns.roles.get(role, [])

    def _take(self, column: str, role: str) -> Measure:
        self._shown[column] = role
        return self._free.pop(column)

    def _refuse(self, message: str) -> NoReturn:
        raise Unreadable(self._table.place, message)

    def _by_options(self) -> None:
        options, columns = self._options, self.columns
        asked = [(role_meant(role.lower()), name, "--column") for role, name in options.columns]
        asked += [("value", name, "--value") for name in filter(None, [options.value_column])]
        asked += [("axis", name, "--axis") for name in options.axes]
        asked += [("label", name, "--label") for name in options.labels]
        asked += [("ignored", name, "--ignore") for name in options.ignored_columns]
        if unknown := [role for role, _ in options.columns if role_meant(role.lower()) not in ROLES]:
            self._refuse(f"{unknown[0]!r} is not a role. The roles are {', '.join(ROLES)}.")
        for role, name, option in asked:
            column = self._column_named(name)
            if column not in self._table.titles:
                if role == "value":
                    self._refuse(f"--value names {name!r}, which is no column of values here.")
                if column not in map(column_key, options.settings):
                    self._notices.append(f"there is no column {name!r}, which {option} names.")
            elif column not in self._free:
                if self._shown[column] != role and {self._shown[column], role} != {"axis", "ignored"}:
                    self._refuse(
                        f"the options give {name!r} two roles, {self._shown[column]} and {role}. Keep one."
                    )
            else:
                measure = self._take(column, role)
                if role == "implementation" and options.wide:
                    columns.values.append(implementation_in(self._table.titles[column], column))
                elif role == "value":
                    columns.values = [(None, measure)]
                elif role in ("low", "high"):
                    columns.bounds[role] = measure
                elif role == "measurement":
                    columns.other_measures.append(measure)
                elif role == "axis":
                    columns.settings.append(column)
                elif role == "label":
                    columns.labels.append(column)
                elif role != "ignored":
                    columns.roles.setdefault(role, []).append(column)

    def _by_names(self) -> None:
        # A provider may be called CUDA.
        providers = [key for key in self._report.providers if key == "cuda"] if self._report else []
        named = {key for key in self._free if key not in providers}
        for role in NAMED_ROLES:
            is_open = role in VERDICTS or role not in self.columns.roles
            if role == "implementation" and self._options.wide:
                continue
            if is_open and (column := next((name for name in role_names(role) if name in named), None)):
                self._take(column, role)
                self.columns.roles.setdefault(role, []).append(column)

    def _leave_out_repeats(self) -> None:
        """Columns with no name and nothing in them, row numbers, and copies of another column."""
        for column in list(self._free):
            contents, original = self._contents[column], self._table.copies.get(column)
            if not self._table.titles[column]:
                if not contents.names:
                    del self._free[column]
                elif column == "column_1" and contents.counts_rows:
                    self._take(column, "row numbers, ignored")
            elif original and (not contents.differs_from_original or self._shown.get(original) == "ignored"):
                self._take(column, "a repeat, ignored")
            elif original:
                self._refuse(
                    f"two columns are called {self._table.titles[column]!r}, and their cells differ. Give the later "
                    f"one a role with {flags([('axis', column)])}, or leave it out with {flags([('ignore', column)])}."
                )

    def _give_defaults(self) -> None:
        options, columns = self._options, self.columns
        given = stated(project=options.project, revision=options.revision) | options.settings
        for name, value in given.items():
            key = role_meant(column_key(name))
            if key in NAMED_ROLES:
                key = columns.roles.setdefault(key, [key if key not in self._table.titles else f"={key}"])[0]
            elif key not in self._table.titles:
                is_label = key in map(column_key, options.labels)
                (columns.labels if is_label else columns.settings).append(key)
            elif key in self._free:
                self._take(key, "axis")
                columns.settings.append(key)
            columns.defaults[key] = cleaned(value)
        for column in self._named("project"):
            columns.project_names |= self._contents[column].names if column in self._contents else set()

    def _choose_value(self) -> list[Measure]:
        """Takes the column to rank by. Where that would be a guess, returns those that it could be."""
        for measure in list(self._free.values()):
            if (
                (bound := _BOUNDS.get(measure.words))
                and not measure.statistic
                and bound not in self.columns.bounds
            ):
                self.columns.bounds[bound] = self._take(measure.column, bound)
        if self.columns.values:
            return []
        measures = [each for each in self._free.values() if self._holds_values(each)]
        filled = [each for each in measures if self._contents[each.column].names] or measures
        known = [each for each in filled if each.is_rankable]
        doubtful = [each for each in measures if each.may_be_a_result]
        fractional = [each for each in self._free.values() if self._contents[each.column].has_fractions]
        if not (known or doubtful or fractional):
            # On a night when every run failed, the column of values is empty.
            known = [each for each in measures if each.is_rankable]
        if chosen := _plainest(known):
            is_plain = chosen.column == "value" or (chosen.is_time and chosen.metric("ns") == "latency")
            contested = any(each.is_time for each in doubtful) or (chosen.is_of_the_host and len(known) > 1)
            chosen = chosen if is_plain or not contested else None
        elif not known and len(doubtful) == 1 and not doubtful[0].may_be_a_rate:
            others = [each for each in fractional if each != doubtful[0] and not each.is_speedup]
            if chosen := None if others else doubtful[0]:
                self._notices.append(
                    f"rows are ranked by {self._title(chosen.column)}, the only column with a unit."
                )
        if chosen:
            self.columns.values = [(None, self._take(chosen.column, "value"))]
            return []
        numeric = [each for each in measures if self._contents[each.column].has_numbers]
        return [each for each in known + doubtful if each in numeric] or _likeliest(numeric, fractional)

    def _holds_values(self, measure: Measure) -> bool:
        """A known name counts even over text, so that a bad cell is reported where it stands."""
        contents = self._contents[measure.column]
        return (
            (measure.is_known and bool(measure.unit))
            or contents.has_numbers
            or (measure.is_known and not contents.has_text)
        )

    def _has_unit(self, measure: Measure) -> bool:
        return bool(measure.unit) or self._contents[measure.column].has_units

    def _choose_implementations(self) -> None:
        """Text and numbers without a unit can't be an implementation's values, so such columns separate groups."""
        if self._report:
            self._by_position(self._report)
        named = {
            column: implementation_in(self._table.titles[column], column)
            for column, measure in self._free.items()
            if (self._contents[column].has_numbers or not self._contents[column].has_text)
            and not measure.is_speedup
            and not (measure.is_known and not measure.words)
        }
        for column in [key for key, (_, measure) in named.items() if measure.is_spread]:
            self.columns.labels.append(self._take(column, "label").column)
            del named[column]
        with_unit = {column: each for column, each in named.items() if self._has_unit(each[1])}
        chosen = with_unit or named
        if self._report:
            self._refuse_doubtful([key for key in self._report.doubtful if key in chosen])
            # A provider is never left out, or made an axis, because only its rivals have units.
            chosen = {
                key: each for key, each in named.items() if key in chosen or key in self._report.providers
            }
        elif not with_unit:
            whole = [
                key
                for key in named
                if self._contents[key].has_numbers and not self._contents[key].has_fractions
            ]
            told = bool(self._options.axes or self.columns.values)
            if whole and (len(whole) < len(named) or not told):
                self._refuse_doubtful(whole if len(whole) < len(named) else whole[:1])
        for column, (name, measure) in chosen.items():
            self._take(column, f"the values of {name}")
            self.columns.values.append((name, measure))
        if not self.columns.values or self.columns.values[0][0] is None:
            self._refuse(
                "with --wide, each implementation needs a column of numbers, and no column is the value."
            )

    def _by_position(self, report: Report) -> None:
        for keys, role, taken in (
            (report.axes, "axis", self.columns.settings),
            (report.spreads, "label", self.columns.labels),
        ):
            taken += [self._take(key, role).column for key in keys if key in self._free]

    def _refuse_doubtful(self, columns: list[str]) -> None:
        if titles := list(map(self._title, columns)):
            self._refuse(
                f"{', '.join(titles)} could be sizes, or an implementation's values. Add "
                f"{flags(('axis', title) for title in titles)} for sizes, or "
                f"{flags(('column', f'implementation={title}') for title in titles)} for values."
            )

    def _as_a_report(self) -> list[Options]:
        """A column in doubt is first offered as an axis, which can make no false winner."""
        if not (report := self._report) or (self._named("implementation") and not self._options.wide):
            return []
        axes: Options = [("axis", self._title(key)) for key in report.axes if key in self._free]
        doubtful = [self._title(key) for key in report.doubtful if key in self._free]
        rest: Options = [("set", "unit=NAME")] * self._lacks_a_unit(report)
        rest += [("set", f"harness={HARNESS}")] * (not self._named("harness"))
        either: list[Options] = [[("axis", title) for title in doubtful]]
        if doubtful:
            either.append([("column", f"implementation={title}") for title in doubtful])
        return [[("wide", None), *axes, *reading, *rest] for reading in either]

    def _lacks_a_unit(self, report: Report) -> bool:
        measures = [measure for _, measure in self.columns.values]
        if not self._options.wide:
            providers = (key for key in report.providers if key in self._contents)
            measures = [implementation_in(self._table.titles[key], key)[1] for key in providers]
        return not self._named("unit") and not all(
            each.unit or (each.column in self._contents and self._has_unit(each)) for each in measures
        )

    def _require_roles(self, candidates: list[Measure]) -> None:
        missing = [role for role in NEEDED if not self._named(role)]
        if self._options.wide:
            missing = [role for role in missing if role != "implementation"]
        if not self.columns.values and not candidates:
            self._refuse("the table has no column of values. Add one, with a name like latency_ms.")
        if (
            missing
            or candidates
            or (self._options.wide and self._report and self._lacks_a_unit(self._report))
        ):
            undecided = {
                self._title(key): (measure, self._contents[key]) for key, measure in self._free.items()
            }
            operation = next((key for key in self._named("operation") if key in _OF_EITHER_ROLE), None)
            kernels = {self._title(operation): self._contents[operation]} if operation else {}
            values = [self._title(each.column) for each in candidates]
            has_unit = bool(self._named("unit"))
            name = self._table.document.name
            self._refuse(
                refusal(Unread(name, missing, values, undecided, kernels, has_unit, self._as_a_report()))
            )

    def _assign_the_rest(self) -> None:
        columns, unexplained = self.columns, []
        for column, measure in list(self._free.items()):
            if measure.is_speedup:
                columns.labels.append(self._take(column, "label").column)
            elif measure.is_known and measure.unit and not self._options.wide:
                columns.other_measures.append(self._take(column, "measurement"))
            elif failure := self._contents[column].failure:
                title = self._title(column)
                self._refuse(
                    f"the column {title} holds {failure[0]!r:.60}, which may mark a failure. If it does, add "
                    f"{flags([('column', f'{failure[1]}={title}')])}. If it is part of the work, add "
                    f"{flags([('axis', title)])}."
                )
            else:
                columns.settings.append(self._take(column, "unknown, so it separates groups").column)
                unexplained.append(self._title(column))
        columns.settings.sort()
        if unexplained:
            self._notices.append(
                f"any rows that differ in {', '.join(unexplained)} go to separate groups, and are not compared. "
                "--axis COLUMN confirms that a column describes the work, --label COLUMN keeps it without "
                "separating, and --ignore COLUMN leaves it out."
            )
        for _, measure in columns.values:
            if measure.may_be_a_rate:
                self._notices.append(f"{self._title(measure.column)} is read as seconds, so lower is better.")


def _plainest(known: list[Measure]) -> Measure | None:
    """The only one, else the one called `value`, else the only time, else the only time with nothing added."""
    times = [each for each in known if each.is_time or each.column == "latency"]
    plain_times = [each for each in times if not each.statistic and each.metric("ns") == "latency"]
    called_value = [each for each in known if each.column == "value"]
    return next((some[0] for some in (known, called_value, times, plain_times) if len(some) == 1), None)


def _likeliest(numeric: list[Measure], fractional: list[Measure]) -> list[Measure]:
    numeric = [each for each in numeric if not each.is_speedup]
    return [each for each in numeric if each.unit or each.names_a_quantity or each in fractional] or numeric
