"""`make bench-against ARGS=COMMIT`: this checkout and another commit by turns, on the six questions."""

import argparse
import json
from statistics import geometric_mean, median

from .databases import Catalog, add_keep_option, databases_in
from .peer.race import Entrant, take_turns
from .questions import QUESTIONS
from .release import commit_in
from .serving import kernelrank_server, postmaster_of

_HEADING = """\
| Question | Server CPU, the commit | This checkout | Ratio (range) | Ratio of throughput |
|---|--:|--:|--:|--:|"""


def _ratios(title: str, ours: Entrant, theirs: Entrant) -> tuple[float, float]:
    """Of server CPU and of throughput, round by round."""
    rounds = list(zip(ours.rounds, theirs.rounds, strict=True))
    cpu = [our.server_cpu / their.server_cpu for our, their in rounds]
    throughput = median(our.per_second / their.per_second for our, their in rounds)
    cells = (
        title,
        *(f"{each.medians().server_cpu * 1e6:,.0f} µs" for each in (theirs, ours)),
        f"{median(cpu):.3f} ({min(cpu):.2f}–{max(cpu):.2f})",
        f"{throughput:.3f}",
    )
    print(f"| {' | '.join(cells)} |", flush=True)
    return median(cpu), throughput


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.against", description=__doc__)
    add = parser.add_argument
    add("commit", help="it runs with this checkout's Python and libraries")
    add("--questions", nargs="+", choices=QUESTIONS, default=list(QUESTIONS))
    add("--runs", type=int, help="use so many illustrative runs in place of KernelIndex's export")
    add("--rounds", type=int, default=11, help="for each server and question")
    add("--seconds", type=float, default=0.5, help="of each round")
    add_keep_option(parser)
    options = parser.parse_args()
    catalog, ratios = Catalog(options.runs, plain=True), []
    with databases_in(options.keep) as databases:
        other = commit_in(databases.cluster.data.root, options.commit)
        our_url, their_url = databases.current(catalog), databases.for_commit(catalog, other)
        with (
            kernelrank_server(our_url, response_cache=0) as our_server,
            kernelrank_server(their_url, program=other, response_cache=0) as their_server,
        ):
            print(f"{catalog}, against {options.commit}\n\n{_HEADING}", flush=True)
            for question in (QUESTIONS[name] for name in options.questions):
                ours, theirs = (
                    Entrant(server, server.graphql_url, question.bodies(question.targets(url)))
                    for server, url in ((our_server, our_url), (their_server, their_url))
                )
                take_turns([ours, theirs], options.rounds, options.seconds, postmaster_of(databases.cluster))
                ratios.append(_ratios(question.title, ours, theirs))
    cpu, throughput = zip(*ratios, strict=True)
    figures = {
        "cpu": geometric_mean(cpu),
        "worst_cpu": max(cpu),
        "throughput": geometric_mean(throughput),
        "worst_throughput": min(throughput),
    }
    print(json.dumps({name: round(ratio, 3) for name, ratio in figures.items()}))


if __name__ == "__main__":
    main()
