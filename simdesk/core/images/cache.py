"""Keeps the results of recent work on images, within a limit on their size.

The cases of a fuzz campaign show mostly the same screens, so what is computed from one is worth keeping between
episodes. A result must depend only on its key, so that no episode can affect another.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")

_ENTRY_BYTES = 500
"""An estimate of the memory that an entry takes beyond the size that is given for it."""


class SizedCache(Generic[Value]):
    """A cache that evicts the least recently used values once they take more than `max_bytes`. Threads may share it."""

    def __init__(self, max_bytes: int, size_of: Callable[[Value], int]) -> None:
        self._max_bytes, self._size_of = max_bytes, size_of
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get_or_compute(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Returns the value for `key`, and calls `compute` only if the cache does not have it."""
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key]
        value = compute()
        with self._lock:
            if key not in self._values:
                self._values[key] = value
                self._bytes += _ENTRY_BYTES + self._size_of(value)
            while self._bytes > self._max_bytes:
                _, evicted = self._values.popitem(last=False)
                self._bytes -= _ENTRY_BYTES + self._size_of(evicted)
        return value

    def clear(self) -> None:
        with self._lock:
            self._values.clear()
            self._bytes = 0
