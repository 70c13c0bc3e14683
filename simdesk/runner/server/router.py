"""Dispatches a harness's HTTP requests to one simulation's desktop, phone, MCP server, OSWorld routes or provider."""

from simdesk_fakes import callers

from simdesk.core.llm.http import HttpRequest, HttpResponse
from simdesk.runner.adb.phone import Phone
from simdesk.runner.adb.route import ADB_ROUTE, handle_adb_call
from simdesk.runner.server import mcp, osworld, programs
from simdesk.runner.server.guest_programs import GuestMachine
from simdesk.runner.server.routes import handle_desktop_route, with_error_responses
from simdesk.simulation.pixel_driver import PixelDriver
from simdesk.simulation.simulation import Simulation

_WINDOW_LIST_PATH = "/desktop/windows"
_POLLS_BEFORE_ADVANCING = 10
_SECONDS_PER_POLL = 1


class Router:
    """The HTTP handler for one simulation."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self._guest = GuestMachine(simulation)
        self._phone = Phone(simulation)
        self._polls = 0
        """How many polls of the window list in a row have found the same `_last_state`."""
        self._last_state = (0, 0.0)
        """The number of trace events and the virtual time at the last poll of the window list."""
        self.runs_programs = True
        """Whether simdesk runs a stand-in program for its launcher script. If not, the script starts Python."""
        self.written_files: set[str] = set()
        """The files that those programs have written."""

    def __call__(self, request: HttpRequest) -> HttpResponse:
        with self.simulation.call_sites.called_from(callers.decode(request.headers.get(callers.HEADER, ""))):
            if route := _route_name(request):
                self.simulation.routes.add(route)
            if request.path != programs.PROGRAM_ROUTE:
                return self._handle(request)
            if not self.runs_programs:
                return programs.DECLINED
            return programs.run_program(request, self._handle, self.written_files.add)

    def _handle(self, request: HttpRequest) -> HttpResponse:
        if request.path == _WINDOW_LIST_PATH:
            self._count_poll()
        event_count = len(self.simulation.trace.events)
        response = handle_desktop_route(self.simulation, request) or with_error_responses(
            lambda: self._handle_other_route(request)
        )
        if len(self.simulation.trace.events) == event_count:
            # The request left no event. If the harness hangs, the report names this as what it kept polling.
            self.simulation.limits.last_query = f"{request.method} {request.path}"
        return response

    def _count_poll(self) -> None:
        """Advances the virtual clock if the harness keeps polling the window list while nothing changes.

        A shell loop that waits for a window sleeps in real time, so the window would otherwise never open.
        """
        simulation = self.simulation
        self._polls = self._polls + 1 if self._last_state == (len(simulation.trace.events), simulation.clock.now) else 1
        if self._polls > _POLLS_BEFORE_ADVANCING:
            simulation.desktop.wait(_SECONDS_PER_POLL)
        self._last_state = (len(simulation.trace.events), simulation.clock.now)

    def _handle_other_route(self, request: HttpRequest) -> HttpResponse:
        if request.path.rstrip("/") == "/mcp":
            return mcp.handle_mcp_request(PixelDriver(self.simulation.computer), request)
        if (request.method, request.path) == ("POST", ADB_ROUTE):
            return handle_adb_call(self._phone, request)
        if handler := osworld.ROUTES.get((request.method, request.path)):
            return handler(self._guest, request)
        return self.simulation.answer(request)

    def close(self) -> None:
        self._guest.close()


def _route_name(request: HttpRequest) -> str:
    """Returns the way to the desktop that a request takes, or "" if it is not for the desktop."""
    if request.path == programs.PROGRAM_ROUTE:
        return "stand-in programs such as xdotool"
    if request.path == ADB_ROUTE:
        return "adb"
    if request.path.startswith("/desktop/"):
        return "a stand-in module such as pyautogui" if callers.HEADER in request.headers else "the HTTP routes"
    if (request.method, request.path) in osworld.ROUTES:
        return "OSWorld's guest server"
    return "MCP" if request.path.rstrip("/") == "/mcp" else ""
