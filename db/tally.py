"""Counting the digests of a document of any size, in flat memory."""

import sqlite3
import weakref


class Tally:
    """SQLite keeps a database with no name in a small cache, and the rest in a temporary file."""

    def __init__(self) -> None:
        self._counts = sqlite3.connect("", check_same_thread=False)
        self._counts.execute("CREATE TABLE counts (digest text PRIMARY KEY, count integer) WITHOUT ROWID")
        weakref.finalize(self, self._counts.close)

    def add(self, digest: str) -> int:
        """How often it has been added now."""
        if self._counts.execute("INSERT OR IGNORE INTO counts VALUES (?, 1)", (digest,)).rowcount:
            return 1
        self._counts.execute("UPDATE counts SET count = count + 1 WHERE digest = ?", (digest,))
        return int(self._counts.execute("SELECT count FROM counts WHERE digest = ?", (digest,)).fetchone()[0])
