from pathlib import Path

import pytest

from kernelrank.ingest.http_client import HttpClient, RequestFailed, RequestPolicy
from support.mock_site import Answer, Site

NOON = "Wed, 04 Mar 2026 12:00:00 GMT"


def waits_to_fetch(site: Site, path: Path, limit: int = 100, **policy: float) -> list[float]:
    site.pages["/file"] = Answer(b"results")
    waits: list[float] = []
    with HttpClient(RequestPolicy(spacing=0, sleep=waits.append, **policy)) as web:
        web.save(f"{site.url}/file", path / "saved", limit)
    assert (path / "saved").read_bytes() == b"results"
    return waits


def test_passing_trouble_is_retried_after_longer_and_longer_waits(site: Site, tmp_path: Path) -> None:
    cut_short = Answer(b"a longer reply", headers={"Content-Length": "99"})
    site.troubles = [Answer(status=503), cut_short, Answer(hang=True)]
    assert waits_to_fetch(site, tmp_path, timeout=0.5) == [1, 2, 4]


@pytest.mark.parametrize(
    ("asked", "wait"), [("7", 7), ("Wed, 04 Mar 2026 12:00:42 GMT", 42), ("soon", 1), ("-5", 1), ("0", 1)]
)
def test_retry_after_is_honoured_as_seconds_or_a_date(
    site: Site, tmp_path: Path, asked: str, wait: int
) -> None:
    site.troubles = [Answer(status=429, headers={"Retry-After": asked, "Date": NOON})]
    assert waits_to_fetch(site, tmp_path) == [wait]


@pytest.mark.parametrize(
    ("failure", "requests", "cause"),
    [
        (Answer(status=500), 5, r"500 Internal Server Error\. Gave up after 5 attempts"),
        (Answer(status=404), 1, "404 Not Found"),
        (Answer(status=429, headers={"Retry-After": "86400"}), 1, "wait of 86,400 s"),
        (Answer(b"x" * 101), 1, "larger than"),
        (Answer(status=302, headers={"Location": "/file"}), 21, "redirects"),
    ],
)
def test_lasting_trouble_ends_with_its_cause(
    site: Site, tmp_path: Path, failure: Answer, requests: int, cause: str
) -> None:
    site.troubles = [failure] * 30
    with pytest.raises(RequestFailed, match=f"{site.url}/file: .*{cause}"):
        waits_to_fetch(site, tmp_path)
    assert len(site.requests) == requests


def test_requests_are_spaced(site: Site, tmp_path: Path) -> None:
    site.pages["/file"], waits = Answer(), []
    with HttpClient(RequestPolicy(spacing=1000, sleep=waits.append)) as web:
        for _ in range(3):
            web.save(f"{site.url}/file", tmp_path / "saved", 100)
    assert waits == pytest.approx([1000, 1000], abs=60)


def test_a_password_in_the_address_stays_out_of_messages(site: Site, tmp_path: Path) -> None:
    with HttpClient() as web, pytest.raises(RequestFailed) as failure:
        web.save(site.url.replace("//", "//me:secret@"), tmp_path / "saved", 100)
    assert "secret" not in str(failure.value)
