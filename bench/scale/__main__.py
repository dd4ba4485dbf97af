"""The parts of the benchmark, in order."""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from ..databases import Catalog, add_keep_option, databases_in
from ..questions import QUESTIONS
from .admitted import refused_requests
from .giants import time_far_ranks
from .growth import growths
from .plans import explainable
from .subject import REPEATS, served
from .survey import survey
from .survey_questions import questions
from .writes import time_writes

_PARTS = ("growth", "giants", "questions", "admitted", "writes")


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.scale")
    add = parser.add_argument
    add("--runs", type=int, default=1_000_000, help="the larger size; the other is a tenth")
    add("--seconds", type=float, default=1.5, help="of each round of load")
    add("--rounds", type=int, default=5, help="of load, for each catalog and question")
    add("--questions", nargs="+", choices=QUESTIONS, default=list(QUESTIONS), help="whose growth is measured")
    add("--repeats", type=int, default=REPEATS, help="of each question; the last three count")
    add_keep_option(parser)
    add("--only", nargs="+", choices=_PARTS, default=_PARTS, help="run only these parts")
    add("--matching", default="", metavar="PATTERN", help="ask only the questions whose names match")
    add("--plans", type=Path, metavar="FILE", help="write the questions' plans here")
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> None:
    options = _options(arguments)
    ratios: dict[str, float | None] = {}
    failed = []
    catalogs = [Catalog(options.runs // 10)] * ("growth" in options.only) + [Catalog(options.runs)]
    with databases_in(options.keep) as databases:
        *smaller_urls, large_url = map(databases.current, catalogs)
        *smaller_imports, large_import = imports = [databases.import_of(catalog) for catalog in catalogs]
        for catalog, done in zip(catalogs, imports, strict=True):
            print(f"Imported {done}" if done else f"{catalog}, migrated from the release's")
        if "growth" in options.only:
            with served(smaller_urls[0], REPEATS) as small, served(large_url, REPEATS) as large:
                asked = [QUESTIONS[name] for name in options.questions]
                ratios |= growths(asked, small, large, options.rounds, options.seconds)
        with explainable(large_url), served(large_url, options.repeats) as large:
            if "giants" in options.only:
                time_far_ranks(large)
            if "questions" in options.only:
                wanted = [each for each in questions(large) if re.search(options.matching, each[0])]
                failed = survey(large, wanted, databases.cluster.data.log, options.plans)
            if "admitted" in options.only:
                failed += refused_requests(large)
            if "writes" in options.only:
                time_writes(large)
    small_import = smaller_imports[0] if smaller_imports else None
    ratios["import_growth"] = (
        large_import.seconds_per_run / small_import.seconds_per_run if small_import and large_import else None
    )
    print(json.dumps({name: ratio and round(ratio, 2) for name, ratio in ratios.items()}))
    if failed:
        sys.exit(f"These questions failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
