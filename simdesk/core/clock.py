"""The one clock of an episode. It moves only when told to, and jumps from deadline to deadline."""

import heapq
from collections.abc import Callable
from itertools import count

EPOCH = 1_798_794_000
"""The Unix time at which every episode starts: 09:00 UTC on 1 January 2027."""


class Clock:
    def __init__(self) -> None:
        self.now = 0.0
        self._alarms: list[tuple[float, int, Callable[[], None]]] = []
        self._order = count()

    def after(self, seconds: float, alarm: Callable[[], None]) -> None:
        heapq.heappush(self._alarms, (self.now + seconds, next(self._order), alarm))

    def advance(self, seconds: float) -> None:
        end = self.now + seconds
        while self._alarms and self._alarms[0][0] <= end:
            self.now, _, alarm = heapq.heappop(self._alarms)
            alarm()
        self.now = end
