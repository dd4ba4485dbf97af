"""Finished replies to anonymous queries, good until the next write by any process."""

from collections.abc import Hashable
from dataclasses import replace
from operator import itemgetter

from cachetools import LRUCache

from ...db.connections.catalog_version import Version, VersionProbe
from ..exchange import Reply
from .parameters import ENTRY_BYTES


class ResponseCache:
    """A notification could arrive after the writer's own acknowledgement, so a hit asks the primary instead.

    A reply is filed under the version last seen before its query ran. If the primary is still at that
    version when asked later, nothing was written in between and the reply is current. A miss needs no statement.
    """

    def __init__(self, primary: VersionProbe, capacity: int) -> None:
        self.version: Version | None = None
        self._primary = primary
        self._replies = LRUCache[Hashable, tuple[Reply, int]](capacity, getsizeof=itemgetter(1))

    async def get(self, key: Hashable) -> Reply | None:
        if self.version is not None and key not in self._replies:
            return None
        version = await self._primary.read()
        if version is None:
            return None
        if version != self.version:
            self._replies.clear()
            self.version = version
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
