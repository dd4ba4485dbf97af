"""The HTTP client: it pauses between requests, applies time limits, and retries temporary failures."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from ... import __version__
from ...catalog.errors import KernelrankError
from .documents import MEGABYTE, SizeLimits

_WORTH_RETRYING = {408, 425, 429, 500, 502, 503, 504}


@dataclass(frozen=True, slots=True)
class DownloadPolicy:
    """Times are in seconds. `timeout` bounds a silence, and `deadline` the whole of one reply."""

    spacing: float = 0.5
    timeout: float = 30
    deadline: float = 3600
    attempts: int = 5
    first_back_off: float = 1
    longest_wait: float = 300
    sleep: Callable[[float], None] = time.sleep


class DownloadFailed(KernelrankError):
    code = "DOWNLOAD_FAILED"

    def __init__(self, url: str, cause: str, status: int | None = None) -> None:
        super().__init__(f"{shown(url)}: {cause}.")
        self.status = status


class _TemporaryFailure(Exception):
    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Downloader:
    """Replies are saved as they were sent. `Document` undoes gzip, and bounds how far it expands."""

    def __init__(self, client: httpx.Client, policy: DownloadPolicy) -> None:
        self._client = client
        self._policy = policy
        self._next_request_at = 0.0

    def save(self, url: str, path: Path, limit: int = SizeLimits().decompressed) -> None:
        policy, attempt = self._policy, 1
        while True:
            try:
                return self._save_once(url, path, limit)
            except _TemporaryFailure as failure:
                if failure.retry_after > policy.longest_wait:
                    wait = f"{failure.retry_after:,.0f} seconds"
                    raise DownloadFailed(
                        url, f"{failure}, and asks for a wait of {wait}. Try again then"
                    ) from None
                if attempt == policy.attempts:
                    raise DownloadFailed(url, f"{failure} (tried {attempt} times). Try again later") from None
                policy.sleep(max(failure.retry_after, policy.first_back_off * 2 ** (attempt - 1)))
                attempt += 1

    def _save_once(self, url: str, path: Path, limit: int) -> None:
        if (early := self._next_request_at - time.monotonic()) > 0:
            self._policy.sleep(early)
        try:
            with self._client.stream("GET", url) as reply:
                self._receive(url, reply, path, limit)
        except httpx.TimeoutException:
            raise _TemporaryFailure(f"no answer came in {self._policy.timeout:g} seconds") from None
        except (httpx.NetworkError, httpx.RemoteProtocolError) as error:
            raise _TemporaryFailure(f"the connection failed: {error}".rstrip(". :")) from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise DownloadFailed(url, str(error).rstrip(".")) from None
        except OSError as error:
            raise DownloadFailed(url, f"it can't be saved: {error.strerror or error}") from None
        finally:
            self._next_request_at = time.monotonic() + self._policy.spacing

    def _receive(self, url: str, reply: httpx.Response, path: Path, limit: int) -> None:
        answer = f"the server answered {reply.status_code} {httpx.codes.get_reason_phrase(reply.status_code)}"
        if reply.status_code in _WORTH_RETRYING:
            raise _TemporaryFailure(answer, seconds_asked_for(reply))
        if reply.status_code != httpx.codes.OK:
            advice = "Check the address"
            if reply.status_code == httpx.codes.UNAUTHORIZED:
                advice = "The file is private. Sign in and download it, and then name the copy"
            raise DownloadFailed(url, f"{answer.strip()}. {advice}", reply.status_code)
        give_up_at = time.monotonic() + self._policy.deadline
        with path.open("wb") as file:
            for chunk in reply.iter_raw():
                if reply.num_bytes_downloaded > limit:
                    raise DownloadFailed(
                        url, f"the reply is larger than the {limit / MEGABYTE:g} MiB allowed"
                    )
                if time.monotonic() > give_up_at:
                    raise DownloadFailed(url, f"the reply took more than {self._policy.deadline:g} seconds")
                file.write(chunk)


@contextmanager
def downloader(policy: DownloadPolicy = DownloadPolicy(), token: str | None = None) -> Iterator[Downloader]:
    """With a token it follows no redirect, so that the token goes only where it was sent."""
    headers = {"User-Agent": f"kernelrank/{__version__}", "Accept-Encoding": "identity"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    with httpx.Client(headers=headers, timeout=policy.timeout, follow_redirects=not token) as client:
        yield Downloader(client, policy)


def is_url(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def shown(url: str) -> str:
    """Without the user name and password, for messages."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return url.rpartition("@")[2]
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def seconds_asked_for(reply: httpx.Response) -> float:
    """Retry-After holds seconds or a date. A date is read against the server's own clock."""
    asked = reply.headers.get("Retry-After", "").strip()
    if asked.isdecimal():
        return float(asked)
    until, now = _http_date(asked), _http_date(reply.headers.get("Date", "")) or datetime.now(UTC)
    return (until - now).total_seconds() if until else 0


def _http_date(text: str) -> datetime | None:
    try:
        instant = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return instant if instant.tzinfo else instant.replace(tzinfo=UTC)
