"""Prepared operations, kept so that a query that comes again is not parsed and validated again."""

import sys
from collections import OrderedDict

from .operation import MAX_VARIANTS, Operation

CAPACITY = 32_000_000
# Upper estimates, in bytes, of what a token becomes in the syntax tree and in one plan.
_SYNTAX_PER_TOKEN = 700
_PLAN_PER_TOKEN = 900

Key = tuple[str, str | None]


class OperationCache:
    """Bounded in bytes. The operation unused for longest goes first."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        self._entries: OrderedDict[Key, tuple[Operation, int]] = OrderedDict()
        self._capacity = capacity
        self._used = 0

    def get(self, key: Key) -> Operation | None:
        if entry := self._entries.get(key):
            self._entries.move_to_end(key)
            return entry[0]
        return None

    def keep(self, key: Key, operation: Operation, expanded_tokens: int) -> None:
        plans = min(3 ** len(operation.condition_variables), MAX_VARIANTS)
        size = 2 * sys.getsizeof(key[0]) + expanded_tokens * (_SYNTAX_PER_TOKEN + plans * _PLAN_PER_TOKEN)
        if size > self._capacity // 2:
            return
        self._entries[key] = operation, size
        self._used += size
        while self._used > self._capacity:
            _, (_, freed) = self._entries.popitem(last=False)
            self._used -= freed
