"""Applies the launch file when a harness's Python starts, and in each fork of the fork server.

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

from simdesk_fakes import exit_report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from simdesk_fakes.branches import BranchRecorder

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

        ImportObserver(invocation).install()
    if launch["program"] != invocation.program:
        _observe_resources(launch)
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


def prepare_process(launch: dict[str, Any]) -> BranchRecorder | None:
    """Does the set-up that is the same for all cases. Returns the recorder of branches, if there is to be one."""
    from simdesk_fakes import branches
    from simdesk_fakes.on_import import patch_on_import
    from simdesk_fakes.shortcuts import inline_programs, pillow_cache

    patch_on_import(inline_programs.PATCHES)
    patch_on_import(pillow_cache.PATCHES)
    if not (coverage := branches.import_coverage(launch["coverage"]) if launch["measured_files"] else None):
        return None
    patch_on_import(branches.PATCHES)
    return branches.BranchRecorder(coverage, launch["measured_files"])


def start_run(launch: dict[str, Any], recorder: BranchRecorder | None) -> None:
    """Does the set-up for one case."""
    from simdesk_fakes import client
    from simdesk_fakes.shortcuts import inline_programs, pillow_cache

    folder = os.environ["SIMDESK_SCOPE_DIR"]
    inline_programs.use_folder(os.path.join(folder, "bin") if launch["inline_programs"] else "")
    pillow_cache.use_folder(os.path.join(folder, "pillow") if launch["pillow_cache"] else "")
    if launch["inline_programs"]:
        client.keep_connection()
    if recorder and launch["measured_files"]:
        exit_report.SECTIONS["branches"] = recorder.stop
        recorder.start()
    _observe_resources(launch)


def _observe_resources(launch: dict[str, Any]) -> None:
    if launch["observe"]:
        from simdesk_fakes.shortcuts.resource_observer import ResourceObserver

        exit_report.SECTIONS["resources"] = ResourceObserver().finish
