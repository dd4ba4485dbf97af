import json

from support.intake import read, trace


def test_a_run_page_may_be_indented_with_no_break_spaces() -> None:
    made = read(trace())
    (run,), kinds = made.runs, {"protocol": "BenchmarkProtocol", "environment": "ExecutionEnvironment"}
    record = {"run": run} | {key: made.manifests(kind)[0] for key, kind in kinds.items()}
    manifest = json.dumps({key: json.loads(each.text) for key, each in record.items()}, indent="\xa0\xa0")
    assert read(f"Run\n\n{manifest}\n\nPublished\xa02026-08-24").digests == [run.digest]
