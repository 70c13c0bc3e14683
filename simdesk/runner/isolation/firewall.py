"""Enforces the connection rules on a harness, and records each blocked connection in the trace.

The firewall learns of a connection in three ways: from the seccomp filter on the harness's processes, from the socket
guard in Python code (`simdesk_fakes.sockets`), and as the HTTP proxy of native clients in this process.
"""

import contextlib
import json
import os
import re
import socket
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import h11
from simdesk_fakes.sockets import FIREWALL_URL_VARIABLE

from simdesk.core.errors import SetupError
from simdesk.core.trace.digest import BLOCKED_CONNECTION
from simdesk.process.http_server import accepting_connections, receive_request
from simdesk.runner.environment import with_interpreter
from simdesk.runner.isolation.credentials import read_dotenv_files, with_dummy_files
from simdesk.runner.isolation.rules import ALLOW_HOSTS, ConnectionRules, host_and_port
from simdesk.runner.isolation.seccomp import ConnectionAttempt, FilteredThread, FilterUnavailable
from simdesk.simulation.simulation import Simulation

T = TypeVar("T")

_DNS_QUESTION = re.compile(rb"..\x01.\x00\x01\x00{5}[\x00\x01]([\x01-\x7f]+)\x00\x00[\x01\x1c]\x00\x01", re.S)
"""Matches a recursive DNS query for the A or AAAA records of one name."""
_BROWSER_PROGRAM = re.compile(r"chrom|headless_shell|firefox|msedge")
_TUNNEL_REQUEST = re.compile(rb"CONNECT (\S+) HTTP/1\.")
_MAX_REPORTS = 20
"""How many distinct blocked connections are recorded for one episode."""


class Firewall(contextlib.ExitStack):
    """Decides on a harness's connections. Closing it stops its server and the thread that starts filtered processes."""

    def __init__(self, simulation: Simulation | None) -> None:
        """Blocked connections are recorded in `simulation`, which `report_to` can replace later."""
        super().__init__()
        self._dotenv = read_dotenv_files()
        self.rules = ConnectionRules({**self._dotenv, **os.environ})
        self._threads: dict[int, FilteredThread] = {}
        self.report_to(simulation)
        self.callback(self.report_to, None)

    def report_to(self, simulation: Simulation | None) -> None:
        """Records blocked connections in `simulation` from now on, or nowhere if that is None."""
        self._simulation = simulation
        self._reported = set[tuple[str | None, bool]]()
        """Each message that has been recorded, with whether its connection was made in the background."""

    @cached_property
    def url(self) -> str:
        """The URL of a server that answers the socket guard's queries, and refuses every proxy request."""
        return self.enter_context(accepting_connections(self._serve_connection))

    def extend_env(self, env: Mapping[str, str], folder: Path) -> dict[str, str]:
        """Returns `env` with the firewall's URL, and with variables that point to dummy credentials in `folder`."""
        return with_dummy_files(env, self._dotenv, folder) | {FIREWALL_URL_VARIABLE: self.url}

    def start_filtered(self, start_process: Callable[[], T], program: str = "") -> T:
        """Calls `start_process` under the seccomp filter, and returns its result.

        If this system cannot filter, `program` is started only if it is Python, whose sockets are guarded anyway.
        """
        try:
            # The filtered thread is kept by process id, since a fork of this process inherits none of its threads.
            if (pid := os.getpid()) not in self._threads:
                self._threads[pid] = self.enter_context(contextlib.closing(FilteredThread(self._is_permitted)))
        except FilterUnavailable as cause:
            self._handle_missing_filter(str(cause), program)
            return start_process()
        return self._threads[pid].call(start_process)

    def _handle_missing_filter(self, cause: str, program: str) -> None:
        """Raises `SetupError` if `program` cannot be isolated without the filter. Otherwise adds a notice."""
        if self.rules.allows_any_host:
            return
        if program and "python" not in Path(with_interpreter(program)[0]).name:
            raise SetupError(
                f"cannot keep {program} from reaching a model vendor, because {cause}; "
                f"run simdesk where there is no network, and set {ALLOW_HOSTS}='*'"
            )
        notice = f"only connections made by Python code are blocked here, because {cause}"
        if self._simulation and notice not in self._simulation.trace.notices:
            self._simulation.trace.notices += (notice,)

    def check_connection(self, kind: str, target: str, port: int = 0, in_background: bool = False) -> str | None:
        """Returns why a connection is blocked, and records that, or returns None if it is allowed.

        `kind` is "lookup", "tcp", "udp", "unix" or "tunnel", as `simdesk_fakes.sockets` describes. `in_background` says
        that the caller is probably telemetry, such as a daemon thread that has never reached a server.
        """
        match kind:
            case "udp":
                return (
                    None if self.rules.permits_datagram(target, port) else f"{BLOCKED_CONNECTION} to {target} over UDP"
                )
            case "lookup":
                refusal = self.rules.lookup_refusal(target, port)
            case "unix":
                refusal = self.rules.socket_refusal(target)
            case "tunnel":
                host, tunnel_port = host_and_port(target) or ("", None)
                refusal = self.rules.tunnel_refusal(host, tunnel_port or 0)
            case _:
                refusal = self.rules.host_refusal(target, port)
        return self._report(refusal, in_background)

    def _is_permitted(self, attempt: ConnectionAttempt) -> bool:
        """Decides on a system call that the seccomp filter has intercepted."""
        if attempt.is_unreadable:
            program = Path(f"/proc/{attempt.thread_id}/comm").read_text(errors="replace").strip()
            cause = "it runs as another user, as a daemon or with debugging disabled, which hides the destination"
            self._report(f"{BLOCKED_CONNECTION} by {program!a}, because {cause}; start that program before simdesk")
            return False
        if question := _DNS_QUESTION.match(attempt.data):
            self.rules.note_lookup(_dns_name(question[1]))
        # `check_connection` returns a refusal, so a true result means that the connection is blocked.
        tunnel, is_browser = _TUNNEL_REQUEST.match(attempt.data), _is_browser(attempt.thread_id)
        if tunnel and self.check_connection("tunnel", tunnel[1].decode("latin-1"), in_background=is_browser):
            return False
        if isinstance(attempt.address, str) and is_browser:
            # A browser always looks for a desktop session, and does without one.
            return not self.rules.socket_refusal(attempt.address)
        if isinstance(attempt.address, str):
            return not self.check_connection("unix", attempt.address)
        if not attempt.address:
            # The socket is already connected, or is neither an IP nor a Unix socket.
            return True
        return not self.check_connection("udp" if attempt.is_udp else "tcp", *attempt.address, is_browser)

    def _serve_connection(self, client: socket.socket) -> None:
        """Serves one request: either a query from the socket guard, at "/", or a request to use this as a proxy."""
        if not (request := receive_request(client, h11.Connection(h11.SERVER))):
            return
        if request.target == "/":
            status = b"200 OK"
            refusal = self.check_connection(*json.loads(request.body))
        else:
            host, port = host_and_port(request.target) or ("", None)
            status = b"403 Forbidden"
            is_browser = request.headers.get("user-agent", "").startswith("Mozilla/")
            refusal = self._report(self.rules.public_refusal(host, port or 80), is_browser)
        client.sendall(b"HTTP/1.1 %b\r\nconnection: close\r\n\r\n%b" % (status, (refusal or "").encode()))

    def _report(self, refusal: str | None, in_background: bool = False) -> str | None:
        """Records `refusal` in the trace, unless it is there already, and returns it.

        The harness is not blamed for what follows an `Unsupported` event. So a connection in the background is only
        recorded as a notice, and blocked telemetry cannot excuse a crash.
        """
        simulation = self._simulation
        report = (refusal, in_background)
        if refusal and simulation and report not in self._reported and len(self._reported) < _MAX_REPORTS:
            self._reported.add(report)
            if in_background:
                simulation.trace.notices += (refusal,)
            else:
                simulation.record_unsupported(refusal, lost_action=False)
        return refusal


def _is_browser(thread_id: int) -> bool:
    """A browser contacts its maker's services unasked. The harness does not depend on that."""
    with contextlib.suppress(OSError):
        return bool(_BROWSER_PROGRAM.match(Path(f"/proc/{thread_id}/exe").readlink().name))
    return False


def _dns_name(encoded: bytes) -> str:
    """Decodes a host name from the length-prefixed labels of a DNS query."""
    labels = []
    while encoded:
        labels.append(encoded[1 : 1 + encoded[0]].decode())
        encoded = encoded[1 + encoded[0] :]
    return ".".join(labels)
