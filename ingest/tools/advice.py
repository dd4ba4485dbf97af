"""Asking for what a tool's file doesn't state, and the options that would bring its rivals together."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from ..files.documents import Unreadable
from ..flags import flags
from ..items import Notice
from ..tables.advice import LIKE_THE_WORK, Options
from ..tables.layout import column_key
from ..tables.roles import NEEDED, Columns
from .results import ToolTable

_MOST_READINGS = 4
_LIKE_TUNING = re.compile(r"block|tile|warp|stage|thread|unroll|split_?k|algo|version|^kernel(_id)?$")
_LIKE_A_SETTING = re.compile(
    r"(^|_)(op|operation|operator|act|activation|reduction|distribution|pattern|order|format|precision|input|data"
    r"|dataset|metric|status|full_name)($|_)|type|^trans"
)
_WORD_OF_THE_WORK = re.compile(
    r"(?i)true|false|none|tiny|small|medium|large|huge|fwd|bwd|forward|backward|\d{3,}|\d+[km]b?"
)
NAMES_A_TYPE = re.compile(
    r"(?i)(torch\.|std::|cutlass::|(__)?nv_|__)?"
    r"(bool|char|short|long|u?int\d*(_t)?|unsigned( \w+)?|size_t|b?float\d*\w*|double|half\w*|(bf|fp|tf|[fiuc])\d+\w*"
    r"|complex.*)"
)


def require_what_is_unstated(
    table: ToolTable, columns: Columns, names: dict[str, list[str]], undecided: Sequence[str]
) -> None:
    """All of it at once. An implementation that the file's own name could stand for is asked for with the rest."""
    roles = columns.roles | names
    missing = [role for role in NEEDED if not roles.get(role)]
    missing += [name for name in table.tool.needed if name not in {*table.titles, *columns.defaults}]
    if not missing:
        return
    if "implementation" not in {*missing, *columns.roles} and table.tool.asks_for_implementation:
        missing.append("implementation")
    today = datetime.now(UTC).strftime("%Y-%m-%dT%H:%MZ")
    options: Options = [("set", f"{name}={today if name == 'date' else 'NAME'}") for name in missing]
    rest = [option for option, name in zip(options, missing, strict=True) if name != "implementation"]
    rivals = [] if "implementation" in columns.roles else _readings(table, columns, undecided)
    lines = "".join(f"\n    {flags([*reading, *rest])}" for reading in rivals)
    raise Unreadable(
        table.place,
        f"this file of {table.tool.name} doesn't state its {', '.join(missing)}. Give what is true of it with:"
        f"\n    {flags(options)}"
        + f"\nIf it holds rival implementations of the same work, use one of:{lines}"
        * bool(lines),
    )


def on_rivals(table: ToolTable, columns: Columns, undecided: Sequence[str]) -> Iterator[Notice]:
    if readings := _readings(table, columns, undecided):
        lines = "".join(f"\n    {flags(reading)}" for reading in readings)
        yield Notice(
            f"{table.document.name}: the file doesn't say which results are rivals, so they are kept in separate "
            f"groups. If they do the same work, {'this brings' if len(readings) == 1 else 'each of these brings'} "
            f"them together:{lines}"
        )
    elif table.tool.launch and _launches_vary(table, columns, _rows(table)):
        yield Notice(
            f"{table.document.name}: a kernel ran with several launch sizes, and the file doesn't say which problems "
            "those are. To rank rivals, profile each problem into a file of its own, or mark it with an NVTX range."
        )


def _rows(table: ToolTable) -> list[dict[str, str]]:
    return [
        table.cells_of(result) | {"=" + role: result.roles.get(role, "") for role in ("timer", "gpu")}
        for result in table.results
    ]


def _launches_vary(table: ToolTable, columns: Columns, rows: list[dict[str, str]]) -> bool:
    launch = list(map(column_key, table.tool.launch))
    others = [
        key
        for key in ("=gpu", *columns.roles.get("implementation", ()), *columns.settings)
        if key not in launch
    ]
    return _contests(rows, others, launch) > 0


def _readings(table: ToolTable, columns: Columns, undecided: Sequence[str]) -> list[Options]:
    """Those that make a contest, the one that makes most first."""
    rows = _rows(table)
    separating = [
        "=timer",
        "=gpu",
        *columns.roles.get("operation", ()),
        *columns.roles.get("dtype", ()),
        *columns.settings,
    ]
    tool, named = table.tool, "operation" in columns.defaults
    found: list[tuple[int, Options]] = []
    if tool.launch:
        launch = [key for key in map(column_key, tool.launch) if key in undecided]
        kernels = columns.roles.get("implementation", [])
        # One kernel with several launch sizes ran several problems, which nothing else tells apart.
        if _launches_vary(table, columns, rows):
            launch = []
        kept = [key for key in separating if key not in launch]
        before = _contests(rows, separating, kernels) if named else 0
        options: Options = [("set", "operation=NAME")] * (not named)
        found.append(
            (_contests(rows, kept, kernels) - before, [*options, *(("label", key) for key in launch)])
        )
    elif not tool.implementation:
        given = [key for key in columns.roles.get("implementation", ()) if key in table.titles]

        def offer(keys: list[str], *more: tuple[str, str]) -> bool:
            kept = [key for key in (*separating, *given) if key not in keys]
            contests = 0 if _differ_in_work(rows, kept, keys) else _contests(rows, kept, keys)
            naming: Options = [("column", f"implementation={table.titles[key]}") for key in (*given, *keys)]
            found.append((contests, [*naming, *more]))
            return contests > 0

        worded, tuning = _candidates(table, rows, undecided)
        has_rivals = [offer([key]) for key in worded]
        # Where a parameter names the rivals, the benchmarks' names tell operations apart.
        if (name := table.keys.get(tool.name_column or "")) and not given and not any(has_rivals):
            parts = [key for key in map(column_key, tool.name_parts) if key in undecided]
            parts = [key for key in parts if len({row[key] for row in rows}) > 1]
            operation = [("set", "operation=NAME")] * (not named)
            if not offer([name, *parts], *operation) and parts:
                offer([name], *operation)
        if tuning:
            offer(tuning)
    found.sort(key=lambda each: -each[0])
    return [options for contests, options in found if contests > 0][:_MOST_READINGS]


def _candidates(
    table: ToolTable, rows: list[dict[str, str]], undecided: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Parameters whose words could name an implementation, and those whose numbers could tune one."""
    tool, worded, tuning = table.tool, [], []
    for key in undecided[:50]:
        cells = {row[key] for row in rows} - {""}
        if table.titles[key] in (tool.name_column, *tool.name_parts) or len(cells) < 2:
            continue
        if not all(cell[0].isalpha() for cell in cells):
            tuning += [key] * bool(_LIKE_TUNING.search(key))
        elif not LIKE_THE_WORK.search(key) and not _LIKE_A_SETTING.search(key):
            worded.append(key)
    return worded, tuning


def _differ_in_work(rows: list[dict[str, str]], separating: Sequence[str], naming: Sequence[str]) -> bool:
    """Whether rivals' names would hold different types or sizes. A list of numbers is taken for a tile."""
    work: dict[tuple[str | None, ...], set[str]] = {}
    for row in rows:
        cells = (row[key] for key in naming if not _LIKE_TUNING.search(key) or row[key][:1].isalpha())
        words = {
            word.lower()
            for cell in cells
            for word in re.findall(r"[^\W_]+", cell)
            if NAMES_A_TYPE.fullmatch(word) or ("," not in cell and _WORD_OF_THE_WORK.fullmatch(word))
        }
        if work.setdefault(tuple(row.get(key) for key in separating), words) != words:
            return True
    return False


def _contests(rows: list[dict[str, str]], separating: Sequence[str], naming: Sequence[str]) -> int:
    """How many groups would have several implementations."""
    entrants = defaultdict(set)
    for row in rows:
        entrants[tuple(row.get(key) for key in separating)].add(tuple(row.get(key) for key in naming))
    return sum(len(names) > 1 for names in entrants.values())
