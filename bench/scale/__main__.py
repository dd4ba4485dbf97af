"""The parts of the benchmark, in order."""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from kernelrank.db.cluster import Cluster, private_cluster

from ..imports import Import, import_generated
from ..serving import temporary_cluster
from .giants import time_far_ranks
from .growth import growth
from .plans import explainable
from .questions import questions
from .subject import REPEATS, served
from .survey import survey
from .writes import time_writes

_PARTS = ("growth", "giants", "questions", "writes")


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.scale")
    add = parser.add_argument
    add("--runs", type=int, default=1_000_000, help="the larger size; the other is a tenth")
    add("--seconds", type=float, default=4, help="of each round of load")
    add("--repeats", type=int, default=REPEATS, help="of each question; the last three count")
    add("--keep", type=Path, metavar="DIR", help="keep the databases here, and use those that already are")
    add("--only", nargs="+", choices=_PARTS, default=_PARTS, help="run only these parts")
    add("--matching", default="", metavar="PATTERN", help="ask only the questions whose names match")
    add("--plans", type=Path, metavar="FILE", help="write the questions' plans here")
    return parser.parse_args(arguments)


def _filled(cluster: Cluster, runs: int) -> tuple[str, Import]:
    """A kept database comes with the figures of the import that made it."""
    url, figures = cluster.url(f"runs_{runs}"), cluster.data.root / f"import_{runs}.json"
    if kept := figures.exists():
        done = Import(*json.loads(figures.read_text()))
    else:
        figures.write_text(json.dumps(done := import_generated(url, runs)))
    print(f"Illustrative {done}{' (measured earlier)' * kept}")
    return url, done


def _growths(small_url: str, large_url: str, seconds: float, **settings: object) -> dict[str, float]:
    with served(small_url, REPEATS, **settings) as small, served(large_url, REPEATS, **settings) as large:
        return {f"{name}_growth": growth(name, small, large, seconds) for name in ("dossier", "leaderboard")}


def main(arguments: Sequence[str] | None = None) -> None:
    options = _options(arguments)
    ratios, failed = {}, []
    with private_cluster(options.keep) if options.keep else temporary_cluster() as cluster:
        small_url, small_import = _filled(cluster, options.runs // 10)
        large_url, large_import = _filled(cluster, options.runs)
        if "growth" in options.only:
            print("\nAs shipped")
            ratios = _growths(small_url, large_url, options.seconds)
            print("With no fact cache, which holds more of the smaller catalog")
            _growths(small_url, large_url, options.seconds, fact_cache=0)
        with served(explainable(large_url), options.repeats) as large:
            if "giants" in options.only:
                time_far_ranks(large)
            if "questions" in options.only:
                wanted = [each for each in questions(large) if re.search(options.matching, each[0])]
                failed = survey(large, wanted, cluster.data.log, options.plans)
            if "writes" in options.only:
                time_writes(large)
    ratios["import_growth"] = large_import.seconds_per_run / small_import.seconds_per_run
    print(json.dumps({name: round(ratio, 2) for name, ratio in ratios.items()}))
    if failed:
        sys.exit(f"These questions failed: {'; '.join(failed)}")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    main()
