"""The CSV of Triton's `perf_report`: x columns, and then a column for each provider. It has no signature."""

import re
from collections.abc import Collection
from itertools import islice, takewhile
from typing import NamedTuple

from .conventions import NO_VALUE
from .layout import Row, Table
from .measures import split_ylabel
from .numbers import split_quantity
from .survey import Contents, survey

HARNESS = "triton"
_ROWS_LOOKED_AT = 50
_SPREAD = re.compile(r"(?i)-(min|max|cv)\b")
_LIKE_A_PROVIDER = re.compile(
    r"triton|torch|blas|dnn|cutlass|cuda|flash|liger|xformers|naive|native|eager|fused|baseline|custom"
    r"|(^|_)(ours|mine|ref|reference)($|_)"
)
_LIKE_A_FRACTION = re.compile(r"(^|_)(p|prob|dropout|sparsity|density|ratio|scale|eps|alpha|beta)($|_)")
_LIKE_A_SIZE = re.compile(r"[a-z]|(n|num|d)_\w+|\w*(size|len|length|dim|batch|heads?|tokens|rows|cols)")


class Report(NamedTuple):
    """Columns go by their keys. The `doubtful` ones could be x columns or providers."""

    axes: list[str]
    doubtful: list[str]
    providers: list[str]
    spreads: list[str]


def looks_like_a_report(table: Table) -> bool:
    """It writes every fraction with one number of decimals, and since late 2025 one label after each provider."""
    titles = [title for title in table.titles.values() if title]
    first_rows = islice(table.rows(), _ROWS_LOOKED_AT)
    rows = [
        [cell for key, cell in row.cells.items() if table.titles[key]]
        for row in first_rows
        if isinstance(row, Row)
    ]
    if len(titles) < 2 or not rows:
        return False
    last = [row[-1] for row in rows if row[-1].lower() not in NO_VALUE]
    if not all(split_quantity(cell)[0] for cell in last):
        return False
    labels = [split_ylabel(title)[1] for title in titles]
    if labels[0] is None and labels[-1] is not None and labels[-1] == labels[-2]:
        return True
    # Before 2024 it wrote one decimal, which shows only in the sizes.
    return any(
        all(re.fullmatch(size, row[0]) for row in rows)
        and all(re.fullmatch(rf"-?\d+[.,]\d{{{decimals}}}", cell) for cell in last)
        for size, decimals in ((r".+" if last else r"\d+[.,]0{6}", 6), (r"\d+[.,]0", 1))
    )


def report_in(table: Table, given_axes: Collection[str]) -> Report:
    """The first column is an x column, unless someone has moved the columns."""
    titles = {key: title for key, title in table.titles.items() if title}
    written = {title.casefold() for title in titles.values()}
    spreads = [
        key
        for key, title in titles.items()
        if (match := _SPREAD.search(title))
        and (match[1].lower() == "cv" or _SPREAD.sub("", title).casefold() in written)
    ]
    keys = [key for key in titles if key not in spreads]
    contents = survey(table, table.titles)
    ylabels = {key: split_ylabel(titles[key])[1] for key in keys}
    ylabel = next((each for each in reversed(ylabels.values()) if each is not None), None)
    labelled = [key for key in keys if ylabel is not None and ylabels[key] == ylabel]
    others = [key for key in keys if key not in labelled]
    # With no label, some providers may still have brackets in their names.
    are_axes = all(_may_be_an_axis(key, contents[key]) for key in others if key != keys[0])
    if len(labelled) > 1 and are_axes and not any(map(_LIKE_A_PROVIDER.search, others)):
        return Report(others, [], labelled, spreads)
    leading = list(takewhile(lambda key: _may_be_an_axis(key, contents[key]), keys[1:-1]))
    certain = (
        number
        for number, key in enumerate(leading, 1)
        if contents[key].has_text or _LIKE_A_SIZE.fullmatch(key) or _LIKE_A_FRACTION.search(key)
    )
    end = max(certain, default=0)
    rest = keys[1 + len(leading) :]
    moved = [key for key in rest if _LIKE_A_SIZE.fullmatch(key) and _may_be_an_axis(key, contents[key])]
    moved += [key for key in keys[:1] if contents[key].has_fractions and (moved or given_axes)]
    axes = [key for key in (*keys[:1], *leading[:end]) if key not in moved]
    return Report(axes, [*leading[end:], *moved], [key for key in rest if key not in moved], spreads)


def _may_be_an_axis(key: str, contents: Contents) -> bool:
    if contents.has_text and not contents.has_fractions:
        return True
    if _LIKE_A_PROVIDER.search(key) or not contents.has_numbers:
        return False
    return not contents.has_fractions or bool(_LIKE_A_FRACTION.search(key))


def marks_a_failure(cell: str) -> bool:
    """The cell holds whatever the user's function returned."""
    return bool(re.fullmatch(r"[-+]?(nan|inf|infinity|0+([.,]0*)?)|[-−][\d.,]+", cell.lower()))
