"""Small writes to a giant group."""

import json
import statistics
from datetime import UTC, datetime
from functools import partial

from kernelrank.catalog.instants import format_instant

from ..catalogs import GIANT_WITH_INTERVALS
from ..load import BadResponse
from ..serving import CURRENT
from .giants import runs_best_first
from .subject import Subject, milliseconds

_FAULTS = "userErrors { message }"
_CORRECT = 'mutation ($run: String!) {{ {}(run: $run, reason: "Illustrative.") {{ {} }} }}'
_PUBLISH = f"""
    mutation ($run: String!) {{ runsPublish(documents: [{{name: "run.json", content: $run}}]) {{ {_FAULTS} }} }}"""


def time_writes(subject: Subject) -> None:
    command = ["token", "create", "illustrative", "--role=maintainer", "--role=publisher"]
    token = CURRENT.run(subject.database_url, *command).output.decode().strip()
    run = runs_best_first(subject, GIANT_WITH_INTERVALS)[-1]
    found = subject.ask(f'{{ run(ref: "{run}") {{ manifest implementation {{ project {{ id }} }} }} }}')[
        "run"
    ]
    manifest = found["manifest"]
    if project := found["implementation"]["project"]:
        CURRENT.run(subject.database_url, "project", "add-publisher", project["id"], "illustrative")

    def write(mutation: str, argument: str) -> None:
        [payload] = subject.ask(mutation, token=token, run=argument).values()
        if payload["userErrors"]:
            raise BadResponse(payload["userErrors"])

    times: dict[str, list[float]] = {"runRetract": [], "runReinstate": [], "runsPublish": []}
    for _ in range(subject.repeats):
        for correction in ("runRetract", "runReinstate"):
            times[correction].append(milliseconds(partial(write, _CORRECT.format(correction, _FAULTS), run)))
        manifest["spec"]["observedAt"] = format_instant(datetime.now(UTC))
        times["runsPublish"].append(milliseconds(partial(write, _PUBLISH, json.dumps(manifest))))
    print(f"\n{'One write to a giant group':<48} {'ms':>8} {'slowest':>8}")
    for name, taken in times.items():
        print(f"{name:<48} {statistics.median(taken):8.1f} {max(taken):8.1f}")
