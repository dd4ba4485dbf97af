"""Prepared operations, kept so that a query that comes again is not parsed, validated and compiled again."""

import sys
from contextlib import suppress

from cachetools import LRUCache

from .operation import Operation
from .parsing import tokens_of
from .plan import Field, Plan
from .unrolling import MOST_FIELDS

CAPACITY = 16_000_000
# Upper estimates, in bytes, found with tracemalloc.
_PER_OPERATION = 12_000
_PER_TOKEN = 700
_PER_FIELD = 900
_PER_STEP = 16
_PER_UNROLLED_STEP = 1100


class OperationCache(LRUCache[tuple[str, str | None], Operation]):
    """Keyed by query text and operation name, and bounded in bytes."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        super().__init__(capacity, getsizeof=_size_of)

    def keep(self, operation: Operation) -> None:
        """Call this again when the operation has gained a plan, so that its size is counted anew."""
        self.pop(operation.key, None)
        with suppress(ValueError):  # It is larger than the whole cache.
            self[operation.key] = operation


def _size_of(operation: Operation) -> int:
    text = 2 * sys.getsizeof(operation.key[0])  # Once whole, and once as the values of its tokens.
    syntax = _PER_TOKEN * sum(1 for _ in tokens_of(operation.document))
    plans = sum(_size_of_plan(plan or (), set()) for plan in operation.plans.values())
    return _PER_OPERATION + text + syntax + plans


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
