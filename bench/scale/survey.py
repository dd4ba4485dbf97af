"""Timing each question, and reading the plan that it ends up with."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ..load import BadResponse
from .plans import plans_of
from .subject import Subject
from .survey_questions import Question


def survey(subject: Subject, questions: Iterable[Question], log: Path, plans_file: Path | None) -> list[str]:
    """Returns the names of those that failed, as one does that passes the server's time limit."""
    print(f"\n{'ms':>8} {'slowest':>8} {'pages':>9}  Question, and the big tables that it reads in sequence")
    failed, explained = [], []
    for name, fields in questions:
        ask = partial(subject.ask, f"{{ {fields} }}")
        try:
            settled, slowest = subject.settled_and_slowest(ask)
            plans = plans_of(ask, subject, log)
        except BadResponse as error:
            print(f"{'FAILED':>27}  {name}: {error}")
            failed.append(name)
            continue
        scans = "".join(f"  [scans {table}]" for table in plans.big_tables_scanned)
        print(f"{settled:8.1f} {slowest:8.1f} {plans.pages:9,}  {name}{scans}")
        explained.append(f"==== {name}\n{plans.text}")
    if plans_file:
        plans_file.write_text("\n".join(explained))
    return failed
