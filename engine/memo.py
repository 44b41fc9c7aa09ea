"""An in-memory cache of arrays under a byte cap."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from cachetools import LRUCache

Value = TypeVar("Value")

_ENTRY_BYTES = 1000  # the key and the Python objects around an array


class Memo:
    """Thread-safe and least-recently-used. Values need `nbytes`; one above the cap is not kept."""

    def __init__(self, cap: int) -> None:
        self._lock = threading.Lock()
        self._items: LRUCache[Hashable, Any] = LRUCache(cap, lambda v: v.nbytes + _ENTRY_BYTES)

    @property
    def nbytes(self) -> int:
        return int(self._items.currsize)

    def get(self, key: Hashable) -> Any:
        with self._lock:
            return self._items.get(key)

    def take(self, key: Hashable) -> Any:
        """Remove and return a value that will not be needed again."""
        with self._lock:
            return self._items.pop(key, None)

    def drop(self, unwanted: Callable[[Any], bool]) -> None:
        """Remove the values whose keys are `unwanted`."""
        with self._lock:
            for key in list(filter(unwanted, self._items)):
                del self._items[key]

    def put(self, key: Hashable, value: Any) -> None:
        if value.nbytes + _ENTRY_BYTES <= self._items.maxsize:
            with self._lock:
                self._items[key] = value

    def fetch(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The kept value, or else a newly computed one."""
        if (value := self.get(key)) is None:
            value = compute()
            self.put(key, value)
        return value
