"""One JSON object for each line on stderr. No header, query string or variable is ever written."""

import itertools
import logging
import os
import re
import select
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from time import perf_counter

import orjson

from ..guards.callers import Caller
from .metrics import Count, Metrics, RouteKind

FLUSH_SECONDS = 0.1
MAX_WAITING_LINES = 20_000
MAX_PATH_LENGTH = 300
LONGEST_WRITE = 256 * 1024

_ACCEPTABLE_ID = re.compile(rb"[\w.:=-]{1,64}")

_request_id = ContextVar[str | None]("request_id", default=None)


class _JsonLog(logging.Handler):
    """A thread does the writing, so a stalled collector loses the oldest lines and holds up no request."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: deque[bytes] = deque(maxlen=MAX_WAITING_LINES)
        self.logs_requests = False
        self.max_write_bytes = select.PIPE_BUF
        self.metrics = Metrics()
        self.ids = _request_ids()

    def add(self, entry: Mapping[str, object]) -> None:
        self.lines.append(orjson.dumps(entry, option=orjson.OPT_UTC_Z) + b"\n")

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            self.metrics.add(Count.LOGGED_ERRORS)
        message, _, trace = self.format(record).encode(errors="backslashreplace").decode().partition("\n")
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": message,
            "request_id": _request_id.get(),
            "logger": record.name,
            "detail": trace,
        }
        self.add({key: part for key, part in entry.items() if part})

    def write_until(self, stopped: threading.Event) -> None:
        while not stopped.wait(FLUSH_SECONDS):
            self._write_waiting()
        self._write_waiting()

    def _write_waiting(self) -> None:
        while self.lines:
            batch = bytearray(self.lines.popleft())
            while self.lines and len(batch) + len(self.lines[0]) <= self.max_write_bytes:
                batch += self.lines.popleft()
            with suppress(OSError):
                while batch:
                    batch = batch[os.write(sys.stderr.fileno(), batch) :]


def _request_ids() -> Iterator[str]:
    prefix = os.urandom(6).hex()
    return (f"{prefix}-{number:x}" for number in itertools.count(1))


_log = _JsonLog()


@contextmanager
def structured_logging(level: str, metrics: Metrics, *, only_worker: bool) -> Iterator[None]:
    """Take over the logging of a worker."""
    logging.basicConfig(level=level.upper(), handlers=[_log], format="%(message)s", force=True)
    logging.getLogger("uvicorn.error").setLevel(max(logging.WARNING, logging.root.level))
    logging.captureWarnings(True)
    _log.logs_requests = level == "info"
    # A pipe keeps only small writes whole, and the lines of several workers must not be mixed.
    _log.max_write_bytes = LONGEST_WRITE if only_worker else select.PIPE_BUF
    _log.metrics = metrics
    _log.ids = _request_ids()
    stopped = threading.Event()
    writer = threading.Thread(target=_log.write_until, args=[stopped], name="log", daemon=True)
    writer.start()
    try:
        yield
    finally:
        stopped.set()
        writer.join(timeout=1)


def begin_request(offered_id: bytes | None) -> str:
    """The id under which the current task is now logged: a proxy's, if it is harmless, or a new one."""
    acceptable = offered_id is not None and _ACCEPTABLE_ID.fullmatch(offered_id)
    request_id = acceptable[0].decode() if acceptable else next(_log.ids)
    _request_id.set(request_id)
    return request_id


def record_request(
    metrics: Metrics,
    route: RouteKind,
    method: str,
    path: str,
    status: int,
    began: float,
    caller: Caller,
    log_fields: Mapping[str, object],
) -> None:
    """Count a finished request, and write its line in the log."""
    seconds = perf_counter() - began
    # A stream lasts as long as its client stays, so its duration is not a response time.
    metrics.request(route, status, None if "stream" in log_fields else seconds)
    if _log.logs_requests:
        entry = {
            "time": datetime.now(UTC),
            "level": "info",
            "message": "request",
            "request_id": _request_id.get(),
            "method": method,
            "path": path[:MAX_PATH_LENGTH],
            "status": status,
            "ms": int(seconds * 100_000) / 100,
            "address": caller.address,
            **log_fields,
        }
        if caller.account is not None:
            entry["account"] = caller.account.name
        _log.add(entry)
