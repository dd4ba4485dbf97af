"""Prepared operations, kept so that a query that comes again is not parsed, validated and compiled again."""

import sys
from collections import OrderedDict

from .operation import Operation
from .parsing import tokens_of
from .plan import Field, Plan
from .unrolling import MOST_FIELDS

CAPACITY = 32_000_000
# Upper estimates, in bytes, found with tracemalloc.
_PER_OPERATION = 12_000
_PER_TOKEN = 700
_PER_FIELD = 900
_PER_STEP = 16
_PER_UNROLLED_STEP = 1100

Key = tuple[str, str | None]


class OperationCache:
    """Bounded in bytes. The operation unused for longest goes first."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        self._entries: OrderedDict[Key, tuple[Operation, int]] = OrderedDict()
        self._room = capacity

    def get(self, key: Key) -> Operation | None:
        if entry := self._entries.get(key):
            self._entries.move_to_end(key)
            return entry[0]
        return None

    def keep(self, operation: Operation) -> None:
        """Call this again when the operation has gained a plan."""
        if entry := self._entries.pop(operation.key, None):
            self._room += entry[1]
        size = _size_of(operation)
        self._entries[operation.key] = operation, size
        self._room -= size
        while self._room < 0:
            _, (_, freed) = self._entries.popitem(last=False)
            self._room += freed


def _size_of(operation: Operation) -> int:
    text = 2 * sys.getsizeof(operation.key[0])  # Once whole, and once as the values of its tokens.
    syntax = _PER_TOKEN * sum(1 for _ in tokens_of(operation.document))
    return (
        _PER_OPERATION
        + text
        + syntax
        + sum(_size_of_plan(plan or (), set()) for plan in operation.plans.values())
    )


def _size_of_plan(plan: Plan, counted: set[Field]) -> int:
    size = (_PER_STEP + _PER_UNROLLED_STEP * (len(plan) <= MOST_FIELDS)) * len(plan)
    for *_, field in plan:
        if field not in counted:
            counted.add(field)
            shape = field.shape
            while shape.item:
                shape = shape.item
            below = [shape.plan, *(shape.plans_by_class or {}).values()]
            size += _PER_FIELD + sum(_size_of_plan(each, counted) for each in below)
    return size
