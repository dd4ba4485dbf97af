"""A bounded cache of what never changes. Its keys derive from content, so it is never stale."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

# Counted in characters of manifest. The objects made from them take about three times as much.
CAPACITY = 24_000_000


class FactCache:
    """The oldest entry goes first: reordering on every hit costs more than fetching a hot one again."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        self.entries: dict[Hashable, Any] = {}
        self._sizes: OrderedDict[Hashable, int] = OrderedDict()
        self._room = capacity

    def keep(self, key: Hashable, fact: object, size: int) -> None:
        if key in self.entries:
            return
        self.entries[key] = fact
        self._sizes[key] = size
        self._room -= size
        while self._room < 0:
            oldest, freed = self._sizes.popitem(last=False)
            del self.entries[oldest]
            self._room += freed
