"""The whole state of a scenario's desktop, as plain data."""

from typing import Any

from msgspec import Struct

from simdesk.core import scenario
from simdesk.core.geometry import Point, Rect


class Grab(Struct, frozen=True):
    """Where the left button went down."""

    node: str
    point: Point
    bounds: Rect


class SeatState(Struct):
    pointer: Point
    held: list[str] = []
    grab: Grab | None = None
    clicks: int = 0
    last_press: float = -1e9


class WindowState(Struct, frozen=True):
    spec: scenario.Window
    serial: int
    rect: Rect
    widgets: list[dict[str, Any]]


class DeviceState(Struct, frozen=True):
    windows: list[WindowState]
    panel: list[dict[str, Any]]
    serials: int
    scale: float
    clipboard: str
    seat: SeatState


class Snapshot(Struct, frozen=True):
    time: float
    steps: int
    devices: list[DeviceState]
    files: dict[str, str]
    delayed: list[tuple[float, scenario.Effect]]
    events: list[scenario.Event]
    goals: list[scenario.Goal]
    violations: list[str]
