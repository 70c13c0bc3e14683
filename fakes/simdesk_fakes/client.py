"""The desktop's HTTP routes, as functions.

It speaks HTTP/1.0 on a bare socket, because importing `http.client` takes longer than a whole call.
"""

from __future__ import annotations

import json
import os
import socket
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class DesktopError(Exception):
    """The call failed, as it might on a real desktop."""


class Unsupported(Exception):
    """The real program or module can do this, and its stand-in cannot."""

    def __init__(self, what: str, lost_action: bool = True) -> None:
        super().__init__(what)
        self.lost_action = lost_action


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
    if warning := status.partition(b"simdesk-warning: ")[2].partition(b"\r")[0]:
        print(warning.decode(), file=sys.stderr)
    return content


def act(kind: str, **fields: Any) -> None:
    (receipt,) = json.loads(call("act", {"actions": [{"type": kind, **fields}]}))["receipts"]
    if "code" in receipt:
        raise DesktopError(f"{receipt['code']}: {receipt['message']}")
    if "message" in receipt:
        print(receipt["message"], file=sys.stderr)


def screenshot() -> bytes:
    return call("screenshot")


def geometry() -> dict[str, list[int]]:
    """`area` is x, y, width and height; `pointer` is x and y."""
    return dict(json.loads(call("geometry")))


def report_unsupported(reason: str, lost_action: bool) -> None:
    call("unsupported", {"reason": reason, "lost_action": lost_action})
