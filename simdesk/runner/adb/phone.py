"""Holds what an Android device has beside its screen, and defines how its programs are called."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from simdesk.core.computer.actions import Input
from simdesk.core.computer.driver import Operate, Receipt
from simdesk.core.computer.geometry import Point
from simdesk.desktop.device import Device
from simdesk.simulation.faults.driver import OFFLINE_MESSAGE
from simdesk.simulation.pixel_driver import PixelDriver
from simdesk.simulation.simulation import Simulation

ADB_KEYBOARD = "com.android.adbkeyboard/.AdbIME"
STOCK_KEYBOARD = "com.google.android.inputmethod.latin/com.android.inputmethod.latin.LatinIME"
LAUNCHER = "com.android.launcher3"
ACTIVITY = ".MainActivity"
EXCEPTION_STATUS = 255
_MAX_STORED_BYTES = 500_000_000


class ProgramOutput(NamedTuple):
    stdout: str | bytes = ""
    stderr: str = ""
    status: int = 0


class ProgramError(Exception):
    """Ends a program, which prints the message as an error."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class TransportError(Exception):
    """adb itself cannot reach the device, or has lost it during a command."""


@dataclass
class Phone:
    simulation: Simulation
    files: dict[str, bytes] = field(default_factory=dict)
    """By their absolute paths. Every folder exists."""
    settings: dict[str, str] = field(default_factory=lambda: {"default_input_method": STOCK_KEYBOARD})
    touch: tuple[Point, float] | None = None
    """Where and when a finger has come down, if it is still on the screen."""

    @property
    def device(self) -> Device:
        return self.simulation.desktop.main

    @property
    def driver(self) -> PixelDriver:
        return PixelDriver(self.simulation.computer)

    @property
    def apps(self) -> dict[str, str]:
        """The title of each app's window, by its package."""
        windows = self.device.window_manager.device_spec.windows
        return {package_of(window.title): window.title for window in windows if window.kind == "normal"}

    def act(self, action: Input | Operate) -> None:
        """Performs an action whose points are pixels, and raises the error that Android would give if it fails."""
        receipt = self.driver.act(action)
        if receipt.code:
            raise_transport_error(receipt)
            message = f"java.lang.SecurityException: Injecting input events failed: {receipt.message}"
            raise ProgramError(message, EXCEPTION_STATUS)

    def store(self, path: str, data: bytes) -> None:
        if len(data) + sum(map(len, self.files.values())) > _MAX_STORED_BYTES:
            raise ProgramError(f"{path}: No space left on device")
        self.files[normalised_path(path)] = data

    def unsupported(self, feature: str, lost_action: bool = False) -> ProgramError:
        """Records that the harness needs something that real Android has, and returns the error to raise."""
        reason = f"simdesk's phone does not simulate {feature}"
        self.simulation.record_unsupported(reason, lost_action)
        return ProgramError(reason)


AndroidProgram = Callable[[Phone, list[str], bytes], ProgramOutput | str | bytes | None]
"""Takes the arguments and the standard input. Text or bytes are the standard output."""


def raise_transport_error(receipt: Receipt) -> None:
    """Raises `TransportError` if the receipt's failure is the connection's, and not a program's."""
    if receipt.code in ("DEVICE_OFFLINE", "PERMISSION_DENIED") or receipt.message.startswith(OFFLINE_MESSAGE):
        raise TransportError(receipt.message)
    if receipt.effect == "unknown":
        raise TransportError(f"closed: {receipt.message}")


def identifier_of(name: str) -> str:
    return "_".join(re.findall(r"\w+", name.lower()))


def package_of(title: str) -> str:
    return f"com.example.{identifier_of(title)}"


def normalised_path(path: str) -> str:
    """The shell's current folder is the root."""
    path = "/" + "/".join(part for part in path.split("/") if part not in ("", "."))
    return re.sub(r"^/storage/(emulated/0|self/primary)\b", "/sdcard", path)
