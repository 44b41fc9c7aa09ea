"""A cache of bytes on disk. Nothing in it is ever unpickled, and damage to it is only a miss."""

import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import diskcache

_FAULTS = sqlite3.DatabaseError, OSError, diskcache.Timeout


class Cache(Protocol):
    def get(self, key: str) -> bytes | None: ...
    def put(self, key: str, value: bytes) -> None: ...
    def __contains__(self, key: str) -> bool: ...


class _NoPickles(diskcache.Disk):
    """Keys are strings and values are bytes, which diskcache stores as they are."""

    def get(self, key: Any, raw: bool) -> Any:
        return key if raw else None

    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
        if mode == diskcache.core.MODE_PICKLE:
            raise OSError("a pickle")  # diskcache takes an OSError for a miss
        return super().fetch(mode, filename, value, read)


class DiskCache:
    def __init__(self, folder: Path, size: int) -> None:
        self._folder, self._size, self._lock = folder, size, threading.Lock()
        self._cache: Any = None

    def get(self, key: str) -> bytes | None:
        return self._use(lambda cache: cache.get(key))

    def put(self, key: str, value: bytes) -> None:
        self._use(lambda cache: cache.set(key, value))

    def __contains__(self, key: str) -> bool:
        return bool(self._use(lambda cache: key in cache))

    def _use(self, action: Callable[[Any], Any]) -> Any:
        """After a fault it is opened again, and emptied if corrupt. A full disk is a miss."""
        for _ in range(2):
            try:
                return action(self._open())
            except _FAULTS as error:
                self._cache = None
                if type(error) is sqlite3.DatabaseError or "no such table" in str(error):
                    for path in self._folder.rglob("*.*"):
                        with suppress(OSError):
                            path.unlink()
        return None

    def _open(self) -> Any:
        with self._lock:
            if (cache := self._cache) is None:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                cache = diskcache.Cache(self._folder, disk=_NoPickles, size_limit=self._size)
                self._cache = cache
            return cache
