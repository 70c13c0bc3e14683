"""Exchanges files with a command's Python processes: the launch file goes to them, and their exit reports come back.

`simdesk_fakes.shortcuts.startup` and `simdesk_fakes.exit_report` are the other side.
"""

import contextlib
import importlib.util
import json
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import psutil
from simdesk_fakes import exit_report
from simdesk_fakes.shortcuts.import_observer import changes_between
from simdesk_fakes.shortcuts.startup import LAUNCH_VARIABLE

from simdesk.process.cleanup import OWNER_VARIABLE
from simdesk.runner.launch import HarnessProcess, Launch
from simdesk.runner.server.stand_ins import with_node_preload
from simdesk.simulation.simulation import Simulation

_LOCATION_VARIABLES = ("SIMDESK_URL", "SIMDESK_SCOPE_DIR", "SIMDESK_PAGE")
_SECONDS_TO_REPORT = 1.0
_POLL_SECONDS = 0.005


def launch_settings(launch: Launch, fork_server: str = "") -> dict[str, Any]:
    """Returns the content of the launch file."""
    coverage = importlib.util.find_spec("coverage")
    return {
        "observe": launch.observe,
        "program": launch.process.program if launch.process else None,
        "fork_server": fork_server,
        "inline_programs": launch.inline_programs,
        "pillow_cache": launch.pillow_cache,
        "node_start": launch.node_start,
        "lock": launch.lock_file,
        "measured_files": launch.measured_files,
        "coverage": coverage.origin if coverage else "",
    }


def write_launch_file(launch: Launch, env: dict[str, str], fork_server: str) -> dict[str, str]:
    """Writes the launch file if the run needs one, and returns the harness's environment `env` with what finds it."""
    if not (launch.observe or launch.process or launch.node_start):
        return env
    file = Path(env["SIMDESK_SCOPE_DIR"], "launch.json")
    file.write_text(json.dumps(launch_settings(launch, fork_server)))
    if launch.node_start:
        # Node parses these certificates as it starts, and simdesk's server has no TLS.
        env = {name: value for name, value in env.items() if name != "NODE_EXTRA_CA_CERTS"}
    return with_node_preload(env, "shortcuts/node_start.cjs") | {LAUNCH_VARIABLE: str(file)}


def request_exit_reports(processes: Iterable[psutil.Process]) -> None:
    """Has the Python processes among these write their reports and exit. They are about to be killed."""
    signalled = []
    for process in processes:
        with contextlib.suppress(psutil.Error, OSError):
            if _handles_report_signal(process.pid):
                process.send_signal(exit_report.SIGNAL)
                signalled.append(process)
    # A process handles a signal only between two steps of Python code, so it may never do so.
    deadline = time.monotonic() + _SECONDS_TO_REPORT
    for process in signalled:
        with contextlib.suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)


def _handles_report_signal(pid: int) -> bool:
    # `SigCgt` is a mask in which bit N - 1 says that the process handles signal N.
    caught = re.search(rb"SigCgt:\s*(\w+)", Path(f"/proc/{pid}/status").read_bytes())
    return bool(caught and int(caught[1], 16) >> (exit_report.SIGNAL - 1) & 1)


def collect_exit_reports(
    simulation: Simulation, launch: Launch, env: dict[str, str], argv: list[str], pid: int
) -> None:
    """Moves what the exit reports say into the launch's report. The command `argv` has run as `pid`, with `env`."""
    file = Path(env["SIMDESK_SCOPE_DIR"], exit_report.FILE_NAME)
    if not file.exists():
        return
    # A process that was killed while it wrote has left a line without an end.
    lines = file.read_bytes().split(b"\n")[:-1]
    file.unlink()
    report = launch.report
    observations: list[dict[str, Any]] = []
    for line in lines:
        with contextlib.suppress(ValueError):
            sections = json.loads(line)
            if stack := sections.get("stack"):
                simulation.call_sites.ending_stack = [*map(tuple, stack)]
            report.uses_node |= "node" in sections
            report.has_overlapping_programs |= sections.get("overlapping_programs", False)
            report.resources.update(sections.get("resources", ()))
            for path, arcs in sections.get("branches", {}).items():
                report.arcs[path].update(map(tuple, arcs))
            observations += filter(None, [sections.get("imports")])
    # The harness's process is the one that called simdesk most. Others may each have done a single action for it.
    observed = max(observations, key=lambda observed: observed["call_count"], default=None)
    if observed and observed["call_count"] >= len(simulation.trace.exchanges) > 0:
        report.own_files.update(observed["own_files"])
        report.process = _harness_process(observed, env, argv, pid)


def _harness_process(observed: dict[str, Any], env: dict[str, str], argv: list[str], pid: int) -> HarnessProcess:
    changes = changes_between(env, observed.pop("env"))
    changes = {
        name: value for name, value in changes.items() if name not in (LAUNCH_VARIABLE, OWNER_VARIABLE, "NODE_OPTIONS")
    }
    task, command_line = env["SIMDESK_TASK"], observed["command_line"]
    # The command line is the command's own if that starts with Python, or has Python before it if that is a script.
    is_same_command = command_line[1:] == argv[1:] or (
        command_line[2:] == argv[1:] and Path(command_line[1]).name == Path(argv[0]).name
    )
    passes_task_on = any(task in value for value in changes.values() if value)
    locations = {name: env[name] for name in _LOCATION_VARIABLES}
    observation = json.dumps(observed | {"env_changes": changes, "task": task, "locations": locations})
    uses_pillow = any(step["name"] == "PIL.Image" for step in observed["steps"])
    is_started_directly = observed["pid"] == pid and is_same_command and not passes_task_on
    return HarnessProcess(
        observed["program"], is_started_directly, bool(observed["own_files"]), uses_pillow, observation
    )
