"""Makes a harness wait for a lock before it first touches anything outside its own process, and keep it until it ends.

So several fresh processes can import their modules at once, which is most of their time, while each still runs alone.
Any change to a file, any connection and any child process takes the lock. So does any look at a file, unless it is an
installed package or the standard library that looks.
"""

from __future__ import annotations

import fcntl
import os
import sys
from functools import partial

from simdesk_fakes import callers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

_EFFECTS = frozenset(
    """fcntl.flock fcntl.lockf os.chmod os.exec os.fork os.forkpty os.kill os.killpg os.link os.mkdir os.posix_spawn
    os.remove os.rename os.rmdir os.symlink os.system os.truncate os.utime socket.connect socket.sendto sqlite3.connect
    subprocess.Popen""".split()  # noqa: SIM905
)
"""Python's audit events for what another copy of the harness could notice."""
_LOOKS = ("open", "os.listdir", "os.scandir")
_UNAUDITED_LOOKS = ("stat", "lstat", "access")
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT


def run_exclusively(lock_path: str) -> None:
    descriptor = os.open(lock_path, os.O_RDONLY)
    is_locked = False

    def take_lock() -> None:
        nonlocal is_locked
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        is_locked = True

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if is_locked or (event == "fcntl.flock" and arguments[0] == descriptor):
            return
        if event in _EFFECTS or (event == "open" and arguments[2] & _WRITE_FLAGS):
            if "__pycache__" not in str(arguments[0]):
                take_lock()
        elif event == "socket.bind":
            if not isinstance(arguments[1], tuple) or arguments[1][1]:
                take_lock()
        elif event in _LOOKS and _is_harness(sys._getframe().f_back):
            take_lock()

    def watched(look: Callable[..., Any]) -> Callable[..., Any]:
        def look_after_lock(*args: Any, **kwargs: Any) -> Any:
            if not is_locked and _is_harness(sys._getframe().f_back):
                take_lock()
            return look(*args, **kwargs)

        # A partial, like the built-in that it replaces, does not become a method when it is stored on a class.
        call = partial(look_after_lock)
        # These sets say which of the functions accept which arguments.
        for supporting in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            if look in supporting:
                supporting.add(call)
        return call

    vars(os).update({name: watched(getattr(os, name)) for name in _UNAUDITED_LOOKS})
    sys.addaudithook(on_event)


def _is_harness(frame: FrameType | None) -> bool:
    """Whether the user's own code is what has called the standard library, other than to import a module."""
    while frame and "importlib" not in (path := frame.f_code.co_filename):
        if callers.installed_package(path):
            return False
        if callers.owner_of(path) == callers.OWN:
            return True
        frame = frame.f_back
    return False
