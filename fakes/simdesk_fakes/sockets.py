"""Patches Python's sockets so that they ask simdesk's firewall for permission before they connect.

simdesk also filters connections in the kernel, but that filter sees only addresses. This guard also sees host names,
explains a refusal in the exception, and works where the kernel filter is not available.
"""

from __future__ import annotations

import errno
import os

from simdesk_fakes import client
from simdesk_fakes.on_import import on_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    RefusalFunction = Callable[[str, str, int, bool], "str | None"]

FIREWALL_URL_VARIABLE = "SIMDESK_FIREWALL_URL"
"""The name of the environment variable that holds the URL of simdesk's firewall."""
_WEB_PORTS = (80, 443)


def install() -> None:
    """Patches `socket` permanently when it is imported. This is for a harness in its own process."""

    def apply_patches(_: object) -> None:
        for owner, name, replacement in replacements(_ask_firewall, is_new_process=True):
            setattr(owner, name, replacement)

    if FIREWALL_URL_VARIABLE in os.environ:
        on_import("socket", apply_patches)


def _ask_firewall(
    kind: str, target: str, port: int, in_background: bool, startup_url: str = os.environ.get(FIREWALL_URL_VARIABLE, "")
) -> str | None:
    """Returns the reason why the connection is blocked, or None or "" if it is permitted.

    No caller passes `startup_url`. Its default keeps the firewall's URL for a harness that clears its environment.
    """
    if os.environ.get("SIMDESK_URL") == f"http://{target}:{port}":
        return None
    return client.call("/", [kind, target, port, in_background], startup_url).decode()


def replacements(refusal: RefusalFunction, is_new_process: bool = False) -> list[tuple[object, str, object]]:
    """Returns the patches that guard sockets, each as (module or class, attribute name, new value).

    `refusal(kind, target, port, in_background)` returns the reason why a connection is blocked, if it is. The kinds are
    `lookup`, `tcp`, `udp`, `unix`, and `tunnel` for a CONNECT request to a proxy. Unless `is_new_process` is set,
    sockets may already be connected, so the peer is also checked when data is sent.
    """
    import socket

    from simdesk_fakes import backoff

    real_lookup, real_connect, real_connect_ex = socket.getaddrinfo, socket.socket.connect, socket.socket.connect_ex
    permitted_peers = set()

    def check(kind: str, target: str | bytes, port: int = 0) -> None:
        if reason := refusal(kind, os.fsdecode(target), port, backoff.is_in_background()):
            backoff.note_blocked()
            raise ConnectionRefusedError(errno.ECONNREFUSED, reason)

    def check_address(sock: socket.socket, address: Any) -> None:
        if sock.family == socket.AF_UNIX and isinstance(address, (str, bytes)) and address:
            path = os.fsdecode(address)
            # A name that starts with NUL is an abstract socket, and no path.
            check("unix", path if path[0] == "\0" else os.path.abspath(path))
        elif sock.family in (socket.AF_INET, socket.AF_INET6) and isinstance(address, tuple):
            check("udp" if sock.type == socket.SOCK_DGRAM else "tcp", address[0] or "0.0.0.0", address[1])

    def check_peer(sock: socket.socket) -> None:
        """Checks a connected socket, since it may have reached a display or a vendor before the episode began."""
        try:
            peer = sock.getpeername()
        except OSError:
            return
        # Unix sockets, web ports and local peers are checked. Any other peer may be a debugger or a test runner.
        needs_check = not isinstance(peer, tuple) or peer[1] in _WEB_PORTS or peer[0] in ("127.0.0.1", "::1")
        if needs_check and peer not in permitted_peers:
            try:
                check_address(sock, peer)
            except ConnectionRefusedError:
                # Without a shutdown, the client could send its queued data after the episode has ended.
                socket.socket.shutdown(sock, socket.SHUT_RDWR)
                raise
            permitted_peers.add(peer)

    def getaddrinfo(host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(host, (str, bytes)) and host not in ("127.0.0.1", b"127.0.0.1"):
            port_number = int(port) if str(port).isdigit() else 0
            if reason := refusal("lookup", os.fsdecode(host), port_number, backoff.is_in_background()):
                backoff.note_blocked()
                raise socket.gaierror(socket.EAI_NONAME, reason)
        try:
            return real_lookup(host, port, *args, **kwargs)
        except socket.gaierror:
            # On a machine without a network, telemetry fails here instead of being blocked.
            backoff.note_blocked()
            raise

    def connect(sock: socket.socket, address: Any) -> None:
        check_address(sock, address)
        real_connect(sock, address)

    def connect_ex(sock: socket.socket, address: Any) -> int:
        try:
            check_address(sock, address)
        except ConnectionRefusedError:
            return errno.ECONNREFUSED
        return real_connect_ex(sock, address)

    def guarded_send(send: Callable[..., Any]) -> Callable[..., Any]:
        def guarded(sock: socket.socket, data: Any, *args: Any, **kwargs: Any) -> Any:
            # A request to a proxy for a tunnel starts with `CONNECT host:port HTTP/1.1`.
            if isinstance(data, bytes) and data.startswith(b"CONNECT ") and b" HTTP/1." in data[:300]:
                check("tunnel", data.split(b" ", 2)[1])
            if not is_new_process:
                check_peer(sock)
            if sock.family != socket.AF_UNIX:
                backoff.note_reached()
            return send(sock, data, *args, **kwargs)

        return guarded

    send_methods: list[tuple[object, str]] = [(socket.socket, "send"), (socket.socket, "sendall")]
    if not is_new_process:
        import ssl

        send_methods += [(socket.socket, "sendmsg"), (ssl.SSLSocket, "send"), (ssl.SSLSocket, "write")]
    return [
        *backoff.replacements(),
        (socket, "getaddrinfo", getaddrinfo),
        (socket.socket, "connect", connect),
        (socket.socket, "connect_ex", connect_ex),
        *((owner, name, guarded_send(getattr(owner, name))) for owner, name in send_methods),
    ]
