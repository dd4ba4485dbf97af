"""Measuring servers on one question."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from statistics import median
from typing import NamedTuple

import httpx

from ..load import at_random, drive
from ..serving import Server, cpu_seconds
from .agreement import disagreement

OURS, PEER, FLOOR = "kernelrank", "PostGraphile", "Hand-written route"
CHECKED_TARGETS = 100
# Enough for every database connection to open, and to settle on its plans.
SETTLING_REQUESTS = 200
WARMING_ROUNDS = 2
# For timing new targets against repeated ones.
WARMING_REQUESTS, BATCHES, LARGEST_BATCH = 100, 9, 20


class Round(NamedTuple):
    """CPU is in seconds for each request."""

    per_second: float
    server_cpu: float
    database_cpu: float


@dataclass
class Entrant:
    """One server on one question. `bodies` has a request for each target."""

    server: Server
    url: str
    bodies: list[bytes]
    rounds: list[Round] = field(default_factory=list)
    latencies_under_load: list[float] = field(default_factory=list)
    latencies_alone: list[float] = field(default_factory=list)

    def run_round(self, seconds: float, postmaster: int) -> None:
        processes = (self.server.pid, postmaster)
        before = [cpu_seconds(pid) for pid in processes]
        load = drive(self.url, at_random(self.bodies, seconds, seed=len(self.rounds)))
        used = [(cpu_seconds(pid) - was) / load.requests for pid, was in zip(processes, before, strict=True)]
        self.rounds.append(Round(load.per_second, *used))
        self.latencies_under_load += load.latencies

    def medians(self) -> Round:
        return Round._make(map(median, zip(*self.rounds, strict=True)))


Race = Mapping[str, Entrant]


def new_against_repeated(entrant: Entrant) -> float:
    """The time of targets that a fresh server was never asked for, over their time when asked again at once."""
    size = min(LARGEST_BATCH, max(len(entrant.bodies) // (BATCHES + 1), 1))
    warming, *batches = (entrant.bodies[at : at + size] for at in range(0, size * (BATCHES + 1), size))
    drive(entrant.url, islice(cycle(warming), WARMING_REQUESTS), connections=1)

    def seconds(batch: list[bytes]) -> float:
        return drive(entrant.url, batch, connections=1).seconds

    return median(seconds(batch) / seconds(batch) for batch in batches if batch)


def check_agreement(race: Race) -> None:
    with httpx.Client(headers={"content-type": "application/json"}, trust_env=False, timeout=60) as http:
        for target, body in enumerate(race[PEER].bodies[:CHECKED_TARGETS]):
            replies = {
                name: http.post(each.url, content=each.bodies[target]).json() for name, each in race.items()
            }
            for name, reply in replies.items():
                if "errors" in reply:
                    raise SystemExit(f"{name} answered with errors: {reply['errors']}")
            if difference := disagreement({name: reply["data"] for name, reply in replies.items()}):
                raise SystemExit(f"The servers disagree: {difference}\n{body.decode()}")


def take_turns(entrants: Sequence[Entrant], rounds: int, seconds: float, postmaster: int) -> None:
    """In each round they draw the same targets."""
    for entrant in entrants:
        drive(entrant.url, islice(cycle(entrant.bodies), SETTLING_REQUESTS))
        drive(entrant.url, at_random(entrant.bodies, seconds * WARMING_ROUNDS, seed=rounds))
    for number in range(rounds):
        for entrant in entrants[:: -1 if number % 2 else 1]:
            entrant.run_round(seconds, postmaster)


def run_race(race: Race, rounds: int, seconds: float, postmaster: int) -> None:
    check_agreement(race)
    take_turns(list(race.values()), rounds, seconds, postmaster)
    for entrant in race.values():
        bodies = at_random(entrant.bodies, seconds, seed=rounds + 1)
        entrant.latencies_alone = drive(entrant.url, bodies, connections=1).latencies


def lead(race: Race, name: str = OURS) -> float:
    """Round by round, since a shared machine's speed drifts more between rounds than within one."""
    rounds = zip(race[name].rounds, race[PEER].rounds, strict=True)
    return median(ours.per_second / theirs.per_second for ours, theirs in rounds)
