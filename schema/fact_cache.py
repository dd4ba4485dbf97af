"""A bounded cache of what never changes. Its keys derive from content, so it is never stale."""

from collections import OrderedDict, defaultdict
from collections.abc import Hashable
from enum import Enum
from gc import get_referents
from sys import getsizeof
from typing import Any

CAPACITY = 64 * 1024 * 1024
# What an entry's key and its places in the two tables take.
_ENTRY_BYTES = 400


class FactCache:
    """The oldest entry goes first: reordering on every hit costs more than fetching a hot one again."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        """`capacity` is in bytes."""
        self.by_kind: defaultdict[Hashable, dict[str, Any]] = defaultdict(dict)
        self._sizes: OrderedDict[tuple[Hashable, str], int] = OrderedDict()
        self._capacity = capacity
        self._used = 0

    def keep(self, kind: Hashable, key: str, fact: object, fact_bytes: int) -> None:
        if key in self.by_kind[kind] or (size := _ENTRY_BYTES + fact_bytes) > self._capacity:
            return
        self.by_kind[kind][key] = fact
        self._sizes[kind, key] = size
        self._used += size
        while self._used > self._capacity:
            (its_kind, oldest), freed = self._sizes.popitem(last=False)
            del self.by_kind[its_kind][oldest]
            self._used -= freed


def measured_size(fact: object) -> int:
    """For a parsed manifest, which takes from two to twenty times its length."""
    size, level = 0, [fact]
    while level:
        size += sum(map(getsizeof, level))
        # The collector doesn't list a dict's keys where they are all strings.
        names = [name for part in level if type(part) is dict for name in part]
        level = names + [part for part in get_referents(*level) if not isinstance(part, (type, Enum))]
    return size
