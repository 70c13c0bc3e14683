"""Implements `POST /adb`, the one route through which both the `adb` stand-in and the socket reach the phone."""

from typing import Literal

import msgspec

from simdesk.core.llm.http import HttpRequest, HttpResponse
from simdesk.runner.adb.file_programs import read_file
from simdesk.runner.adb.phone import Phone, ProgramError, TransportError
from simdesk.runner.adb.shell import run_shell
from simdesk.runner.server.routes import json_response

ADB_ROUTE = "/adb"
_MAX_COMMAND_LENGTH = 100_000


class AdbCall(msgspec.Struct, forbid_unknown_fields=True):
    service: Literal["state", "shell", "exec", "read", "write", "unsupported"]
    """The service "exec" is a shell with one stream for output and errors."""
    subject: str = ""
    """The command line, the path of the file, or what is not supported."""
    data: bytes = b""


class AdbResult(msgspec.Struct):
    stdout: bytes = b""
    stderr: bytes = b""
    status: int = 0
    error: str = ""
    """Why adb cannot reach the device."""


def handle_adb_call(phone: Phone, request: HttpRequest) -> HttpResponse:
    call = msgspec.json.decode(request.body, type=AdbCall)
    try:
        return json_response(_perform(phone, call))
    except TransportError as error:
        return json_response(AdbResult(error=str(error), status=1))
    except ProgramError as error:
        return json_response(AdbResult(stderr=str(error).encode(errors="replace"), status=error.status))


def _perform(phone: Phone, call: AdbCall) -> AdbResult:
    failure = phone.simulation.computer.injector.permanent_failure
    if call.service == "state":
        states = {"": b"device", "PERMISSION_DENIED": b"unauthorized"}
        return AdbResult(states.get(failure.code if failure else "", b"offline"))
    # A desktop's harness may only look whether a phone is attached.
    phone.simulation.note_face("adb")
    if failure:
        raise TransportError(failure.message)
    match call.service:
        case "shell" | "exec" if len(call.subject) > _MAX_COMMAND_LENGTH:
            raise TransportError("shell command too long")
        case "shell" | "exec":
            return AdbResult(*run_shell(phone, call.subject, has_one_stream=call.service == "exec"))
        case "read":
            return AdbResult(read_file(phone, "failed to stat remote object", call.subject))
        case "write":
            phone.store(call.subject, call.data)
            return AdbResult()
    raise phone.unsupported(call.subject)
