"""Divides a campaign's `--time` among exploring, shrinking and confirming, so that the whole command keeps to it."""

import math
import time

_MAX_SECONDS_TO_START_AND_REPORT = 1.5
_SHRINKING_SHARE = 0.1
_CONFIRMATION_MARGIN = 1.3


class TimeBudget:
    """The deadlines are real Unix times, which other processes can compare with their clocks."""

    def __init__(self, seconds: float | None) -> None:
        self._started_at = time.time()
        self._seconds = seconds or math.inf
        self.deadline = self._started_at + self._seconds - min(_MAX_SECONDS_TO_START_AND_REPORT, self._seconds / 4)
        """When the last run must have ended."""
        self.fresh_run_seconds = 0.0
        """How long a run takes without shortcuts, once that is known."""

    @property
    def elapsed(self) -> float:
        return time.time() - self._started_at

    def exploring_deadline(self, candidates: int) -> float:
        """Leaves time to shrink and confirm the candidates so far, and one more, but no more than half of all."""
        return self._leaving(self._confirmation_seconds(candidates + 1) + self._seconds * _SHRINKING_SHARE)

    def shrinking_deadline(self, candidates: int) -> float:
        return self._leaving(self._confirmation_seconds(candidates))

    def _confirmation_seconds(self, candidates: int) -> float:
        return candidates * self.fresh_run_seconds * _CONFIRMATION_MARGIN

    def _leaving(self, seconds: float) -> float:
        return self.deadline - min(seconds, self._seconds / 2) if self._seconds < math.inf else math.inf
