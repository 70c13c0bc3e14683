"""Counts a harness's requests and desktop calls, and ends the episode if the harness is stuck in a loop."""

import math
from typing import NoReturn

from simdesk.core.scenario.case import CaseSettings
from simdesk.core.trace.events import Ending

MAX_CALLS_BETWEEN_REQUESTS = 1000
MAX_FAILURES_IN_A_ROW = 50


class EpisodeOver(BaseException):
    """Raised from a harness's call once the simulation has ended the episode.

    It does not derive from `Exception`, so that a harness's retry loop cannot swallow it.
    """


class EpisodeLimits:
    """The counters that detect a runaway harness, and the state of an episode that simdesk has ended.

    Unless `enforced` is set, exceeding a limit does not end the episode.
    """

    def __init__(self, settings: CaseSettings, enforced: bool) -> None:
        self.ending: Ending | None = None
        """Why the episode ended, or None while it is running. The first reason is kept."""
        self.is_overdue = False
        """True if the harness has been silent for so long that it will soon be judged hung."""
        self.last_query = ""
        """The last call since any progress, if it changed nothing and took no screenshot.

        The report of a hang names this call.
        """
        self.stop_count = 0
        """How many times `stop` has told the harness that the episode is over."""
        self.requests = 0
        self.monotonic_deadline = math.inf
        """The real time, on `time.monotonic`, at which whoever watches the harness is to cut the episode off."""
        self._settings, self._enforced = settings, enforced
        self._seen_screens: set[str] = set()
        self._requests_without_new_screen = 0
        self._calls_since_request = 0
        self._failures_in_a_row = 0

    @property
    def is_hung_or_runaway(self) -> bool:
        """Whether the episode ended as "hung" or "runaway", so that the harness had no chance to clean up."""
        return self.ending is not None and self.ending.kind in ("hung", "runaway")

    def stop(self, ending: Ending) -> NoReturn:
        """Ends the episode, unless it has already ended, and raises `EpisodeOver`."""
        self.ending = self.ending or ending
        self.stop_count += 1
        raise self.error(self.ending)

    @staticmethod
    def error(ending: Ending) -> EpisodeOver:
        return EpisodeOver(f"simdesk has ended the run: {ending.detail}")

    def count_call(self) -> None:
        """Counts a call to the desktop. Raises `EpisodeOver` if there were too many, or if the episode is over."""
        if self._enforced:
            self._calls_since_request += 1
        self.is_overdue = False
        # If the episode has already ended, `stop` keeps that ending and ignores this one.
        if self.ending or self._calls_since_request > MAX_CALLS_BETWEEN_REQUESTS:
            self.stop(Ending("runaway", f"{MAX_CALLS_BETWEEN_REQUESTS} calls to the desktop without a request"))

    def count_request(self, screen: str) -> None:
        """Counts a request to the model, and raises `EpisodeOver` if a limit is exceeded.

        `screen` identifies what the desktop shows. A screen that has not been seen before counts as progress.
        """
        self.requests += 1
        self._calls_since_request = 0
        self.is_overdue = False
        if not self._enforced:
            return
        # Retries have their own, higher limit, because the retries of an SDK and of the harness around it multiply.
        # So they do not count towards `patience`, the limit on requests in a row without a new screen.
        if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            self.stop(Ending("runaway", f"{MAX_FAILURES_IN_A_ROW} failed requests in a row"))
        if screen not in self._seen_screens:
            self._requests_without_new_screen = 0
        elif not self._failures_in_a_row:
            self._requests_without_new_screen += 1
        self._seen_screens.add(screen)
        if self._requests_without_new_screen >= self._settings.patience:
            self.stop(Ending("runaway", f"{self._settings.patience} requests in a row without a new screen"))
        # As in `count_call`, an earlier ending is kept.
        if self.ending or self.requests > self._settings.max_requests:
            self.stop(Ending("runaway", f"more than {self._settings.max_requests} requests"))

    def count_answer(self, failed: bool) -> None:
        """Records whether the latest request failed through the vendor or the network."""
        self._failures_in_a_row = self._failures_in_a_row + 1 if failed else 0

    def note_progress(self) -> None:
        """Records progress that no new screen shows, such as the next reply of a recording."""
        self._requests_without_new_screen = 0
