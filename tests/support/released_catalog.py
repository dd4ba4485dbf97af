"""An illustrative catalog with every kind of data, stored by a release through its commands and its API."""

import gzip
import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
import zstandard

from kernelrank.catalog.manifests import manifest_digest

from . import intake
from .illustrative import Entry, document_of, entry, environment, manifest
from .mock_site import Answer
from .pages import Page, Visitor
from .providers import GitHub
from .releases import Version
from .server import Server, eventually
from .webhooks import receiving

EXPORTED_UUID = "0198a3c0-0000-7000-8000-000000000001"
B200 = manifest_digest(environment("NVIDIA B200"))
_ROLES = {
    "maintainer": ["maintainer", "contributor", "publisher", "runner"],
    "publisher": ["publisher"],
    "runner": ["runner"],
    "reader": [],
    "revoked": ["maintainer"],
}
_TABLE = """\
operation;implementation;gpu;date;dtype;m;Latency (µs);low;high;status;project;revision;notes
{0};café;H100;25.03.2026;bf16;1024;16,5;16,0;17,5;passed;Müller & Söhne;r1;Illustrative – 5 €
{0};naïve;H100;04.03.2026;bf16;1024;17,0;16,8;18,0;passed;tiled;r2;
{0};broken;H100;05.03.2026;bf16;1024;1,5;;;incorrect;tiled;r3;
"""


@dataclass
class ReleasedCatalog:
    """`imports` are the arguments of each import, and `instants` lie between the stages of its history."""

    url: str
    imports: list[list[object]] = field(default_factory=list)
    tokens: dict[str, str] = field(default_factory=dict)
    instants: list[str] = field(default_factory=list)
    runs: dict[str, Entry] = field(default_factory=dict)
    # These come with 0.2.0. Sessions are Cookie headers, and invitations are addresses, by the account's name.
    uploads: dict[str, str] = field(default_factory=dict)
    sessions: dict[str, str] = field(default_factory=dict)
    invitations: dict[str, str] = field(default_factory=dict)
    # The address to which GitHub sends a browser back, and that browser's cookie.
    unfinished_sign_in: tuple[str, str] | None = None


def fill(release: Version, url: str, folder: Path, github: GitHub) -> ReleasedCatalog:
    catalog = ReleasedCatalog(url, runs=_runs())
    for name, roles in _ROLES.items():
        options = [f"--role={role}" for role in roles]
        catalog.tokens[name] = release.run(url, "token", "create", name, "--expires=30d", *options).strip()
    release.run(url, "token", "revoke", "revoked")
    with release.serving(url, **github.settings) as server:
        for stage, (files, options) in enumerate(_imports(catalog.runs)):
            paths = [folder / f"{stage}-{name}" for name in files]
            for path, content in zip(paths, files.values(), strict=True):
                path.write_bytes(_as_bytes(content))
            catalog.imports.append([*paths, *options])
            assert json.loads(release.run(url, "import", "--json", *paths, *options))["added"]["runs"]
            catalog.instants.append(server.data("{ changedAt }")["changedAt"])
        _take_part(server, catalog)
        if release.name != "0.1.0":
            _disable_a_webhook(release, server, catalog)
            _track(release, server, catalog)
            _manage_accounts(release, server, catalog, github)
    return catalog


def _as_bytes(content: Any) -> bytes:
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def _runs() -> dict[str, Entry]:
    def scored(value: int, day: int, external_id: str, project: str) -> Entry:
        native = {"benchmark": "scale", "externalId": external_id, "metrics": {"sol_score": value / 1000}}
        return entry(value, m=32, day=day, project=project, native=native)

    return {
        "leader": entry(100, interval=(90, 110), day=3, reproducible=True),
        "overlapping": entry(120, interval=(105, 130), day=2, project="fused", title='<b>"50%" & {more}</b>'),
        "apart": entry(140, interval=(125, 150), project="plain"),
        "equal": entry(140, day=5, project="fused"),
        "retracted": entry(50, day=4),
        "reinstated": entry(160, day=6, project="plain"),
        "superseded": entry(60, day=2, project="fused"),
        "failed": entry(1, status="incorrect_numerical"),
        "unmeasured": entry(None, status="timeout"),
        "impossible": entry(0),
        "undirected": entry(5, unit="points"),
        "slow rate": entry(500, unit="tflops"),
        "fast rate": entry(1000.5, unit="tflops", day=8, project="fused"),
        "other gpu": entry(90, gpu="NVIDIA H100"),
        "other harness": entry(95, harness="2"),
        "observed first": scored(300, 1, "result-1", "tiled"),
        "scored": scored(310, 2, "result-2", "fused"),
        "observed again": scored(320, 9, "result-1", "tiled"),
        "described late": entry(200, m=64, op="shift", project="late", reproducible=True),
        "never described": entry(210, m=128, op="rotate", reproducible=True),
        "on a page": entry(170, day=7),
        "detailed": _detailed(entry(400, m=256, project="detailed", interval=(390, 410), reproducible=True)),
        "published": entry(110, interval=(100, 115), day=10, project="published"),
    }


def _detailed(plain: Entry) -> Entry:
    """With the optional parts of its manifests filled in."""

    def extended(body: dict[str, Any], **spec: Any) -> dict[str, Any]:
        metadata = {
            "title": f"Illustrative {body['kind']}",
            "description": "Illustrative.",
            "labels": {"a": "b"},
        }
        return {**body, "metadata": body["metadata"] | metadata, "spec": body["spec"] | spec}

    parts = {
        "protocol": extended(
            plain.protocol,
            correctness={"reference": "eager", "comparator": "elementwise_close"},
            comparability={"family": "illustrative", "notes": "Illustrative."},
        ),
        "environment": extended(
            plain.environment,
            software={"driver": "580.1", "cudaToolkit": "13.0", "libraries": {"triton": "3.5"}},
        ),
        "implementation": extended(
            plain.implementation,
            licensing={"declared": "MIT", "concluded": "Apache-2.0"},
            source={"contentDigest": _digest("pass\n"), "fileName": "kernel.py", "sizeBytes": 5},
        ),
        "workload": extended(plain.workload),
    }
    errors = {"maximumAbsoluteError": 0.01, "maximumRelativeError": 0.02, "matchedRatio": 0.99}
    run = extended(
        plain.run,
        **{f"{part}Digest": manifest_digest(body) for part, body in parts.items()},
        correctness={"comparator": "elementwise_close", **errors},
        timing=plain.run["spec"]["timing"] | {"samples": 50},
        measurements=[{"metric": "memory", "statistic": "maximum", "unit": "bytes", "value": 4096}],
        observedAt="2026-03-04T13:00:00.123+01:00",
    )
    return replace(plain, run=run, **parts)


def _digest(text: str) -> str:
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def _export_of(run: Entry) -> str:
    """As KernelIndex writes one."""
    policy = {"url": "https://example.invalid/source", "license": "CC0-1.0", "attribution": "Illustrative"}
    project = manifest(
        "SoftwareProject", run.project, {"name": "Detailed", "repository": "https://example.invalid/d"}
    )
    operation = {**run.operation, "metadata": run.operation["metadata"] | {"description": "Illustrative."}}
    rows = {
        "sources": {
            "id": "s",
            "slug": "exported",
            "name": "Exported",
            "policy": policy,
            "illustrative": True,
        },
        "projects": {"id": "p", "slug": run.project, "name": "Detailed", "manifest": project},
        "operations": {
            "id": "o",
            "semanticDigest": manifest_digest(operation),
            "manifest": operation,
            "tags": ["illustrative"],
        },
        "operation_aliases": {"operationId": "o", "alias": "rescale"},
        "workloads": {"workloadDigest": manifest_digest(run.workload), "manifest": run.workload},
        "implementations": {
            "implementationDigest": manifest_digest(run.implementation),
            "projectId": "p",
            "manifest": run.implementation,
        },
        "artifacts": {
            "contentDigest": _digest("pass\n"),
            "mediaType": "text/x-python",
            "sizeBytes": 5,
            "license": "MIT",
            "content": "pass\n",
        },
        "benchmark_runs": {
            "id": EXPORTED_UUID,
            "runDigest": run.digest,
            "manifest": run.run_manifest,
            "sourceId": "s",
            "publishedAt": "2026-03-20T00:00:00Z",
            "reproducedByKernelindex": True,
        },
    }
    return "".join(json.dumps({"table": table, "row": row}) + "\n" for table, row in rows.items())


def _imports(runs: dict[str, Entry]) -> list[tuple[dict[str, Any], list[str]]]:
    """The files and the options of each import, in order."""
    apart = ("observed again", "described late", "never described", "on a page", "detailed", "published")
    submissions = [intake.submission(number, 0.02 + number // 2 / 1000) for number in range(1, 5)]
    unranked = [
        intake.submission(8, None, is_correct=False),
        intake.submission(9, 0.003, is_disqualified=True, disqualification_reason="Illustrative."),
    ]
    undefined = intake.trace(log="Illustrative log.")
    first = {
        "export.jsonl.zst": zstandard.compress(_export_of(runs["detailed"]).encode()),
        "bundle.json": document_of(*(run for name, run in runs.items() if name not in apart)),
        "run.json": runs["described late"].run_manifest,
        "run.yaml": "".join(
            f"{key}: {json.dumps(body)}\n" for key, body in runs["never described"].run_manifest.items()
        ),
        "page.txt": f"Run\n{json.dumps(runs['on a page'].run_manifest)}\nPublished 2026-03-21\n",
        "trace.json": undefined,
        "kernel.json": intake.kernel(),
        "leaderboard.json": intake.leaderboard(*submissions[:3]),
        "liger.csv.gz": gzip.compress(intake.LIGER_TABLE.encode()),
    }
    tables = {
        f"{name}.csv": _TABLE.format(name).encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "cp1252")
    }
    tables["unmarked.csv"] = _TABLE.format("unmarked").encode("utf-16-le")
    bare_table = (
        "kernel\timpl\tdate\trows\thost\ttflops\tms\nsoftmax\tours\t03/04/2026 10:00\t64\ta\t1,234\t2\n"
    )
    options = [
        *(
            "--set=gpu=A100",
            "--axis=rows",
            "--ignore=host",
            "--value=tflops",
            "--date-order=dmy",
            "--decimal=comma",
        ),
        *("--project=Our team", "--revision=abc", "--source=nightly", "--timezone=+02:00"),
    ]
    last = {
        "bundle.json": document_of(runs["described late"], runs["observed again"]),
        "submissions.json": intake.submissions(*submissions, *unranked),
        "definition.json": intake.definition(),
        "traces.jsonl": "\n".join(
            map(
                json.dumps,
                [undefined, intake.trace({"axes": {"M": 16}}, status="RUNTIME_ERROR", performance=None)],
            )
        ),
    }
    return [(first, []), (tables, []), ({"table.tsv": bare_table}, options), (last, [])]


def _mutate(
    server: Server, catalog: ReleasedCatalog, account: str | None, call: str, fields: str = ""
) -> Any:
    mutation = f"mutation {{ done: {call} {{ {fields} userErrors {{ message }} }} }}"
    payload = server.data(mutation, token=catalog.tokens.get(account))["done"]
    assert payload.pop("userErrors") == [], call
    return next(iter(payload.values()), None)


def _take_part(server: Server, catalog: ReleasedCatalog) -> None:
    runs, do = catalog.runs, partial(_mutate, server, catalog)

    def attest(account: str, run: str, details: str) -> str:
        call = f'attestationCreate(input: {{run: "{runs[run]}", body: "Illustrative – <b>", {details}}})'
        return do(account, call, "attestation { id }")["id"]

    def report(account: str | None, details: str) -> str:
        call = f'reportCreate(input: {{run: "{runs["leader"]}", detail: "Illustrative.", {details}}})'
        return do(account, call, "report { id }")["id"]

    do("publisher", f"runsPublish(documents: {documents_argument(runs['published'])})")
    for name in ("retracted", "reinstated"):
        do("maintainer", f'runRetract(run: "{runs[name]}", reason: "Illustrative.")')
    do(
        "maintainer",
        f'runSupersede(run: "{runs["superseded"]}", by: "{runs["equal"]}", reason: "Illustrative.")',
    )
    catalog.instants.append(server.data("{ changedAt }")["changedAt"])
    do("maintainer", f'runReinstate(run: "{runs["reinstated"]}", reason: "Illustrative.")')

    evidence = 'evidenceUrl: "https://example.invalid/log"'
    for account, run, outcome in (
        ("runner", "leader", f'passed: true, observed: "101 ns", {evidence}'),
        ("maintainer", "leader", 'passed: true, observed: "0.1 us"'),
        ("runner", "equal", 'passed: true, observed: "140 ns"'),
        ("runner", "apart", "passed: false"),
    ):
        do(account, f'rerunRecord(input: {{run: "{runs[run]}", environment: "{B200}", {outcome}}})')

    attest(
        "reader", "leader", f'kind: REPRODUCED, observed: "104 ns", environmentSummary: "B200", {evidence}'
    )
    attest("reader", "overlapping", 'kind: COULD_NOT_REPRODUCE, idempotencyKey: "once"')
    attest("maintainer", "leader", "kind: ENVIRONMENT_NOTE")
    do("reader", f'attestationWithdraw(id: "{attest("reader", "apart", "kind: REGRESSION_OBSERVED")}")')
    do(
        "maintainer",
        f'attestationHide(id: "{attest("reader", "equal", "kind: REPRODUCED")}", reason: "Illustrative.")',
    )

    report(None, f'reason: OTHER, contact: "someone@example.invalid", {evidence}')
    for reason, outcome in (("LICENSE_ISSUE", "RESOLVED"), ("COMPARABILITY", "DISMISSED")):
        filed = report("reader", f"reason: {reason}")
        do("maintainer", f'reportClose(id: "{filed}", outcome: {outcome}, note: "Illustrative.")')


def _disable_a_webhook(release: Version, server: Server, catalog: ReleasedCatalog) -> None:
    """It keeps its backlog, and no later server posts to the receiver's closed port."""
    with receiving() as receiver:
        receiver.usual = Answer(status=410)
        release.run(catalog.url, "webhook", "add", receiver.url, "--kind=leader_changed", "--project=team")
        _mutate(server, catalog, "publisher", publishing(night(1, 100)))
        eventually(
            lambda: "disabled" in release.run(catalog.url, "webhook", "list").lower(),
            "the webhook to be disabled",
        )


def night(day: int, latency: float, **changes: object) -> dict[str, object]:
    return {
        "operation": "nightly",
        "implementation": "ours",
        "project": "team",
        "gpu": "H100",
        "driver": "580",
        "cuda": "13.0",
        "date": f"2026-04-{day:02}T02:00Z",
        "revision": f"r{day}",
        "branch": "main",
        "license": "MIT",
        "repository": "https://example.invalid/team",
        "job": day,
        "m": 64,
        "latency_us": latency,
        **changes,
    }


def publishing(*rows: dict[str, object]) -> str:
    content = json.dumps("\n".join(",".join(map(str, line)) for line in [rows[0], *map(dict.values, rows)]))
    return (
        f'runsPublish(documents: [{{name: "night.csv", content: {content}, options: {{labels: ["job"]}}}}])'
    )


def _track(release: Version, server: Server, catalog: ReleasedCatalog) -> None:
    """A series with a step, repeats, a new driver and a branch, in uploads of which some were taken back."""
    do = partial(_mutate, server, catalog)
    catalog.tokens["team"] = release.run(
        catalog.url, "token", "create", "team", "--role=publisher", "--project=team"
    ).strip()
    uploads = {
        "calm": [night(day, 100 + day % 3 / 10) for day in range(2, 13)],
        "slower": [night(day, 130 + day % 3 / 10) for day in range(13, 22)],
        "repeats": [night(22, latency) for latency in (129.5, 130, 131)],
        "new driver": [night(23, 130.5, driver="590")],
        "branch": [night(24, 90, branch="faster")],
        "retracted": [night(25, 70)],
        "reinstated": [night(26, 130.25)],
        # The driver alone no longer tells the groups apart, so their labels change.
        "new toolkit": [night(27, 130, cuda="13.1")],
        "rival": [night(26, 99, m=m, implementation="theirs", project="rival") for m in (64, 128)],
    }
    for name, rows in uploads.items():
        upload = do("publisher" if name == "rival" else "team", publishing(*rows), "upload { id }")
        catalog.uploads[name] = upload["id"]
    catalog.instants.append(server.data("{ changedAt }")["changedAt"])
    # A branch's run that is still ranked would move every rank of its group, and has a test of its own.
    for account, name in (("team", "retracted"), ("team", "branch"), ("maintainer", "reinstated")):
        do(account, f'uploadRetract(id: "{catalog.uploads[name]}", reason: "Illustrative.")')
    catalog.instants.append(server.data("{ changedAt }")["changedAt"])
    do("maintainer", f'uploadReinstate(id: "{catalog.uploads["reinstated"]}", reason: "Illustrative.")')


def browse(
    server: Server, address: str, cookie: str = "", button: str = "", **typed: str
) -> tuple[httpx.Response, str]:
    """Open an address on this server, or send its form, and give the response and the cookies that it sets.

    No redirect is followed, and cookies are passed by hand, for both belong to the public address.
    """
    visitor = Visitor(server.url)
    with visitor.http as http:
        http.headers["cookie"] = cookie
        response = http.get(urlsplit(address)._replace(scheme="", netloc="").geturl())
        if button:
            action, fields = visitor.filled(Page(response), button, **typed)
            assert action.startswith(server.url)
            form = {"content-type": "application/x-www-form-urlencoded", "cookie": _cookies_of(response)}
            response = http.post(action, data=fields, headers=form)
    return response, _cookies_of(response)


def _cookies_of(response: httpx.Response) -> str:
    return "; ".join(each.partition(";")[0] for each in response.headers.get_list("set-cookie"))


def begin_sign_in(server: Server, github: GitHub) -> tuple[str, str]:
    response, cookie = browse(server, "/sign-in/github")
    return github.authorize(response.headers["location"]), cookie


def _manage_accounts(release: Version, server: Server, catalog: ReleasedCatalog, github: GitHub) -> None:
    do, tokens, sessions = partial(_mutate, server, catalog), catalog.tokens, catalog.sessions
    for name in ("invited", "accepted"):
        catalog.invitations[name] = do(
            "maintainer", f'accountInvite(name: "{name}", roles: [RUNNER])', "link"
        )
    sessions["accepted"] = browse(server, catalog.invitations["accepted"], button="Accept and sign in")[1]
    sessions["illustrative (GitHub)"] = browse(server, *begin_sign_in(server, github))[1]
    catalog.unfinished_sign_in = begin_sign_in(server, github)

    tokens["disabled"] = release.run(catalog.url, "token", "create", "disabled").strip()
    for name in ("maintainer", "team", "disabled"):
        sessions[name] = browse(server, "/sign-in", button="Sign in with the token", token=tokens[name])[1]
    do("maintainer", 'accountDisable(name: "disabled", reason: "Illustrative.")')

    narrow = 'label: "Illustrative", roles: [PUBLISHER], projects: ["team"], days: 7, idempotencyKey: "once"'
    tokens["maintainer, narrowed"] = do("maintainer", f"tokenCreate(input: {{{narrow}}})", "secret")
    tokens["runner, read-only"] = release.run(catalog.url, "token", "create", "runner", "--read-only").strip()


def documents_argument(*entries: Entry) -> str:
    return f'[{{name: "runs.json", content: {json.dumps(document_of(*entries))}}}]'
