"""Finished replies to anonymous queries, good until the next write by any process."""

from collections.abc import Hashable
from dataclasses import replace
from operator import itemgetter

from cachetools import LRUCache

from ...db.connections.catalog_version import Version, VersionProbe
from ..exchange import Reply
from .parameters import ENTRY_BYTES


class ResponseCache:
    """A notification could arrive after the writer's own acknowledgement, so each request asks the primary instead.

    A reply is filed under the version last seen before its query ran. If the guard finds the primary still at
    that version for a later request, nothing was written in between and the reply is current.
    """

    def __init__(self, primary: VersionProbe, capacity: int) -> None:
        self.version: Version | None = None
        self._primary = primary
        self._replies = LRUCache[Hashable, tuple[Reply, int]](capacity, getsizeof=itemgetter(1))

    def get(self, key: Hashable) -> Reply | None:
        if not self._primary.answering:
            return None
        if self._primary.latest != self.version:
            self._replies.clear()
            self.version = self._primary.latest
        return self._replies[key][0] if key in self._replies else None

    def put(self, key: Hashable, key_size: int, reply: Reply, version_before: Version | None) -> None:
        size = key_size + len(reply.body) + ENTRY_BYTES
        # A larger reply would evict too many others.
        if (
            version_before is not None
            and version_before == self.version
            and size <= self._replies.maxsize / 8
        ):
            # orjson's output keeps its whole buffer, which can be ten times its length. A copy doesn't.
            self._replies[key] = replace(reply, body=bytes(memoryview(reply.body))), size
