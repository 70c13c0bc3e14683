"""Speaks the adb server's socket protocol, for the real `adb` client and for libraries such as `adbutils`.

A request is four hex digits for its length, and then a service's name. The answer starts with OKAY or FAIL. A "host"
service is the server's own. After a "transport" service, the next request on that connection goes to the device.
"""

import re
import socket
import stat
import struct
from collections.abc import Callable

import msgspec
from simdesk_fakes.programs.adb import DEVICE_DETAILS, SERIAL

from simdesk.core.llm.http import HttpRequest, HttpResponse
from simdesk.runner.adb.route import ADB_ROUTE, AdbCall, AdbResult

_SERVER_VERSION = 41
"""A client restarts a server that has another version. This one has been current since 2019."""
_FEATURES = "shell_v2,cmd"
_HOST_SERVICE = re.compile(r"host(?:-serial:(?:[^:]*(?::\d+)?)|-transport-id:\d+|-usb|-local)?:(.*)", re.DOTALL)
_STDOUT, _STDERR, _EXIT = 1, 2, 3
"""The kinds of packet in version 2 of the shell protocol."""
_CHUNK_BYTES = 64 * 1024
_MAX_PUSHED_BYTES = 500_000_000


class _ServiceFailed(Exception):
    pass


def serve_adb_client(client: socket.socket, handle: Callable[[HttpRequest], HttpResponse]) -> None:
    """Serves one connection. `handle` is the HTTP handler of the simulation."""
    with client.makefile("rb") as stream:
        _AdbConnection(client, stream.read, handle).serve()


class _AdbConnection:
    def __init__(
        self, client: socket.socket, read: Callable[[int], bytes], handle: Callable[[HttpRequest], HttpResponse]
    ) -> None:
        self._send, self._read_some, self._handle = client.sendall, read, handle
        self._client = client

    def serve(self) -> None:
        try:
            service = self._read_service()
            while (host := _HOST_SERVICE.fullmatch(service)) and host[1].startswith(("transport", "tport")):
                # "tport" also returns the transport's id.
                self._send(b"OKAY" + (struct.pack("<Q", 1) if host[1].startswith("tport") else b""))
                service = self._read_service()
            if host:
                self._serve_host(host[1])
            else:
                self._serve_device(service)
        except _ServiceFailed as failure:
            self._send(b"FAIL" + _with_length(str(failure)))

    def _read(self, count: int) -> bytes:
        if len(data := self._read_some(count)) < count:
            raise ConnectionResetError
        return data

    def _read_service(self) -> str:
        if not re.fullmatch(rb"[0-9a-fA-F]{4}", length := self._read(4)):
            raise _ServiceFailed("a request starts with its length, as four hex digits")
        return self._read(int(length, 16)).decode(errors="replace")

    def _call(self, call: AdbCall) -> AdbResult:
        response = self._handle(HttpRequest("POST", ADB_ROUTE, {}, msgspec.json.encode(call)))
        if response.status != 200:
            raise _ServiceFailed("simdesk has ended this run")
        if (result := msgspec.json.decode(response.body, type=AdbResult)).error:
            raise _ServiceFailed(result.error)
        return result

    def _unsupported(self, service: str) -> _ServiceFailed:
        name = service.partition(":")[0]
        return _ServiceFailed(self._call(AdbCall("unsupported", f"the adb service {name}")).stderr.decode())

    def _serve_host(self, service: str) -> None:
        name, _, argument = service.partition(":")
        state = self._call(AdbCall("state")).stdout.decode()
        answers = {
            "version": f"{_SERVER_VERSION:04x}",
            "devices": f"{SERIAL}\t{state}\n",
            "track-devices": f"{SERIAL}\t{state}\n",
            "devices-l": f"{SERIAL} {state} {DEVICE_DETAILS}\n",
            "features": _FEATURES,
            "host-features": _FEATURES,
            "get-state": state,
            "get-serialno": SERIAL,
            "get-devpath": "unknown",
            "list-forward": "",
            "connect": f"connected to {argument}",
            "disconnect": f"disconnected {argument}",
        }
        if name in answers:
            self._send(b"OKAY" + _with_length(answers[name]))
        elif name == "kill" or name.startswith("wait-for-"):
            self._send(b"OKAY" if name == "kill" else b"OKAYOKAY")
        else:
            raise self._unsupported(service)
        if name == "track-devices":
            self._read(1)

    def _serve_device(self, service: str) -> None:
        kind, _, command = service.partition(":")
        name, *options = kind.split(",")
        if name == "sync":
            self._send(b"OKAY")
            while self._serve_file_request():
                pass
        elif name not in ("shell", "exec") or not command:
            raise self._unsupported(service if command or name != "shell" else "of an interactive shell")
        elif "v2" in options:
            result = self._call(AdbCall("shell", command))
            packets = [(_STDOUT, chunk) for chunk in _chunks(result.stdout)]
            packets += [*((_STDERR, chunk) for chunk in _chunks(result.stderr)), (_EXIT, bytes([result.status]))]
            self._send(b"OKAY" + b"".join(struct.pack("<BI", stream, len(data)) + data for stream, data in packets))
            # To close a socket with unread input would reset the connection, and might discard that output.
            self._client.shutdown(socket.SHUT_WR)
            while self._read_some(_CHUNK_BYTES):
                pass
        else:
            # The first version has one stream, and no exit status.
            self._send(b"OKAY" + self._call(AdbCall("exec", command)).stdout)

    def _read_file_packet(self) -> tuple[bytes, bytes]:
        """Returns a packet's name and data. The number in a DONE packet is a time, and no length."""
        name, length = struct.unpack("<4sI", self._read(8))
        if name != b"DONE" and length > _CHUNK_BYTES:
            raise ConnectionResetError
        return name, b"" if name == b"DONE" else self._read(length)

    def _serve_file_request(self) -> bool:
        """Serves one request of the file transfer protocol, and returns whether another may follow."""
        name, data = self._read_file_packet()
        path = data.decode(errors="replace")
        try:
            if name == b"STAT":
                result = self._call(AdbCall("read", path))
                is_folder = path.endswith("/") or path.rpartition("/")[2] in ("sdcard", "tmp", "Download")
                mode = stat.S_IFDIR | 0o771 if is_folder else 0 if result.status else stat.S_IFREG | 0o660
                self._send(struct.pack("<4sIII", name, mode, len(result.stdout), 1 if mode else 0))
            elif name == b"RECV":
                if (result := self._call(AdbCall("read", path))).status:
                    raise _ServiceFailed("open failed: No such file or directory")
                packets = [*((b"DATA", chunk) for chunk in _chunks(result.stdout)), (b"DONE", b"")]
                self._send(b"".join(_file_packet(*packet) for packet in packets))
            elif name == b"SEND":
                self._receive_file(path.rpartition(",")[0])
            elif name != b"QUIT":
                raise self._unsupported(f"sync {name.decode(errors='replace')}")
        except _ServiceFailed as failure:
            self._send(_file_packet(b"FAIL", str(failure).encode()))
            return False
        return name != b"QUIT"

    def _receive_file(self, path: str) -> None:
        content = bytearray()
        while (packet := self._read_file_packet())[0] == b"DATA" and len(content) <= _MAX_PUSHED_BYTES:
            content += packet[1]
        if (result := self._call(AdbCall("write", path, bytes(content)))).status:
            raise _ServiceFailed(result.stderr.decode())
        self._send(_file_packet(b"OKAY", b""))


def _with_length(text: str) -> bytes:
    return b"%04x%b" % (len(data := text.encode()[:0xFFFF]), data)


def _file_packet(name: bytes, data: bytes) -> bytes:
    return struct.pack("<4sI", name, len(data)) + data


def _chunks(data: bytes) -> list[bytes]:
    return [data[start : start + _CHUNK_BYTES] for start in range(0, len(data), _CHUNK_BYTES)]
