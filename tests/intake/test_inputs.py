import gzip
import io
import json
import os
from pathlib import Path

import pytest

from kernelrank.catalog.errors import Invalid
from kernelrank.ingest.files.inputs import opened
from support.intake import TABLE, read, trace
from support.mock_site import Answer, Site

NOT_RESULTS = {
    "README.md": b"# Results\n\nThe columns: operation, implementation, gpu, date\n\nMore below.\n",
    "NOTES": b"Note: this is: not YAML\n",
    "latest.json": b'{"file": "catalog.jsonl.zst"}',
    "plot.png": b"\x89PNG\r\n\x1a\n\xff\xfe",
    "empty": b"",
}


def test_a_folder_is_read_in_order_and_what_is_no_result_is_named(tmp_path: Path) -> None:
    for name, content in {**NOT_RESULTS, "z/a.csv": TABLE.encode(), ".git/b.csv": TABLE.encode()}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "z" / "loop").symlink_to(tmp_path)
    with opened([str(tmp_path)]) as found:
        result = read(*found)
    assert len(result.runs) == 3
    assert [Path(reason.split(", ")[1]).name for reason in result.summary.skipped] == sorted(NOT_RESULTS)


@pytest.mark.parametrize("name", NOT_RESULTS)
def test_a_file_of_no_known_format_is_refused_when_it_is_named(tmp_path: Path, name: str) -> None:
    (tmp_path / name).write_bytes(NOT_RESULTS[name])
    with opened([str(tmp_path / name)]) as found:
        assert name in read(*found).problems


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(trace())[:-9].encode(),
        (json.dumps(trace())[:-1] + ",}").encode(),
        b"apiVersion: kernelindex.dev/v1alpha1\nkind: [\n",
        gzip.compress(TABLE.encode())[:-9],
        TABLE.replace("16.5", "fast").encode(),
    ],
)
def test_a_broken_file_is_refused_even_in_a_folder(tmp_path: Path, content: bytes) -> None:
    (tmp_path / "broken").write_bytes(content)
    with opened([str(tmp_path)]) as found:
        assert "broken" in read(*found).problems


def test_standard_input_a_pipe_and_a_url_read_like_a_file(
    site: Site, monkeypatch: pytest.MonkeyPatch
) -> None:
    packed = gzip.compress(TABLE.encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(packed)))
    site.pages["/results"] = Answer(packed)
    output, entry = os.pipe()
    os.write(entry, packed)
    os.close(entry)
    with opened(["-", f"/dev/fd/{output}", f"{site.url}/results"]) as found:
        assert read(*found).digests == read(TABLE).digests * 3
    os.close(output)


def test_every_input_that_is_missing_is_named_at_once(site: Site, tmp_path: Path) -> None:
    with pytest.raises(Invalid) as refusal, opened([str(tmp_path / "typo.csv"), str(tmp_path), site.url]):
        pass
    missing, empty, gone = str(refusal.value).splitlines()
    assert missing.endswith("typo.csv: No such file or directory.")
    assert empty.endswith("holds no files.")
    assert "404" in gone


def test_a_folders_options_file_is_not_a_document(tmp_path: Path) -> None:
    (tmp_path / "results.csv").write_text(TABLE)
    (tmp_path / "kernelrank.toml").write_text('value = "latency_us"\n')
    with opened([str(tmp_path)]) as found:
        assert [Path(document.name).name for document in found] == ["results.csv"]


def test_a_broken_link_in_a_folder_is_refused_or_skipped_as_invalid(tmp_path: Path, command) -> None:
    (folder := tmp_path / "results").mkdir()
    (folder / "results.csv").write_text(TABLE)
    (folder / "latest").symlink_to(folder / "gone")
    (folder / "loop").symlink_to(folder / "loop")
    causes = [
        f"{folder / name}: this link leads to no file. Mend it or remove it." for name in ("latest", "loop")
    ]
    refused = command("import", folder)
    assert (refused.returncode, refused.stderr.splitlines()[1:]) == (1, causes)
    summary = json.loads(command("import", folder, "--skip-invalid", "--json").stdout)
    assert (summary["added"]["runs"], summary["invalid"]) == (3, causes)
