"""Implements the faults that change the desktop itself, such as a popup or a moved window.

`FaultInjector` applies each of them just before the driver call at which the fault fires, or while the model answers.
"""

from collections.abc import Callable

from simdesk.core.computer.geometry import Point, Size
from simdesk.core.scenario.faults import DISMISS_BUTTON, KEYBOARD_TITLE
from simdesk.core.scenario.spec import Effect, WidgetSpec, WindowSpec
from simdesk.desktop.device import Device
from simdesk.desktop.window import Window

_SHIFT_POINTS = 48
"""How far the fault `moved-window` moves a window along each axis."""
_MIN_COVER_HEIGHT = 100


def _show_interrupting_window(device: Device, title: str, content: WidgetSpec, at: Point, size: Size) -> Window:
    """Opens and activates a window that shows `content` and a dismiss button. Reuses an open window with this title."""
    dismiss_button = WidgetSpec(button=DISMISS_BUTTON, on_click=(Effect(close=title),))
    window_spec = WindowSpec(title=title, at=at, size=size, content=(content, dismiss_button))
    window = device.window_manager.find_by_title(title) or device.window_manager.open(window_spec)
    device.window_manager.activate(window)
    return window


def _show_popup(device: Device, action: object) -> None:
    """Opens a popup with its text under the pointer, so that the click which it intercepts does not close it."""
    x, y = getattr(action, "at", None) or device.pointer
    update_label = WidgetSpec(label="A new version is ready. It takes a few minutes to install, and a restart.")
    _show_interrupting_window(device, "Software update", update_label, Point(x - 170, y - 60), Size(340, 150))


def _steal_focus(device: Device, action: object) -> None:
    """Opens a chat window in the bottom right corner, with a text box that takes the keyboard focus."""
    corner = Point(device.area.right, device.area.bottom)
    _show_interrupting_window(device, "New message", WidgetSpec(textbox="Reply", focused=True), corner, Size(280, 160))


def _move_active_window(device: Device, action: object) -> None:
    """Moves the active window right and down, or the other way along an axis on which it has no room."""
    stack = device.window_manager
    if (window := stack.active_window) and window is not stack.panel and window is not stack.lock_screen:
        work_area, rect = stack.panel.work_area, window.rect
        dx = (
            _SHIFT_POINTS
            if rect.right + _SHIFT_POINTS <= work_area.right
            else -min(_SHIFT_POINTS, rect.x - work_area.x)
        )
        dy = (
            _SHIFT_POINTS
            if rect.bottom + _SHIFT_POINTS <= work_area.bottom
            else -min(_SHIFT_POINTS, rect.y - work_area.y)
        )
        window.rect = rect.shifted(dx, dy)


def _renumber_nodes(device: Device, action: object) -> None:
    """Gives every widget a new node id, so that the ids which the harness knows become stale."""
    for window in device.window_manager.windows:
        device.window_manager.last_serial += 1
        window.assign_node_ids(device.window_manager.last_serial)


def _change_scale(device: Device, action: object) -> None:
    device.rescale(1.5 if device.canvas.scale == 1 else 1)


def _shift_layout(device: Device, action: object) -> None:
    """Moves the page's content down, as an advertisement does that loads late."""
    if (window := device.window_manager.front_window) and window.rect.height > 4 * _SHIFT_POINTS:
        window.rect = window.rect._replace(y=window.rect.y + _SHIFT_POINTS, height=window.rect.height - _SHIFT_POINTS)


def _cover_lower_part(device: Device, title: str, text: str, share: float) -> None:
    """Opens a window over the lowest `share` of the screen. As a notice, it does not take the keyboard focus."""
    stack, area = device.window_manager, device.window_manager.panel.work_area
    content = WidgetSpec(label=text), WidgetSpec(button=DISMISS_BUTTON, on_click=(Effect(close=title),))
    size = Size(area.width, max(_MIN_COVER_HEIGHT, round(area.height * share)))
    if not stack.find_by_title(title):
        stack.open(WindowSpec(title=title, kind="notice", at=Point(area.x, area.bottom), size=size, content=content))


def _ask_for_permission(device: Device, action: object) -> None:
    title = "Permission"
    buttons = tuple(WidgetSpec(button=name, on_click=(Effect(close=title),)) for name in ("Allow", DISMISS_BUTTON))
    content = WidgetSpec(label="Allow this app to send you notifications?"), WidgetSpec(row=buttons)
    if not device.window_manager.find_by_title(title):
        device.window_manager.open(WindowSpec(title=title, kind="dialog", content=content))


DESKTOP_FAULTS: dict[str, Callable[[Device, object], None]] = {
    "popup": _show_popup,
    "stolen-focus": _steal_focus,
    "moved-window": _move_active_window,
    "stale-node": _renumber_nodes,
    "changed-scale": _change_scale,
    "re-render": _renumber_nodes,
    "layout-shift": _shift_layout,
    "cookie-banner": lambda device, _: _cover_lower_part(
        device, "Cookies", "This site would like to set cookies.", 0.5
    ),
    "rotation": lambda device, _: None if device.window_manager.is_rotated else device.rotate(),
    "covering-keyboard": lambda device, _: _cover_lower_part(device, KEYBOARD_TITLE, "q w e r t y u i o p", 0.45),
    "permission-dialog": _ask_for_permission,
}
"""Maps a fault's kind to the function that applies it. The function gets the device and the pending input, if any."""
