"""Tells simdesk, when a harness's process ends, what only that process knows, such as where it crashed.

Each Python process appends at most one line of JSON to the file $SIMDESK_SCOPE_DIR/exit-reports. Before simdesk kills a
harness that hangs or loops, it sends `SIGNAL` to have the report written.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # Importing `signal` would slow every start of Python.
import atexit
import os
import sys

from simdesk_fakes import callers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

FILE_NAME = "exit-reports"
SIGNAL: int = getattr(_signal, "SIGRTMAX", _signal.SIGUSR2)
"""Harnesses leave this signal alone, and handle the usual ones themselves."""

SECTIONS: dict[str, Callable[[], object]] = {}
"""Maps each key of the report to the function that returns its value."""
_STARTUP_FOLDER = os.environ.get("SIMDESK_SCOPE_DIR", "")


def install() -> None:
    """Arranges for the report to be written. This is for a harness in its own process."""
    real_exit = sys.exit

    def exit(status: str | int | None = None, /) -> NoReturn:
        if status:
            stack = callers.exit_stack(status, sys._getframe(1))
            SECTIONS["stack"] = lambda: stack
        real_exit(status)

    sys.exit = exit
    # This is the first function to be registered, and so the last to run.
    atexit.register(_write)
    _signal.signal(SIGNAL, _write_and_exit)


def _write_and_exit(*_: object) -> None:
    stack = callers.current_stack()
    SECTIONS["stack"] = lambda: stack
    try:
        _write()
    finally:
        os._exit(1)


def _write() -> None:
    # Python keeps an exception that nothing has caught in `sys.last_value`.
    if error := getattr(sys, "last_value", None):
        SECTIONS["stack"] = lambda: callers.exception_stack(error)
    if not SECTIONS:
        return
    report = {key: section() for key, section in list(SECTIONS.items())}
    import json

    try:
        with open(os.path.join(_STARTUP_FOLDER, FILE_NAME), "ab", buffering=0) as file:
            file.write(json.dumps(report).encode() + b"\n")
    except OSError:
        # The folder is read-only in a sandbox, and gone once simdesk has ended.
        pass
