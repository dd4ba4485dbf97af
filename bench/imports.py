"""`make bench-import`: the time and peak memory of `kernelrank import`, beside the last release's."""

import argparse
import json
import tempfile
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from statistics import median

from .databases import EXPORT, Databases, add_keep_option, databases_in
from .release import LAST_RELEASE_COMMIT, commit_in
from .serving import CURRENT, MEGABYTE, Program, Usage, real_export

# The larger size of a pair is this many times the smaller.
GROWTH = 4
_HEADER = "operation,implementation,project,revision,gpu,date,n,median_us"
_START = datetime(2026, 1, 1, tzinfo=UTC)
_KERNELS, _SHAPES, _SHAPES_A_NIGHT = 4, 50, 500


def _write(path: Path, rows: Iterable[tuple[str, str, str, datetime, int]]) -> Path:
    """An illustrative table. Each row has an operation, a kernel, a revision, a time and a size."""
    random = Random(0)
    with path.open("w") as file:
        print(_HEADER, file=file)
        for operation, kernel, revision, at, size in rows:
            value = f"{size * random.uniform(1, 1.03):.3f}"
            print(
                operation, kernel, kernel, revision, "H100", f"{at:%FT%TZ}", size, value, sep=",", file=file
            )
    return path


def _nightly(rows: int) -> Iterator[tuple[str, str, str, datetime, int]]:
    """Rival kernels on the same shapes, with a new revision each night."""
    for number in range(rows):
        night, case = divmod(number, _KERNELS * _SHAPES)
        shape, kernel = divmod(case, _KERNELS)
        yield f"op{shape % 5}", f"kernel{kernel}", f"r{night}", _START + timedelta(night), 64 * (shape + 1)


def _imported(program: Program, databases: Databases, *files: Path) -> Usage:
    """What the last file took. The others are imported before it, into an empty catalog."""
    program.run(url := databases.empty("imported"), "migrate")
    return [program.run(url, "import", "--json", file) for file in files][-1]


def _back_dated(folder: Path, stored: int) -> list[Path]:
    """One kernel's nights with no revision, and then another's older commits, under two operations in turn."""
    nights = (
        ("nightly", "steady", "", _START + timedelta(number // _SHAPES_A_NIGHT), number % _SHAPES_A_NIGHT + 1)
        for number in range(stored)
    )
    files = [_write(folder / "stored.csv", nights)]
    for operation in ("first", "second"):
        commits = (
            (operation, "older", f"r{age}", _START - timedelta(hours=age + 1), 64)
            for age in range(stored // 5)
        )
        files.append(_write(folder / f"{operation}.csv", commits))
    return files


def _by_turns(databases: Databases, title: str, files: list[Path], rounds: int) -> tuple[Usage, float]:
    """This checkout's median import, and the median of how many times as fast as the release it is."""
    ours: list[Usage] = []
    theirs: list[Usage] = []
    turns = [(CURRENT, ours), (commit_in(databases.cluster.data.root, LAST_RELEASE_COMMIT), theirs)]
    for number in range(rounds):
        for program, imports in turns[:: -1 if number % 2 else 1]:
            imports.append(_imported(program, databases, *files))
    speedup = median(b.seconds / a.seconds for a, b in zip(ours, theirs, strict=True))
    typical = [sorted(imports)[rounds // 2] for imports in (ours, theirs)]
    cells = [f"{each.seconds:.1f} s | {each.peak_bytes / MEGABYTE:.0f} MB" for each in typical]
    print(f"| {title} | {' | '.join(cells)} | {speedup:.2f} |", flush=True)
    return typical[0], speedup


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.imports", description=__doc__)
    parser.add_argument("--runs", type=int, default=20_000, help="the rows of the table")
    parser.add_argument("--rounds", type=int, default=3, help="for the table and the export; others get one")
    parser.add_argument("--generated-only", action="store_true", help="leave out the real export")
    add_keep_option(parser)
    options = parser.parse_args()
    with databases_in(options.keep) as databases, tempfile.TemporaryDirectory() as name:
        folder, export_speedup = Path(name), None

        def table(rows: int, rounds: int) -> tuple[Usage, float]:
            file = _write(folder / "nightly.csv", _nightly(rows))
            return _by_turns(databases, f"{rows:,} rows of CSV", [file], rounds)

        def back_dated(stored: int) -> float:
            title = f"{stored // 5:,} older commits, after {stored:,} runs"
            return _by_turns(databases, title, _back_dated(folder, stored), 1)[0].seconds

        print("| Import | Time | Peak memory | The release's time | Its peak memory | Times as fast |")
        print("|---|--:|--:|--:|--:|--:|")
        if not options.generated_only and (export := real_export()):
            export_speedup = round(_by_turns(databases, str(EXPORT), [export], options.rounds)[1], 2)
        (small, csv_speedup), (large, _) = (
            table(options.runs, options.rounds),
            table(options.runs * GROWTH, 1),
        )
        few, many = back_dated(options.runs // GROWTH), back_dated(options.runs)
    figures = {
        "csv_speedup": round(csv_speedup, 2),
        "export_speedup": export_speedup,
        "size_growth": GROWTH,
        "memory_growth": round(large.peak_bytes / small.peak_bytes, 2),
        "back_dated_time_growth": round(many / few, 2),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
