"""Ranks at the far end of the giant groups, against a bare SQL window over the same group."""

from functools import partial

from ..catalogs import GIANT_WITH_INTERVALS, GIANT_WITHOUT_INTERVALS
from .subject import Subject

_SCATTERED = 100
_RANKED = """
    FROM runs WHERE ranked AND group_id = (
        SELECT g.id FROM groups g JOIN operations o ON o.id = g.operation_id WHERE o.slug = $1
    )"""
# The least that a window can do: it reads only an index, knows of no intervals, and returns one number.
_BARE_WINDOW = (
    f"SELECT max(rank) FROM (SELECT dense_rank() OVER (ORDER BY sort_value) AS rank {_RANKED}) ranks"
)


def runs_best_first(subject: Subject, operation: str) -> list[str]:
    return subject.column(f"SELECT digest {_RANKED} ORDER BY sort_value, digest", operation)


def time_far_ranks(subject: Subject) -> None:
    print(f"\n{'In a giant group':<48} {'ms':>8} {'window':>8} {'times':>6}")
    for ties, operation in (("without", GIANT_WITHOUT_INTERVALS), ("with", GIANT_WITH_INTERVALS)):
        group, runs = subject.only_group_of(operation), runs_best_first(subject, operation)
        scattered = runs[:: -max(len(runs) // _SCATTERED, 1)][:_SCATTERED]
        page = "standings(last: 50) { nodes { rank tied value run { digest name } } }"
        queries = {
            "last page": f'comparisonGroup(ref: "{group}") {{ {page} }}',
            "last rank": f'run(ref: "{runs[-1]}") {{ rank }}',
            f"{len(scattered)} scattered ranks": " ".join(
                f'run{index}: run(ref: "{run}") {{ rank }}' for index, run in enumerate(scattered)
            ),
        }
        for name, fields in queries.items():
            window, _ = subject.settled_and_slowest(partial(subject.sql, _BARE_WINDOW, operation))
            ours, _ = subject.settled_and_slowest(partial(subject.ask, f"{{ {fields} }}"))
            print(f"{f'{name}, {ties} interval ties':<48} {ours:8.1f} {window:8.1f} {ours / window:6.2f}")
