"""Decides which of a command's sleeps are skipped, and tells it the virtual time."""

import struct
from pathlib import Path

import msgspec

from simdesk.core.actions import Wait
from simdesk.core.clock import EPOCH
from simdesk.core.http import HttpResponse
from simdesk.world.world import World

SLEEP_ROUTE = "/clock/sleep"

_SKIPS_IN_A_ROW = 3
"""More than this with no other call between is a loop that waits for something real."""
_LONGEST_SKIPPED = 300


class Timekeeper:
    def __init__(self, world: World, file: Path) -> None:
        self._world, self._file = world, file
        self._skips_left = 0
        file.touch()
        self._publish()

    def note_call(self) -> None:
        self._skips_left = _SKIPS_IN_A_ROW
        self._publish()

    def sleep(self, body: bytes) -> HttpResponse:
        try:
            seconds = msgspec.json.decode(body, type=Wait).seconds
        except msgspec.DecodeError:
            return HttpResponse(400, b"false")
        # After a failed request, a sleep of any length is the wait for a retry.
        is_brief = seconds <= _LONGEST_SKIPPED or any(each.failed for each in self._world.trace.exchanges[-1:])
        if skipped := bool(self._skips_left) and is_brief:
            self._skips_left -= 1
            self._world.desktop.wait(seconds)
            self._publish()
        return HttpResponse(200, msgspec.json.encode(skipped))

    def _publish(self) -> None:
        # In place, so that a reader never finds the file empty.
        with self._file.open("r+b") as file:
            file.write(struct.pack("d", EPOCH + self._world.clock.now))
