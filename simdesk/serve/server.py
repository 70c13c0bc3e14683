"""A small HTTP server on a loopback port or a Unix socket, with a thread for each connection."""

import contextlib
import socket
import threading
from collections.abc import Callable, Iterator
from http.client import responses
from pathlib import Path
from urllib.parse import urlsplit

import h11

from simdesk.core.errors import SetupError
from simdesk.core.files import MEGABYTE
from simdesk.core.http import HttpRequest, HttpResponse

MAX_BODY_BYTES = 600 * MEGABYTE
_LOOPBACK = "127.0.0.1"
_LOCAL_NAMES = (_LOOPBACK, "localhost")

Handler = Callable[[HttpRequest], HttpResponse]


@contextlib.contextmanager
def serving(handler: Handler, port: int = 0) -> Iterator[str]:
    """Yields the server's URL. `handler` gets one call at a time."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise SetupError(f"cannot listen on port {port}: {error.strerror}") from None
    with _listening(listener, handler):
        yield f"http://{_LOOPBACK}:{listener.getsockname()[1]}"


@contextlib.contextmanager
def serving_socket(handler: Handler, path: Path) -> Iterator[str]:
    """The same on a Unix socket."""
    with _listening(socket.create_server(str(path), family=socket.AF_UNIX), handler):
        yield f"unix://{path}"


@contextlib.contextmanager
def _listening(listener: socket.socket, handler: Handler) -> Iterator[None]:
    lock, closing = threading.Lock(), threading.Event()
    clients: set[socket.socket] = set()

    def one_at_a_time(call: HttpRequest) -> HttpResponse:
        with lock:
            if closing.is_set():
                raise ConnectionAbortedError
            return handler(call)

    def converse(client: socket.socket) -> None:
        with client, contextlib.suppress(OSError, h11.ProtocolError):
            if client.family == socket.AF_INET:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            _converse(client, one_at_a_time)
        clients.discard(client)

    def accept() -> None:
        while not closing.is_set():
            client, _ = listener.accept()
            clients.add(client)
            threading.Thread(target=converse, args=[client], daemon=True).start()

    acceptor = threading.Thread(target=accept, daemon=True)
    acceptor.start()
    try:
        yield
    finally:
        with lock:
            closing.set()
        # A last connection is the portable way to wake a thread that is blocked in accept().
        with socket.socket(listener.family) as last:
            last.connect(listener.getsockname())
        acceptor.join()
        listener.close()
        for client in list(clients):
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


def _converse(client: socket.socket, handler: Handler) -> None:
    connection = h11.Connection(h11.SERVER)
    while call := _receive(client, connection):
        response = handler(call) if _is_local(call) else HttpResponse(403, b'{"error": "foreign Host or Origin"}')
        if response.breakage in ("dropped", "timeout"):
            # A client's own timeout runs in real time, so a hang is passed on as what it ends in.
            return
        headers = {
            "content-type": response.content_type,
            "content-length": str(len(response.body) + bool(response.breakage)),
            **response.headers,
        }
        head = h11.Response(
            status_code=response.status, headers=list(headers.items()), reason=responses.get(response.status, "")
        )
        body = h11.Data(b"" if call.method == "HEAD" else response.body)
        client.sendall(b"".join(connection.send(event) or b"" for event in (head, body)))
        if response.breakage:
            return
        connection.send(h11.EndOfMessage())
        connection.start_next_cycle()


def _receive(client: socket.socket, connection: h11.Connection) -> HttpRequest | None:
    head, body = None, bytearray()
    while len(body) <= MAX_BODY_BYTES:
        match event := connection.next_event():
            case h11.NEED_DATA:
                if connection.they_are_waiting_for_100_continue:
                    client.sendall(connection.send(h11.InformationalResponse(status_code=100, headers=[])))
                connection.receive_data(client.recv(MEGABYTE))
            case h11.Request():
                head = event
            case h11.Data():
                body += event.data
            case h11.EndOfMessage() if head:
                headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
                return HttpRequest(head.method.decode(), head.target.decode(), headers, bytes(body))
            case _:
                break
    return None


def _is_local(call: HttpRequest) -> bool:
    """A web page can reach a loopback port too, but not under a loopback name and origin."""
    try:
        host = urlsplit("//" + call.headers.get("host", _LOOPBACK)).hostname
        return host in _LOCAL_NAMES and urlsplit(call.headers.get("origin", f"//{host}")).hostname in _LOCAL_NAMES
    except ValueError:
        return False
