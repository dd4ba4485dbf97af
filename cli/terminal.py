"""Results go to stdout. Progress, warnings and failures go to stderr."""

import re
import sys
from collections.abc import Callable
from time import monotonic

import orjson

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(text: str) -> str:
    """Escapes control characters, because names come from files and could hold terminal commands."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def show(text: str) -> None:
    """Under an ASCII locale, µ is escaped."""
    encoding = sys.stdout.encoding
    print(plain(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def show_json(value: object) -> None:
    sys.stdout.buffer.write(orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
    sys.stdout.flush()


def remark(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def show_table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        show("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def occasional_remarks() -> Callable[[str], None]:
    """For the steps of long work: one every two seconds, so that a log stays short and quick work is silent."""
    last = monotonic()

    def report(step: str) -> None:
        nonlocal last
        if monotonic() - last >= 2:
            last = monotonic()
            remark(step)

    return report
