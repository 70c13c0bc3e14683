"""The desktop's HTTP routes, as functions.

It speaks HTTP/1.0 on a bare socket, because importing `http.client` takes longer than a whole call.
"""

from __future__ import annotations

import json
import os
import socket

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class DesktopError(Exception):
    """The call failed, as it might on a real desktop."""


class Unsupported(Exception):
    """The real program or module can do this, and its stand-in cannot."""


def call(path: str, payload: object = None) -> bytes:
    host, _, port = os.environ["SIMDESK_URL"].removeprefix("http://").partition(":")
    body = b"" if payload is None else json.dumps(payload).encode()
    head = f"{'POST' if body else 'GET'} /desktop/{path} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n"
    with socket.socket() as connection:
        connection.connect((host.encode(), int(port)))
        connection.sendall(head.encode() + body)
        response = b"".join(iter(lambda: connection.recv(1 << 20), b""))
    status, _, content = response.partition(b"\r\n\r\n")
    if not status.startswith(b"HTTP/1.1 200"):
        raise DesktopError(content.decode(errors="replace") or "the desktop closed the connection")
    return content


def act(kind: str, **fields: Any) -> None:
    call("act", {"actions": [{"type": kind, **fields}]})


def screenshot() -> bytes:
    return call("screenshot")


def geometry() -> dict[str, list[int]]:
    """`area` is x, y, width and height; `pointer` is x and y."""
    return dict(json.loads(call("geometry")))


def report_unsupported(reason: str) -> None:
    call("unsupported", {"reason": reason})
