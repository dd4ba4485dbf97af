"""`make bench-import`: the time and peak memory of `kernelrank import`, against the release's."""

import argparse
import json
from statistics import median
from typing import NamedTuple

from .databases import EXPORT, Catalog, Databases, Import, add_keep_option, databases_in, timed_import
from .serving import CURRENT, MEGABYTE, real_export


class Measured(NamedTuple):
    """This checkout's median import, and the median of its time for each run over the release's."""

    typical: Import
    against_release: float


def _median_import(imports: list[Import]) -> Import:
    return sorted(imports, key=lambda each: each.seconds_per_run)[len(imports) // 2]


def _by_turns(databases: Databases, catalog: Catalog, rounds: int) -> Measured:
    ours: list[Import] = []
    theirs: list[Import] = []
    turns = [(CURRENT, ours), (databases.release, theirs)]
    with catalog.file() as file:
        for number in range(rounds):
            for program, imports in turns[:: -1 if number % 2 else 1]:
                imports.append(timed_import(program, databases.empty("imported"), file))
    ratio = median(a.seconds_per_run / b.seconds_per_run for a, b in zip(ours, theirs, strict=True))
    print(f"{catalog}: {ratio:.2f} times the release's time for each run")
    print(f"  This checkout {_median_import(ours)}\n  The release   {_median_import(theirs)}", flush=True)
    return Measured(_median_import(ours), ratio)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.imports", description=__doc__)
    parser.add_argument("--runs", type=int, default=20_000, help="the larger size; the other is a tenth")
    parser.add_argument("--rounds", type=int, default=3, help="for each program and catalog")
    parser.add_argument("--generated-only", action="store_true", help="leave out the real export")
    add_keep_option(parser)
    options = parser.parse_args()
    with databases_in(options.keep) as databases:
        real = None
        if options.generated_only or not real_export():
            print(f"{EXPORT} is {'left out' if options.generated_only else 'not beside the checkout'}.")
        else:
            real = _by_turns(databases, EXPORT, options.rounds)
        with Catalog(options.runs // 10).file() as file:
            small = timed_import(CURRENT, databases.empty("imported"), file)
        print(f"A tenth of the size, for growth\n  This checkout {small}", flush=True)
        large = _by_turns(databases, Catalog(options.runs), options.rounds)
    figures = {
        "export_seconds": real and round(real.typical.seconds, 1),
        "export_megabytes": real and round(real.typical.peak_bytes / MEGABYTE),
        "time_growth": round(large.typical.seconds_per_run / small.seconds_per_run, 2),
        "memory_growth": round(large.typical.peak_bytes / small.peak_bytes, 2),
        "against_release": round(max(each.against_release for each in (real, large) if each), 2),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
