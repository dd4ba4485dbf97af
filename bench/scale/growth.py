"""The six questions, in both catalogs by turns."""

from collections.abc import Sequence
from statistics import median

from ..load import CONNECTIONS, at_random, drive
from ..questions import PROJECT_RUNS, RUNS_PAGE, Question
from .subject import GIANT_GROUPS, Subject

# Most of their pages hold some runs of the giant groups, which are ten times as large in the larger catalog.
_ALSO_WITH_GIANTS = (RUNS_PAGE, PROJECT_RUNS)


def growths(
    questions: Sequence[Question], small: Subject, large: Subject, rounds: int, seconds: float
) -> dict[str, float]:
    """Targets are drawn from the whole of each catalog. The ratios returned are those of ordinary groups."""

    def growth(question: Question, *, with_giants: bool) -> float:
        bodies = {each: _bodies(question, each, with_giants) for each in (small, large)}
        times: dict[Subject, list[float]] = {small: [], large: []}
        for number in range(1 + rounds):
            for subject in (small, large)[:: -1 if number % 2 else 1]:
                requests = at_random(bodies[subject], seconds, number)
                # Sixteen pages of giant groups at once would measure the queue, and may pass the time limit.
                load = drive(
                    subject.server.graphql_url, requests, connections=1 if with_giants else CONNECTIONS
                )
                if number:  # The first round only warms up.
                    times[subject].append(1000 / load.per_second)
        ratio = median(larger / smaller for smaller, larger in zip(times[small], times[large], strict=True))
        title = question.title + ", giant groups included, one connection" * with_giants
        print(f"| {title} | {median(times[small]):.2f} ms | {median(times[large]):.2f} ms | {ratio:.2f} |")
        return ratio

    print("\n| Question | 1 ÷ throughput, smaller catalog | Larger catalog | Growth |\n|---|--:|--:|--:|")
    ratios = {f"{question.name}_growth": growth(question, with_giants=False) for question in questions}
    for question in questions:
        if question in _ALSO_WITH_GIANTS:
            growth(question, with_giants=True)
    return ratios


def _bodies(question: Question, subject: Subject, with_giants: bool) -> list[bytes]:
    avoided = [] if with_giants else subject.column(GIANT_GROUPS)
    return question.bodies(question.targets(subject.database_url, avoided))
