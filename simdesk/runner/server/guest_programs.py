"""Runs programs as if on the simulated machine, for the OSWorld routes that execute code.

A program runs in the sandbox, with the scenario's files as its home folder, and with stand-ins such as `pyautogui` that
drive the simulated desktop.
"""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path

from simdesk.core.llm.http import HttpRequest, HttpResponse
from simdesk.process.http_server import serving_socket
from simdesk.process.sandbox import ResourceLimits, Sandbox, SandboxResult, copy_files_back
from simdesk.process.scope import ProcessScope
from simdesk.runner.server.clock_file import SLEEP_ROUTE, ClockFile
from simdesk.runner.server.routes import handle_desktop_route
from simdesk.runner.server.stand_ins import install_stand_ins
from simdesk.simulation.simulation import Simulation


class GuestMachine(contextlib.ExitStack):
    """The sandbox of one simulation. It is started only when the first program is run."""

    def __init__(self, simulation: Simulation) -> None:
        super().__init__()
        self.simulation = simulation
        self._sandbox: Sandbox | None = None

    def run(self, argv: Sequence[str], seconds: float) -> SandboxResult:
        """Runs a command for at most `seconds` of real time, and copies its changes to files into the simulation."""
        self.simulation.limits.count_call()
        sandbox = self._sandbox or self._start()
        files = dict(self.simulation.desktop.files)
        self._clock_file.note_call()
        result = sandbox.run(argv, files, ResourceLimits(seconds=min(seconds, ResourceLimits().seconds)))
        copy_files_back(files, result.files, self.simulation.desktop.files)
        self.simulation.desktop.run_due_events()
        return result

    def _start(self) -> Sandbox:
        folder = self.enter_context(ProcessScope(for_sockets=True)).folder
        self._clock_file = ClockFile(self.simulation, folder / "clock")
        # The sandbox has no network. Its only way out is this socket, which serves just the desktop and the clock.
        url = self.enter_context(serving_socket(self._handle, folder / "socket"))
        env = install_stand_ins({"SIMDESK_URL": url, "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}, folder)
        self._sandbox = Sandbox([folder], env | {"PYTHONHASHSEED": "0"})
        self.callback(self._sandbox.close)
        return self._sandbox

    def _handle(self, request: HttpRequest) -> HttpResponse:
        if request.path == SLEEP_ROUTE:
            return self._clock_file.sleep(request.body)
        response = handle_desktop_route(self.simulation, request) or HttpResponse(404, b"{}")
        self._clock_file.note_call()
        return response
