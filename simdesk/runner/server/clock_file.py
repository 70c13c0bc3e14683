"""Shares the virtual clock with a harness in another process.

simdesk writes the virtual time, and which sleeps may be skipped, to a small file that `simdesk_fakes.clock` reads. When
the harness skips a sleep, it posts the duration to `SLEEP_ROUTE`, which advances the clock.
"""

import os
import struct
import threading
from pathlib import Path

import msgspec
from simdesk_fakes.clock import CLOCK_FILE_FORMAT
from simdesk_fakes.scheduler import MAX_SKIPPED_SECONDS

from simdesk.core.computer.actions import MAX_ACTION_SECONDS, Wait
from simdesk.core.computer.clock import EPOCH
from simdesk.core.llm.exchange import Exchange
from simdesk.core.llm.http import HttpResponse
from simdesk.simulation.simulation import Simulation

SLEEP_ROUTE = "/clock/sleep"


class ClockFile:
    """Keeps the clock file up to date, and handles the harness's skipped sleeps."""

    def __init__(self, simulation: Simulation, file: Path) -> None:
        self._simulation = simulation
        self._file = file
        self._lock = threading.Lock()
        self._calls = 0
        self._longest_skippable_sleep = 0
        """In seconds. It is 0 until the first call, since a sleep before that waits for something real."""
        file.touch()
        self.publish()

    def note_call(self) -> None:
        """Counts a call from the harness to simdesk, and updates the file."""
        self._calls += 1
        # After a failed request, a sleep of any length is the wait for a retry.
        last = next((event for event in reversed(self._simulation.trace.events) if isinstance(event, Exchange)), None)
        has_failed = last and last.failed
        self._longest_skippable_sleep = MAX_ACTION_SECONDS if has_failed else MAX_SKIPPED_SECONDS
        self.publish()

    def sleep(self, body: bytes) -> HttpResponse:
        """Handles a request to `SLEEP_ROUTE`, by advancing the virtual clock."""
        try:
            seconds = msgspec.json.decode(body, type=Wait).seconds
        except msgspec.DecodeError:
            return HttpResponse(400, b"false")
        self._simulation.desktop.wait(seconds)
        self.publish()
        return HttpResponse(200, b"true")

    def publish(self) -> None:
        """Writes the current state to the file."""
        limits = self._simulation.limits
        # Overwrite the file without truncating it, so that a reader never finds it empty.
        descriptor = os.open(self._file, os.O_WRONLY)
        try:
            with self._lock:
                status = (self._calls, limits.requests, self._longest_skippable_sleep, limits.is_overdue)
                os.write(descriptor, struct.pack(CLOCK_FILE_FORMAT, EPOCH + self._simulation.clock.now, *status))
        finally:
            os.close(descriptor)
