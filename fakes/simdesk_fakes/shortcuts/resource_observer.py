"""Lists the files and ports over which two copies of a harness would disturb each other.

A file counts if the harness reads it back after it was written during the run, or removes, renames or locks it. A file
that is only written, such as a log, does not. simdesk compares the lists of two runs, so that a name which is chosen
anew in each run does not count either.
"""

from __future__ import annotations

import os
import stat
import sys
import time
from functools import partial

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FILE_TIME_TOLERANCE_SECONDS = 0.02
"""A file's time may be this much behind the real clock."""
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/")


class ResourceObserver:
    """Watches this process, through an audit hook, from its creation until `finish`."""

    def __init__(self) -> None:
        self._resources: set[str] = set()
        # `time.time` tells the virtual time.
        self._started_at = time.clock_gettime(time.CLOCK_REALTIME) - _FILE_TIME_TOLERANCE_SECONDS
        self._hook: Any = partial(self._on_event)
        sys.addaudithook(self._hook)

    def finish(self) -> list[str]:
        """Returns the resources, each as a path or as "port N"."""
        # An audit hook cannot be removed. So it now calls a built-in that ignores its arguments, and runs no Python.
        self._hook.__setstate__(("".format, (), {}, None))
        return sorted(self._resources)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            # A temporary file without a name is opened by the path of its folder.
            if (flags & os.O_EXCL and not flags & os.O_DIRECTORY) or (
                not flags & os.O_WRONLY and self._is_new_file(path)
            ):
                self._add_path(path)
        elif event in ("os.remove", "os.rmdir", "os.rename"):
            # The last argument is a folder's descriptor. With one, the path is relative to a folder that is not known.
            if arguments[-1] in (-1, None):
                self._add_path(arguments[0])
        elif event == "shutil.rmtree" or (event == "sqlite3.connect" and arguments[0] not in (":memory:", "")):
            self._add_path(arguments[0])
        elif event == "fcntl.flock":
            self._add_path(os.path.realpath(f"/proc/self/fd/{arguments[0]}"))
        elif event == "socket.bind":
            address = arguments[1]
            if not isinstance(address, tuple):
                self._add_path(address)
            elif address[1]:
                self._resources.add(f"port {address[1]}")

    def _is_new_file(self, path: Any) -> bool:
        try:
            status = os.stat(path)
        except (OSError, ValueError, TypeError):
            return False
        return stat.S_ISREG(status.st_mode) and status.st_mtime >= self._started_at

    def _add_path(self, name: Any) -> None:
        if not isinstance(name, (str, bytes, os.PathLike)) or not name:
            return
        path = os.path.abspath(os.fsdecode(name))
        # Each copy of the harness has its own folder from simdesk.
        is_private = path.startswith((*_SYSTEM_FOLDERS, os.environ.get("SIMDESK_SCOPE_DIR", "\0")))
        if not is_private and "__pycache__" not in path:
            self._resources.add(path)
