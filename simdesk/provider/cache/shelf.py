"""The prefixes that a cache holds, each until it has lain unused for its lifetime."""

from collections.abc import Iterable, Sequence

_CAPACITY = 100_000
_FIRST_SWEEP = 256


class Shelf:
    def __init__(self, capacity: int = _CAPACITY) -> None:
        self._capacity, self._sweep_at = capacity, _FIRST_SWEEP
        self._entries: dict[int, tuple[float, float]] = {}
        """For each key its expiry and its lifetime, the least recently used first."""

    def __len__(self) -> int:
        return len(self._entries)

    def longest(self, keys: Sequence[int], ends: Sequence[int], now: float) -> int:
        """The last of `ends` whose prefix is held, or 0."""
        return next((end for end in reversed(ends) if self._entries.get(keys[end], (now, 0))[0] > now), 0)

    def keep(self, keys: Iterable[int], seconds: float, now: float) -> None:
        """Store or refresh. An entry that already has a longer lifetime keeps that."""
        for key in keys:
            expiry, lifetime = self._entries.pop(key, (now, 0))
            if expiry <= now or lifetime < seconds:
                lifetime = seconds
            self._entries[key] = now + lifetime, lifetime
        # Sweeping only once the shelf has doubled keeps the cost for each entry constant.
        if len(self) > self._sweep_at:
            live = [(key, entry) for key, entry in self._entries.items() if entry[0] > now]
            self._entries = dict(live[-self._capacity :])
            self._sweep_at = max(_FIRST_SWEEP, 2 * len(self))
