"""Finished replies to anonymous queries, good until the next write by any process."""

from collections.abc import Hashable
from dataclasses import replace

from ...db.connections.catalog_version import Version, VersionProbe
from ..bounded_cache import BoundedCache
from ..exchange import Reply


class ResponseCache:
    """A notification could arrive after the writer's own acknowledgement, so a hit asks the primary instead.

    A reply is filed under the version last seen before its query ran. If the primary is still at that
    version when asked later, nothing was written in between and the reply is current. So a miss asks nothing.
    """

    def __init__(self, primary: VersionProbe, capacity: int) -> None:
        self.version: Version | None = None
        self._primary = primary
        self._replies: BoundedCache[Hashable, Reply] = BoundedCache(capacity)

    async def get(self, key: Hashable) -> Reply | None:
        if self.version is not None and self._replies.get(key) is None:
            return None
        version = await self._primary.read()
        if version is None:
            return None
        if version != self.version:
            self._replies.clear()
            self.version = version
        return self._replies.get(key)

    def put(self, key: Hashable, key_size: int, reply: Reply, version_before: Version | None) -> None:
        if version_before is not None and version_before == self.version:
            # orjson's output keeps its whole buffer, which can be ten times its length. A copy doesn't.
            body = bytes(memoryview(reply.body))
            self._replies.put(key, replace(reply, body=body), key_size + len(body))
