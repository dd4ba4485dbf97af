"""Thousands of records repeat a few manifests, which need building only once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from cachetools import LRUCache

T = TypeVar("T")


class Recent:
    """A cache that lasts for one document, so that a server keeps nothing of what it was sent."""

    def __init__(self) -> None:
        self._made = LRUCache[Hashable, Any](2048)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        try:
            made: T = self._made[key]
        except KeyError:
            made = self._made[key] = make()
        return made
