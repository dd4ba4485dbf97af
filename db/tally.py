"""Counting the digests of a document of any size, in flat memory."""

import sqlite3
import weakref

_ADD = "INSERT INTO counts VALUES (?, 1) ON CONFLICT (key) DO UPDATE SET count = count + 1 RETURNING count"


class Tally:
    """SQLite keeps a database with no name in a small cache, and the rest in a temporary file."""

    def __init__(self) -> None:
        self._counts = sqlite3.connect("", check_same_thread=False)
        self._counts.execute("CREATE TABLE counts (key integer PRIMARY KEY, count integer)")
        weakref.finalize(self, self._counts.close)

    def add(self, digest: str) -> int:
        """How often it has been added now. Sixty bits of a digest are enough to tell a document's runs apart."""
        return int(self._counts.execute(_ADD, (int(digest[-15:], 16),)).fetchone()[0])
