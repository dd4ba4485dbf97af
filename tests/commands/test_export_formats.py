"""The format of an export follows `--format`, and never the file's name."""

import gzip
import json

from support.remote import command_line


def test_a_name_in_csv_gets_json_lines_and_a_warning(capsys, tmp_path, empty_database_url):
    def export(name, *flags):
        return command_line(capsys)("export", tmp_path / name, *flags, database_url=empty_database_url).err

    for name, decompress in (("runs.csv", bytes), ("RUNS.CSV.gz", gzip.decompress)):
        assert "--format csv" in export(name)
        first_line = decompress((tmp_path / name).read_bytes()).splitlines()[0]
        assert json.loads(first_line)["table"] == "kernelrank_start"
    for meant in (["runs.jsonl"], ["runs.csv", "--format", "jsonl"], ["runs.csv", "--format", "csv"]):
        assert "Warning" not in export(*meant)
    assert (tmp_path / "runs.csv").read_text().startswith('"')
