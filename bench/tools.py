"""`make bench-tools`: whether importing a tool's file takes time and memory in step with its size."""

import argparse
import json
import tempfile
from pathlib import Path

from .databases import Databases, databases_in
from .serving import CURRENT, MEGABYTE, Usage
from .tool_files import FILES, GPU

_STATED = [f"--set={each}" for each in (f"gpu={GPU}", "date=2026-08-14T00:00Z", "level=1")]
_OPTIONS = {
    "eval_results.json": ["--set=implementation=illustrative"],
    "triton.csv": ["--wide", "--axis=N", "--set=operation=illustrative"],
}


def _imported(databases: Databases, file: Path, cases: int) -> Usage:
    file.write_text(FILES[file.name](cases))
    CURRENT.run(url := databases.empty("imported"), "migrate")
    used = CURRENT.run(url, "import", "--json", file, *_STATED, *_OPTIONS.get(file.name, ()))
    assert json.loads(used.output)["ranked"] == 2 * cases
    return used


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.tools", description=__doc__)
    parser.add_argument("--cases", type=int, default=5000, help="in the larger file; each has two results")
    cases, growths = parser.parse_args().cases, []
    print(
        "| File | Size | Time | Peak memory | Time ÷ a tenth's | Memory ÷ a tenth's |\n|---|--:|--:|--:|--:|--:|"
    )
    with databases_in(None) as databases, tempfile.TemporaryDirectory() as folder:
        for name in FILES:
            small, large = (_imported(databases, Path(folder, name), size) for size in (cases // 10, cases))
            growths.append((large.seconds / small.seconds, large.peak_bytes / small.peak_bytes))
            print(
                f"| {name} | {Path(folder, name).stat().st_size / MEGABYTE:.1f} MB | {large.seconds:.1f} s "
                f"| {large.peak_bytes / MEGABYTE:.0f} MB | {growths[-1][0]:.1f} | {growths[-1][1]:.1f} |",
                flush=True,
            )
    time, memory = (round(max(each), 1) for each in zip(*growths, strict=True))
    print(json.dumps({"time_growth": time, "memory_growth": memory}))


if __name__ == "__main__":
    main()
