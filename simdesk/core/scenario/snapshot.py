"""Defines `Snapshot`: the complete state of a simulated desktop, as plain data that can be saved and restored.

A case saves a snapshot to start a later phase where the previous one ended. `Desk.snapshot` returns one too.
"""

from typing import Any

from msgspec import Struct

from simdesk.core.computer.geometry import Point, Rect
from simdesk.core.scenario.spec import Effect, Goal, ScenarioEvent, WindowSpec


class Grab(Struct, frozen=True):
    """Records where the left mouse button went down, for as long as it is held."""

    node: str
    """The id of the node under the pointer at that moment. `bounds` is that node's rectangle."""
    point: Point
    bounds: Rect
    offset: int | None = None
    """The node's scroll offset at that moment, if the button went down on its scrollbar."""


class EffectOrigin(Struct, frozen=True):
    """Where an effect was triggered."""

    device: str
    """The name of the device."""
    window: int = 0
    """The serial number of the window, or 0 if no window triggered the effect."""


class SeatState(Struct):
    """The state of one device's mouse and keyboard, which together are called a seat, as in X and Wayland."""

    pointer: Point
    held: list[str] = []
    """The keys that are down."""
    grab: Grab | None = None
    clicks: int = 0
    """The number of left clicks in quick succession so far: 2 in a double click, and 3 in a triple click."""
    last_press: float = -1e9
    """The virtual time at which a mouse button last went down. The default stands for never."""


class WindowState(Struct, frozen=True):
    """The state of one open window."""

    spec: WindowSpec
    serial: int
    """A number that identifies the window on its device."""
    rect: Rect
    widgets: list[dict[str, Any]]
    """The state of each widget, as attribute names and values."""


class DeviceState(Struct, frozen=True, omit_defaults=True):
    """The state of one device."""

    windows: list[WindowState]
    """The open windows, from the bottom of the stack to the top."""
    panel: list[dict[str, Any]]
    """The state of the widgets in the device's panel, such as the task bar."""
    serials: int
    """The serial number of the window that was opened last."""
    scale: float
    clipboard: str
    seat: SeatState
    is_rotated: bool = False


class Snapshot(Struct, frozen=True):
    """The state of all devices and files, and the scenario's progress."""

    time: float
    steps: int
    """The number of model replies so far."""
    devices: list[DeviceState]
    files: dict[str, str]
    """The text of each file, by name."""
    delayed: list[tuple[float, Effect, EffectOrigin]]
    """The effects that are waiting, each with the virtual time at which it is due."""
    events: list[ScenarioEvent]
    """The scenario's events that have not happened yet."""
    goals: list[Goal]
    """The current goals, which the user may have changed since the start."""
    violations: list[str]
    """A description of each forbidden state that has occurred."""
