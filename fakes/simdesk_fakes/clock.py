"""A harness's sleeps, dates and random numbers, under simdesk's control.

Only the main line of work has its sleeps skipped. A sleep in another thread or task may be a watchdog, and
skipping that would fire a timeout that a real run never sees.
"""

from __future__ import annotations

import itertools
import os
import struct
import time
from functools import partial

from simdesk_fakes import client
from simdesk_fakes.on_import import on_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WORKER_THREADS = ("MainThread", "asyncio_", "ThreadPoolExecutor-", "AnyIO worker")


class _Clock:
    def __init__(self) -> None:
        self._monotonic, self._sleep = time.monotonic, time.sleep
        self._ticks = itertools.count()
        self._virtual: float = time.time()
        self.skipped = self.slept = 0.0

    def time(self) -> float:
        try:
            with open(os.path.join(os.environ["SIMDESK_SCRATCH"], "clock"), "rb", buffering=0) as file:
                (self._virtual,) = struct.unpack("d", file.read())
        except (OSError, KeyError):
            pass
        # Each reading is a microsecond later, so that a loop which only watches the clock ends.
        return self._virtual + self.slept + next(self._ticks) / 1e6

    def monotonic(self) -> float:
        return self._monotonic() + self.skipped

    def skips(self, seconds: float) -> bool:
        try:
            skipped = (
                seconds > 0 and client.call("/clock/sleep", {"type": "wait", "seconds": float(seconds)}) == b"true"
            )
        except (client.DesktopError, OSError, KeyError):
            skipped = False
        self.skipped += seconds * skipped
        self.slept += max(0, seconds) * (not skipped)
        return skipped

    def sleep(self, seconds: float) -> None:
        if not (is_working_thread() and self.skips(seconds)):
            self._sleep(seconds)


def is_working_thread() -> bool:
    import threading

    return threading.current_thread().name.startswith(_WORKER_THREADS)


def is_main_task(task: object) -> bool:
    # `run_until_complete` ends the loop through a callback on the task that it was given.
    callbacks = getattr(task, "_callbacks", None) or ()
    return any(getattr(callback, "__name__", "") == "_run_until_complete_cb" for callback, _ in callbacks)


def install() -> None:
    clock = _Clock()
    localtime, gmtime, strftime = time.localtime, time.gmtime, time.strftime
    replacements: dict[str, Any] = {
        "sleep": clock.sleep,
        "monotonic": clock.monotonic,
        "time": clock.time,
        "time_ns": lambda: int(clock.time() * 1e9),
        "localtime": lambda seconds=None: localtime(clock.time() if seconds is None else seconds),
        "gmtime": lambda seconds=None: gmtime(clock.time() if seconds is None else seconds),
        "strftime": lambda pattern, moment=None: strftime(pattern, moment or time.localtime()),
    }
    # A partial, like the built-in that it replaces, does not become a method when a class keeps it.
    vars(time).update({name: partial(function) for name, function in replacements.items()})
    on_import("asyncio", lambda asyncio: _skip_in_main_task(asyncio, clock))
    on_import("datetime", _follow_time)
    on_import("random", lambda random: random.seed(0))


def _skip_in_main_task(asyncio: Any, clock: _Clock) -> None:
    real_sleep = asyncio.sleep

    async def sleep(delay: float, result: object = None) -> object:
        return await real_sleep(0 if is_main_task(asyncio.current_task()) and clock.skips(delay) else delay, result)

    asyncio.sleep = sleep


def _follow_time(datetime: Any) -> None:
    """The class is changed in place. A subclass in its stead would break `isinstance`, pickle and pydantic."""
    import ctypes
    import gc

    utc = datetime.timezone.utc
    for members in gc.get_referents(vars(datetime.datetime)):
        members["now"] = classmethod(lambda cls, tz=None: cls.fromtimestamp(time.time(), tz))
        members["utcnow"] = classmethod(lambda cls: cls.fromtimestamp(time.time(), utc).replace(tzinfo=None))
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime.datetime))
