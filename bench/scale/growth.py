"""The dossier and the leaderboard on ordinary groups, in both catalogs by turns."""

import statistics
from random import Random

from ..load import at_random, bodies_for, drive, query_named
from .subject import ORDINARY_GROUPS, Subject

_ROUNDS = 5
_MOST_TARGETS = 100_000
_TARGETS = {
    "dossier": f"SELECT r.digest FROM runs r JOIN ({ORDINARY_GROUPS}) g ON g.id = r.group_id ORDER BY 1",
    # Those that fill a page. A catalog too small to have any gives its largest.
    "leaderboard": f"""
        WITH g AS ({ORDINARY_GROUPS})
        SELECT digest FROM g WHERE ranked_count >= (SELECT least(max(ranked_count), 50) FROM g) ORDER BY 1""",
}


def growth(name: str, small: Subject, large: Subject, seconds: float) -> float:
    """Targets are drawn from the whole of each catalog, so the caches hold less of the larger one."""
    query, times = query_named(name), {small: [], large: []}
    bodies = {subject: bodies_for(query, _sample(subject, name)) for subject in times}
    for seed in range(1 + _ROUNDS):
        for subject, taken in times.items():
            load = drive(subject.server.graphql_url, at_random(bodies[subject], seconds, seed))
            taken.append(1000 / load.per_second)
    # The first round only warms up.
    smaller, larger = (statistics.median(taken[1:]) for taken in times.values())
    print(f"{name:<12} {smaller:6.2f} ms a request, then {larger:6.2f} ms: {larger / smaller:.2f} times")
    return larger / smaller


def _sample(subject: Subject, name: str) -> list[str]:
    targets = subject.column(_TARGETS[name])
    return Random(0).sample(targets, min(len(targets), _MOST_TARGETS))
