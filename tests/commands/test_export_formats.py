"""The format of an export follows `--format`, or else the file's name."""

import gzip

import pytest

from support.remote import command_line

TABLE, LINES = b'"operation"', b'{"table":"kernelrank_start"'


@pytest.mark.parametrize(
    ("name", "flags", "start"),
    [
        ("runs.csv", ["--filter", "gpu=h100"], TABLE),
        ("RUNS.CSV", [], TABLE),
        ("runs.csv.gz", [], TABLE),
        ("runs.txt", ["--format", "csv"], TABLE),
        ("runs.jsonl", [], LINES),
        ("runs.csv", ["--format", "jsonl"], LINES),
    ],
)
def test_a_name_in_csv_gets_a_table_unless_the_flag_says_otherwise(
    name, flags, start, capsys, tmp_path, empty_database_url
):
    command_line(capsys)("export", tmp_path / name, *flags, database_url=empty_database_url)
    written = (tmp_path / name).read_bytes()
    assert (gzip.decompress(written) if name.endswith(".gz") else written).startswith(start)
