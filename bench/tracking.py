"""`make bench-tracking`: whether a check and a current board stay quick as nights pile up."""

import argparse
import asyncio
import json
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from datetime import date, timedelta
from random import Random
from statistics import median
from time import perf_counter

import httpx

from kernelrank.db.database import Database, open_database
from kernelrank.db.migrate import migrate
from kernelrank.ingest.files.documents import Document
from kernelrank.ingest.publish import publish
from kernelrank.schema.context import Catalog
from kernelrank.schema.execution import Service
from kernelrank.schema.root import schema

from .databases import Databases, add_keep_option, databases_in, sql
from .release import commit_in
from .serving import CURRENT, kernelrank_server

_HEADER = "operation,implementation,project,revision,gpu,date,n,latency_us"
_CHECK = """query($text: String!) {
  check(documents: [{name: "night.csv", content: $text}]) { summary results { label verdict value expected } }
}"""
_PUBLISH = """mutation($text: String!) {
  runsPublish(documents: [{name: "night.csv", content: $text}]) { userErrors { message } }
}"""
_BOARD = """query($current: Boolean!) {
  comparisonGroups(first: 1) { nodes { board(options: {current: $current}) {
    standings(first: 20) { nodes { rank value run { implementation { name } } } }
  } } }
}"""


def _table(nights: Sequence[int], kernels: int, shapes: int) -> str:
    """Illustrative, with 2% of noise."""
    lines = [_HEADER]
    for night in nights:
        random, day = Random(night), date(2020, 1, 1) + timedelta(night)
        lines += (
            f"illustrative,kernel-{kernel},team,night-{night},Illustrative GPU,{day}T03:00:00Z,{shape},"
            f"{(100 + kernel + shape) * random.gauss(1, 0.02):.3f}"
            for kernel in range(kernels)
            for shape in range(shapes)
        )
    return "\n".join(lines)


async def _fill(url: str, nights: int, kernels: int, shapes: int) -> None:
    """In the order of the nights, so that a series' rows lie as far apart as they would for a team."""
    await migrate(url)
    async with open_database(url) as database:
        for some in (range(nights - 3), *([night] for night in range(nights - 3, nights))):
            began = perf_counter()
            await publish(database.primary, [Document.holding("nights.csv", _table(some, kernels, shapes))])
        print(
            f"Night {nights} of {kernels * shapes:,} results took {perf_counter() - began:.2f} s.",
            file=sys.stderr,
        )


def _filled(databases: Databases, nights: int, kernels: int, shapes: int) -> str:
    name = f"nights_{nights}_{kernels}_{shapes}"
    if not databases.is_kept(name):
        print(f"Publishing {nights:,} nights of {kernels * shapes:,} results…", file=sys.stderr)
        asyncio.run(_fill(url := databases.empty(name), nights, kernels, shapes))
        sql(url, "VACUUM ANALYZE")
        databases.note_as_kept(name)
    return databases.cluster.url(name)


def _asking(database: Database, query: str, **variables: object) -> Callable[[], Awaitable[float]]:
    service = Service(schema, Catalog(database))

    async def seconds() -> float:
        began = perf_counter()
        answer = await service.query(query, variables)
        assert "errors" not in answer, answer["errors"]
        summary = answer["data"].get("check", {}).get("summary", "")
        assert " inconclusive" not in summary and " new" not in summary, summary
        return perf_counter() - began

    return seconds


async def _by_turns(
    first: Callable[[], Awaitable[float]], second: Callable[[], Awaitable[float]], rounds: int
) -> tuple[float, float]:
    """The median of each, after a round to warm up."""
    times = [(await first(), await second()) for _ in range(rounds + 1)][1:]
    return median(each for each, _ in times), median(each for _, each in times)


async def _measure(short: str, long: str, board: str, options: argparse.Namespace) -> dict[str, float]:
    async with open_database(short) as few, open_database(long) as many, open_database(board) as group:
        night = _table([options.nights], 4, options.results // 4)
        checks = await _by_turns(_asking(few, _CHECK, text=night), _asking(many, _CHECK, text=night), 5)
        boards = await _by_turns(
            _asking(group, _BOARD, current=False), _asking(group, _BOARD, current=True), 200
        )
    print(
        f"A check of {options.results:,} results: {checks[0]:.2f} s with {options.nights // 10} nights, "
        f"{checks[1]:.2f} s with {options.nights}.\n"
        f"A group of 20 kernels and {options.board_nights:,} nights: {boards[0] * 1000:.2f} ms for its all-time "
        f"board, {boards[1] * 1000:.2f} ms for its current one."
    )
    return {"check_growth": round(checks[1] / checks[0], 2), "current_board": round(boards[1] / boards[0], 2)}


def _against(databases: Databases, options: argparse.Namespace) -> dict[str, float]:
    """Two servers by turns check a night and publish it. This checkout's catalog is an upgrade of the other's."""
    root, shapes = databases.cluster.data.root, options.results // 4
    other, theirs = commit_in(root, options.against), databases.empty("nights_theirs")
    (file := root / "nights.csv").write_text(_table(range(options.nights), 4, shapes))
    other.run(theirs, "import", file)
    token = (
        other.run(theirs, "token", "create", "ci", "--role=publisher", "--project=team")
        .output.decode()
        .strip()
    )
    ours = databases.copy("nights_theirs", "nights_ours")
    print(f"The upgrade took {CURRENT.run(ours, 'migrate').seconds:.1f} s.")
    with ExitStack() as stack:
        client = stack.enter_context(httpx.Client(headers={"Authorization": f"Bearer {token}"}, timeout=300))
        servers = []
        for program, url in (other, theirs), (CURRENT, ours):
            sql(url, "VACUUM ANALYZE")
            servers.append(stack.enter_context(kernelrank_server(url, program=program, response_cache=0)))

        def seconds(url: str, query: str, text: str) -> float:
            reply = client.post(url, json={"query": query, "variables": {"text": text}})
            assert '"message"' not in reply.text, reply.text
            return reply.elapsed.total_seconds()

        nights = (_table([options.nights + later], 4, shapes) for later in range(8))
        rounds = [
            [seconds(server.graphql_url, query, night) for query in (_CHECK, _PUBLISH) for server in servers]
            for night in nights
        ]
    their_check, check, their_upload, upload = map(median, zip(*rounds[1:], strict=True))
    print(
        f"{options.results:,} results onto {options.nights} nights: a check takes {check:.2f} s against "
        f"{their_check:.2f} s, and publishing {upload:.2f} s against {their_upload:.2f} s."
    )
    return {"check": round(check / their_check, 2), "publish": round(upload / their_upload, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.tracking", description=__doc__)
    parser.add_argument("--results", type=int, default=2000, help="in each night of the check's catalogs")
    parser.add_argument("--nights", type=int, default=300, help="the longer history; the other is a tenth")
    parser.add_argument("--board-nights", type=int, default=1000)
    parser.add_argument(
        "--against", metavar="COMMIT", help="compare checking and publishing with that commit"
    )
    add_keep_option(parser)
    options = parser.parse_args()
    with databases_in(options.keep) as databases:
        if options.against:
            print(json.dumps(_against(databases, options)))
            return
        short, long = (
            _filled(databases, nights, 4, options.results // 4)
            for nights in (options.nights // 10, options.nights)
        )
        board = _filled(databases, options.board_nights, 20, 1)
        print(json.dumps(asyncio.run(_measure(short, long, board, options))))


if __name__ == "__main__":
    main()
