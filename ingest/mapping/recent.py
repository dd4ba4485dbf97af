"""Thousands of records repeat a few manifests, which need building only once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

_MOST = 2048


class Recent:
    """A bounded memory that lasts for one document, so that a server keeps nothing of what it was sent."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        made: T = self._made.pop(key) if key in self._made else make()
        self._made[key] = made
        if len(self._made) > _MOST:
            del self._made[next(iter(self._made))]
        return made
