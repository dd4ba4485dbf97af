import json
from dataclasses import replace
from pathlib import Path

from kernelrank.db.connections.pool import Pool
from kernelrank.ingest.files.documents import Document
from kernelrank.ingest.files.records import first_record, records
from kernelrank.ingest.options import ReadOptions
from support.intake import TABLE, definition, read, trace


async def test_the_command_line_says_all_that_a_table_leaves_open(
    pool: Pool, command, tmp_path: Path
) -> None:
    table = tmp_path / "results.csv"
    table.write_text('operation,implementation,date,m,host,warm,cold\ngemm,tuned,03/04/2026,8,a,"1,234",9\n')
    options = (
        "--set gpu=H100 --set unit=us --axis m --ignore host --ignore cold --value warm --date-order dmy "
        "--decimal comma --timezone Europe/Berlin --project lab --revision v2 --source our-lab --json"
    )
    assert json.loads(command("import", table, *options.split()).stdout)["warnings"] == []
    stored = await pool.fetchrow(
        """
        SELECT sort_value, observed_at::text, gpu, p.slug, i.revision, s.slug, w.manifest #>> '{spec,axes}'
        FROM runs r JOIN environments e ON e.id = environment_id JOIN projects p ON p.id = r.project_id
        JOIN implementations i ON i.id = implementation_id JOIN sources s ON s.id = source_id
        JOIN workloads w ON w.id = workload_id
        """
    )
    assert tuple(stored) == (1234, "2026-04-02 22:00:00+00", "NVIDIA H100", "lab", "v2", "our-lab", '{"m":8}')


def test_a_dry_run_prints_under_an_ascii_locale(command, tmp_path: Path, monkeypatch) -> None:
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    (tmp_path / "results.csv").write_text(TABLE)
    assert r"16.5 \xb5s" in command("import", tmp_path / "results.csv", "--dry-run").stdout


def test_an_option_that_no_document_can_use_is_refused() -> None:
    assert read(trace(), axes=("m",)).problems == (
        "file1: --axis does not apply to SOL-ExecBench or FlashInfer-Bench traces. Leave it out."
    )
    assert len(read(trace(), TABLE, axes=("m",)).runs) == 4
    assert read(trace(), definition(), keep_apart=True, revision="v2").runs


def test_the_options_of_a_file_apply_where_they_can() -> None:
    document = Document.holding("trace.json", json.dumps(trace()))
    general = replace(document, defaults=ReadOptions(axes=("m",), project="lab"))
    assert read(general).digests == read(document, project="lab").digests != read(document).digests


def test_a_format_may_take_a_repeated_key() -> None:
    document = Document.holding("counters.json", '{"threads": 1, "n": 2, "threads": 3, "threads": 4}')
    (record,) = records(document, repeated_keys=True)
    assert record.value == first_record(document) == {"threads": 1, "n": 2, "threads\0": 3, "threads\0\0": 4}
    assert "duplicate key 'threads'" in str(*records(document))
