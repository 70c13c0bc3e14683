"""Applies the launch file when a harness's Python starts.

The file has these keys:

- `observe`: "" for nothing, "resources" for the files and ports in use, or "imports" for those and the imports too.
- `program`: identifies the harness's process, as `Invocation.program` does. Other processes are only observed.
- `fork_server`: the address of the server that is to run the program in this process's place, or "".
- `inline_programs`: whether to answer the stand-ins in this process.
- `pillow_cache`: whether to keep Pillow's results for later cases.
- `node_start`: concerns only Node.
- `lock`: the path of a file to lock for as long as the process has any effect on others, or "".
- `measured_files`, `coverage`: the patterns of the files whose branches to record, and simdesk's copy of coverage.py.
"""

from __future__ import annotations

import json
import os
import sys

from simdesk_fakes.shortcuts.run_setup import observe_resources, prepare_process, start_run

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LAUNCH_VARIABLE = "SIMDESK_LAUNCH"


class Invocation:
    """How this Python was started. Create it before the program runs, since that may change `sys.argv`."""

    def __init__(self) -> None:
        with open("/proc/self/cmdline", "rb") as file:
            self.command_line = [*map(os.fsdecode, file.read().split(b"\0")[:-1])]
        self.mode = sys.argv[0] if sys.argv[0] in ("-m", "-c") else ""
        """The option that introduces the program: "-m", "-c", or "" for a script."""
        self.words = self.command_line[-len(sys.argv) :]
        """The script, module or code, followed by its arguments."""
        self.program = [sys.executable, self.mode, "" if self.mode == "-c" else self.words[0]]


def read_launch_file() -> dict[str, Any]:
    with open(os.environ[LAUNCH_VARIABLE], "rb") as file:
        return dict(json.load(file))


def apply_launch_file() -> None:
    """Does what the launch file asks of a process that has just started. Returns unless a fork runs in its place."""
    try:
        launch, invocation = read_launch_file(), Invocation()
    except OSError:
        return
    if launch["observe"] == "imports":
        from simdesk_fakes.shortcuts.import_observer import ImportObserver

        ImportObserver(invocation.program, invocation.command_line, len(invocation.words)).install()
    if launch["program"] != invocation.program:
        observe_resources(launch)
        return
    # The harness may start copies of its own program. Those run as they are.
    del os.environ[LAUNCH_VARIABLE]
    if launch["lock"]:
        from simdesk_fakes.shortcuts.exclusive import run_exclusively

        run_exclusively(launch["lock"])
        return
    if launch["fork_server"]:
        from simdesk_fakes.shortcuts.fork_server import run_in_fork

        run_in_fork(launch, invocation.words)
    start_run(launch, prepare_process(launch))
