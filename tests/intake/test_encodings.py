import io
import json
import random

import pytest
import zstandard

from kernelrank.ingest.files.documents import Document, Unreadable
from support.intake import TABLE, read, trace

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
WESTERN = ["µs", "Müller", "naïve – “x”", "×", "°C", "€", "ÀÉÎ", "™", "A\xa0B", "…"]
OTHER = ["μs", "Łukasz", "张伟", "🚀", "Иван"]


def document(content: bytes, encoding: str | None = None) -> Document:
    return Document("file", lambda: io.BytesIO(content), encoding=encoding)


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_short_texts_are_read_as_they_were_written(encoding):
    chance = random.Random(1)
    for _ in range(200):
        text = chance.choice([TABLE, "op,ms\nx,1\n", '{"a":"x","b":[1,2,3]}\n'])
        for word in chance.sample(WESTERN if encoding == "cp1252" else WESTERN + OTHER, chance.randrange(3)):
            at = chance.randrange(1, len(text))
            text = text[:at] + word + text[at:]
        assert document(text.encode(encoding)).text() == text


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("pack", [bytes, zstandard.compress])
def test_a_late_accent_in_a_large_file_is_read_rightly(encoding, pack):
    for before in (2**20 - 1, 2**20 + 1):
        for after in (0, 2**19):
            text = (TABLE * 10_000)[:before] + "é" + (TABLE * 10_000)[:after]
            assert document(pack(text.encode(encoding))).text() == text


@pytest.mark.parametrize("encoding", UNICODE)
def test_a_sample_that_ends_inside_a_character_misleads_nothing(encoding):
    for shift in range(4):
        text = "x" * shift + TABLE + "gemm,é🚀é🚀,H100\n" * 30_000
        assert document(text.encode(encoding)).text() == text


def test_a_large_file_that_changes_its_encoding_is_refused_at_that_line():
    content = "é\n".encode() + b"plain\n" * 1_500_000 + "é\n".encode("cp1252")
    with pytest.raises(Unreadable, match=r"file:1500002: this is not UTF-8.*--encoding"):
        document(content).text()


@pytest.mark.parametrize("start", ["a,Ł", "ab,Ł"])
def test_damaged_utf_8_is_not_taken_for_another_encoding(start):
    with pytest.raises(Unreadable, match="file:2: this is not UTF-8"):
        document(f"{start}name\n".encode() + b"\xe9\n").text()


@pytest.mark.parametrize("text", [TABLE, json.dumps(trace())])
def test_only_an_assumed_windows_1252_is_warned_of(text):
    content = text.replace("tuned", "réglé").encode("cp1252")
    assert "réglé" in read(document(content)).runs[-1].title
    assert "read as Windows-1252" in read(document(content)).warnings
    assert "Windows-1252" not in read(document(content, "cp1252")).warnings


def test_a_given_encoding_is_used():
    assert document("Łukasz".encode("cp1250"), "windows-1250").text() == "Łukasz"
    assert document("é".encode("utf-8-sig"), "UTF8").text() == "é"


@pytest.mark.parametrize("name", ["klingon", "zip"])
def test_an_unknown_encoding_is_named(name):
    with pytest.raises(Unreadable, match=f"'{name}' is not the name of an encoding"):
        document(b"x", name).text()
