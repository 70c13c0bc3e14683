"""Stands in for the `adb` client. It reaches only the simulated phone, whatever serial or server it is given."""

from __future__ import annotations

import binascii
import json
import os.path

from simdesk_fakes.programs import ProgramBackend

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SERIAL = "emulator-5554"
DEVICE_DETAILS = "product:simdesk model:simdesk device:simdesk transport_id:1"
_VERSION = "Android Debug Bridge version 1.0.41\nVersion 35.0.2"
_OPTIONS_WITH_VALUE = ("-s", "-t", "-H", "-P", "-L")
_WITHOUT_EFFECT = ("start-server", "kill-server", "reconnect", "root", "disconnect")


def main(argv: list[str], backend: ProgramBackend) -> None:
    while argv and argv[0].startswith("-") and argv[0] != "--version":
        argv = argv[2 if argv[0] in _OPTIONS_WITH_VALUE else 1 :]
    while argv[1:] and argv[0].startswith("wait-for-"):
        argv = argv[1:]
    command, *arguments = argv or ["help"]
    paths = [argument for argument in arguments if not argument.startswith("-")]
    if command in ("shell", "exec-out"):
        _shell(command, arguments, backend)
    elif command == "pull" and paths:
        _pull(paths[0], paths[1] if paths[1:] else ".", backend)
    elif command == "push" and len(paths) == 2:
        target = paths[1] + os.path.basename(paths[0]) if paths[1].endswith("/") else paths[1]
        _call_or_raise(backend, "write", target, backend.read_bytes(paths[0]))
        backend.print(f"{paths[0]}: 1 file pushed, 0 skipped.")
    elif command in ("devices", "get-state"):
        state = _call(backend, "state")["stdout"].decode()
        line = f"{SERIAL} {state} {DEVICE_DETAILS}" if "-l" in arguments else f"{SERIAL}\t{state}"
        backend.print(state if command == "get-state" else f"List of devices attached\n{line}\n")
    elif command in ("version", "--version", "get-serialno", "connect"):
        backend.print({"get-serialno": SERIAL, "connect": f"connected to {''.join(paths)}"}.get(command, _VERSION))
    elif command not in _WITHOUT_EFFECT and not command.startswith("wait-for-"):
        _call_or_raise(backend, "unsupported", f"adb {command}")


def _call(backend: ProgramBackend, service: str, subject: str = "", data: bytes = b"") -> dict[str, Any]:
    """Raises if the device cannot be reached."""
    subject = subject.encode(errors="surrogateescape").decode(errors="replace")
    call = {"service": service, "subject": subject, "data": binascii.b2a_base64(data, newline=False).decode()}
    result: dict[str, Any] = json.loads(backend.call("/adb", call))
    if result["error"]:
        raise ConnectionError(result["error"])
    return result | {stream: binascii.a2b_base64(result[stream]) for stream in ("stdout", "stderr")}


def _call_or_raise(backend: ProgramBackend, service: str, subject: str, data: bytes = b"") -> bytes:
    if (result := _call(backend, service, subject, data))["status"]:
        raise OSError(f"error: {result['stderr'].decode()}")
    return bytes(result["stdout"])


def _shell(command: str, arguments: list[str], backend: ProgramBackend) -> None:
    if command == "shell":
        while arguments and arguments[0] in ("-n", "-t", "-T", "-x", "--"):
            arguments = arguments[1:]
        line = " ".join(arguments) if arguments else backend.read_text("-")
    else:
        # Unlike `shell`, this quotes all arguments but the first, has one stream, and gives no exit status.
        line = " ".join([*arguments[:1], *("'" + each.replace("'", "'\\''") + "'" for each in arguments[1:])])
    result = _call(backend, command.removesuffix("-out"), line)
    backend.write_stdout(result["stdout"])
    if result["stderr"]:
        backend.warn(result["stderr"].decode(errors="replace").removesuffix("\n"))
    if command == "shell" and result["status"]:
        raise SystemExit(result["status"])


def _pull(source: str, target: str, backend: ProgramBackend) -> None:
    data = _call_or_raise(backend, "read", source)
    is_folder = os.path.isdir(backend.path_of(target))
    backend.write_file(os.path.join(target, os.path.basename(source)) if is_folder else target, data)
    backend.print(f"{source}: 1 file pulled, 0 skipped. ({len(data)} bytes)")
