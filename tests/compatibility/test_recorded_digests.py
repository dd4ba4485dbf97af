"""A file that a release read rightly keeps its run digests and its groups, so importing it again adds nothing.

A line of recorded_digests.txt has the arguments of an import and, after `=>`, what the last release made of it.
To record a new line, or all of them again: `RECORD_DIGESTS=1 pytest tests/compatibility/test_recorded_digests.py`.
A file that is meant to be read differently loses its line here, and gets one in CHANGELOG.md.
"""

import hashlib
import os
import shlex
from difflib import unified_diff
from pathlib import Path

import asyncpg
import pytest

from support.postgres import migrated_database, temporary_database
from support.processes import run_command
from support.releases import RELEASES, installed
from support.shared_data import SHARED_DATA, needs_shared_data

FILES = Path(__file__).with_name("files")
RECORD = Path(__file__).with_name("recorded_digests.txt")
LAST_RELEASE = [*RELEASES][-1]

RUNS = """
SELECT r.digest, concat_ws(' ', r.digest, g.digest, g.key) AS grouped, r.group_id
FROM runs r LEFT JOIN groups g ON g.id = r.group_id ORDER BY r.digest
"""
SPECS = " UNION ALL ".join(
    f"SELECT jsonb_pretty(manifest::jsonb -> 'spec') FROM {table} WHERE manifest IS NOT NULL"
    for table in ("operations", "workloads", "implementations", "protocols", "environments", "run_manifests")
)


def recorded():
    return dict(line.partition(" => ")[::2] for line in RECORD.read_text().splitlines())


def arguments_of(line):
    words = shlex.split(line)
    paths = {word: SHARED_DATA / word.removeprefix("shared/") for word in words if word.startswith("shared/")}
    paths |= {word: FILES / word for word in words if "/" in word and (FILES / word).exists()}
    return ["import", *(paths.get(word, word) for word in words)]


async def fetch(url, query):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetch(query)
    finally:
        await connection.close()


async def outcome(url):
    runs = await fetch(url, RUNS)
    assert runs
    digests, grouped = (
        hashlib.sha256(" ".join(run[column] for run in runs).encode()).hexdigest()[:12]
        for column in ("digest", "grouped")
    )
    return f"{len(runs)} runs {digests}, {len({run['group_id'] for run in runs} - {None})} groups {grouped}"


async def first_difference(old_url, new_url):
    """One hashed part that only the release stored, against the nearest that only the checkout stored."""
    old, new = [[row[0] for row in await fetch(url, SPECS)] for url in (old_url, new_url)]
    lost, gained = set(old) - set(new), set(new) - set(old)
    before = next((spec.splitlines() for spec in old if spec in lost), [])
    after = min(map(str.splitlines, gained), key=lambda lines: len({*lines} ^ {*before}), default=[])
    return "\n".join(unified_diff(before, after, "release", "checkout", n=20, lineterm=""))


@pytest.mark.parametrize(
    "line",
    [pytest.param(line, id=line, marks=[needs_shared_data] * line.count("shared/")) for line in recorded()],
)
async def test_a_file_keeps_its_digests_and_groups(line, cluster):
    if os.environ.get("RECORD_DIGESTS"):
        with temporary_database(cluster) as url:
            installed(LAST_RELEASE).run(url, *arguments_of(line))
            lines = recorded() | {line: await outcome(url)}
        RECORD.write_text("".join(f"{each} => {result}\n" for each, result in lines.items()))
        pytest.skip("recorded")
    with migrated_database(cluster) as url:
        done = run_command(*arguments_of(line), database_url=url)
        if done.returncode:
            pytest.fail(done.stderr, pytrace=False)
        if (now := await outcome(url)) != (was := recorded()[line]):
            with temporary_database(cluster) as old_url:
                installed(LAST_RELEASE).run(old_url, *arguments_of(line))
                pytest.fail(f"{was} became {now}\n{await first_difference(old_url, url)}", pytrace=False)
