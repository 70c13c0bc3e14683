"""Implements the driver protocol for one simulated device: takes its input, and returns screenshots and trees."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from simdesk.core.computer.actions import (
    ButtonDown,
    ButtonUp,
    Drag,
    Input,
    KeyDown,
    KeyUp,
    Move,
    Press,
    Scroll,
    Type,
    map_points,
    points_of,
)
from simdesk.core.computer.clock import Clock
from simdesk.core.computer.driver import APPLIED, Element, Node, Operate, Receipt, Tree, refusal_receipt
from simdesk.core.computer.geometry import Point, Rect, Size
from simdesk.core.computer.primitives import split_into_primitives
from simdesk.core.images.store import PASSWORD_MASK, FrameView
from simdesk.core.scenario.snapshot import DeviceState, SeatState
from simdesk.core.scenario.spec import DeviceSpec
from simdesk.desktop.captured_layers import largest_uncovered_part
from simdesk.desktop.input import keyboard, mouse
from simdesk.desktop.input.accessibility import perform_accessibility_action
from simdesk.desktop.input.captured import send_to_captured_window
from simdesk.desktop.input.state import DeviceHost, InputState
from simdesk.desktop.render.canvas import Canvas
from simdesk.desktop.widgets.base import WHOLE_WIDGET, HitRegion
from simdesk.desktop.widgets.popups import Popup
from simdesk.desktop.window import Window
from simdesk.desktop.window_manager import WindowManager

_KEYBOARD_ACTIONS = (Type, Press, KeyDown, KeyUp)
_MAX_SERIAL_DIGITS = 9
"""A node id comes from the harness, and `int` raises an error for a very long number."""


def build_tree(layers: Sequence[Window]) -> Tree:
    """Returns the accessibility tree as a harness sees it, with passwords masked and canvas values left out."""
    regions = [region for window in layers for region in window.drawing.regions if region.accessible]
    nodes = [
        replace(region.node, value="") if region.node.role == "canvas" else _mask_password(region.node)
        for region in regions
    ]
    # A "thin" tree is one that lacks the content of some window.
    return Tree(nodes, "whole" if all(window.window_spec.accessible for window in layers) else "thin")


def visible_nodes(window_manager: WindowManager) -> Iterator[tuple[Node, Rect]]:
    """Yields each node that is visible on the screen, with its largest uncovered part."""
    layers = window_manager.layers()
    for depth, window in enumerate(layers):
        covers = [rect for above in layers[depth + 1 :] for rect in above.covered_areas]
        popup = window.open_popup
        popup_widgets = set(popup.subtree()) if popup else set()
        for region in window.drawing.regions:
            if not region.visible_area:
                continue
            # A window's open pop-up covers the window's other widgets, and also the control that opened it.
            is_popup_control = isinstance(region.widget, Popup) and region.node.role != "item"
            is_in_popup = region.widget in popup_widgets and not is_popup_control
            if part := largest_uncovered_part(
                region.visible_area, covers if is_in_popup else covers + window.drawing.popup_areas
            ):
                yield _mask_password(region.node), part


def _mask_password(node: Node) -> Node:
    return replace(node, value=PASSWORD_MASK * len(node.value)) if node.role == "password" else node


class Device:
    """One simulated computer, phone or browser, with its windows, its mouse and keyboard, and its screen."""

    def __init__(self, spec: DeviceSpec, clock: Clock, host: DeviceHost) -> None:
        self.window_manager, self.host = WindowManager(spec), host
        self.input_state = InputState(self.window_manager, clock, host, SeatState(spec.screen.rect.center))
        self.canvas = Canvas(self.window_manager.area, spec.scale)

    @property
    def area(self) -> Rect:
        return self.window_manager.area

    @property
    def resolution(self) -> Size:
        return self.canvas.size

    @property
    def pointer(self) -> Point:
        return self.input_state.state.pointer

    @property
    def clipboard(self) -> str:
        return self.window_manager.clipboard

    @clipboard.setter
    def clipboard(self, text: str) -> None:
        self.window_manager.clipboard = text

    def act(self, action: Input | Operate, window: str = "", background: bool = False) -> Receipt:
        receipt = self._deliver(action, window, background)
        self.host.run_due_events()
        return receipt

    def wait(self, seconds: float) -> None:
        self.host.wait(seconds)

    def screenshot(self) -> bytes:
        return self.canvas.render(self.window_manager.sprites())

    def tree(self) -> Tree:
        return build_tree(self.window_manager.layers())

    def view(self, has_scrolled_away: bool = False) -> FrameView:
        """Returns the frame mark, size and visible nodes of the latest screenshot. The nodes' bounds are in pixels."""
        nodes = tuple(self._in_pixels(node, part) for node, part in visible_nodes(self.window_manager))
        window = self.window_manager.active_window if has_scrolled_away else None
        regions = (each for each in window.drawing.regions if each.accessible and not each.hidden) if window else ()
        others = (_mask_password(each.node) for each in regions if not each.visible_area)
        scrolled_away = tuple(self._in_pixels(node, node.bounds) for node in others)
        return FrameView(self.canvas.mark, self.canvas.size, nodes, scrolled_away=scrolled_away)

    def _in_pixels(self, node: Node, bounds: Rect) -> Node:
        x, y, right, bottom = self.canvas.pixel_box(bounds)
        return replace(node, bounds=Rect(x, y, right - x, bottom - y))

    def element_reached_by(self, action: Input | Operate) -> Element | None:
        """Returns the element to which the action would go. For a scroll, that is the one whose content moves."""
        if isinstance(action, Operate):
            regions = [region for _, region in self.window_manager.regions() if region.node.id == action.node]
        elif isinstance(action, _KEYBOARD_ACTIONS):
            window = self.window_manager.active_window
            regions = [region for region in window.drawing.regions if region.node.focused] if window else []
        else:
            window, regions = mouse.regions_at(self.input_state, action.at or self.pointer)
            if window and isinstance(action, Scroll):
                scrolling = [bar.widget for bar in window.drawing.scrollbars] + [window]
                regions = [each for each in regions if each.part == WHOLE_WIDGET and each.widget in scrolling]
        return Element.of(regions[0].node) if regions else None

    def rotate(self) -> None:
        self.window_manager.rotate()
        self.canvas = Canvas(self.area, self.canvas.scale)

    def rescale(self, scale: float) -> None:
        if scale != self.canvas.scale:
            self.canvas = Canvas(self.area, scale)

    def snapshot(self) -> DeviceState:
        window_manager = self.window_manager
        windows = [window.snapshot() for window in window_manager.windows]
        panel = window_manager.panel.snapshot().widgets
        seat_state = replace(self.input_state.state, held=[*self.input_state.state.held])
        serial, clipboard = window_manager.last_serial, window_manager.clipboard
        return DeviceState(windows, panel, serial, self.canvas.scale, clipboard, seat_state, window_manager.is_rotated)

    def restore(self, state: DeviceState) -> None:
        window_manager = self.window_manager
        if state.is_rotated != window_manager.is_rotated:
            self.rotate()
        window_manager.last_serial, window_manager.clipboard = state.serials, state.clipboard
        self.input_state.state = replace(state.seat, held=[*state.seat.held])
        window_manager.panel.load_states(state.panel)
        window_manager.restore(state.windows)
        self.rescale(state.scale)

    def _deliver(self, action: Input | Operate, window_id: str, background: bool) -> Receipt:
        if isinstance(action, Operate):
            found = self._find_node(action.node)
            return (
                found if isinstance(found, Receipt) else perform_accessibility_action(self.input_state, *found, action)
            )
        if not window_id:
            if background:
                return refusal_receipt("INVALID_ARGUMENT", "background input needs a window")
            return send_input(self.input_state, action)
        if isinstance(found := self._find_node(window_id), Receipt):
            return found
        window, _ = found
        return self._send_in_background(action, window) if background else self._send_in_foreground(action, window)

    def _find_node(self, node_id: str) -> tuple[Window, HitRegion] | Receipt:
        """Returns the node's window and region, or a refusal if the node does not exist or cannot take input now."""
        window_manager = self.window_manager
        accessible = ((window, region) for window, region in window_manager.regions() if region.accessible)
        found = next(((window, region) for window, region in accessible if region.node.id == node_id), None)
        if not found:
            # An id starts with a serial number. If that number has been given out, the node is taken to have existed.
            serial = node_id.partition(".")[0]
            if serial.isdecimal() and len(serial) <= _MAX_SERIAL_DIGITS and int(serial) <= window_manager.last_serial:
                return refusal_receipt("STALE_TARGET", f"node {node_id} is gone; read the tree again")
            return refusal_receipt("TARGET_NOT_FOUND", f"there is no node {node_id}")
        found_window, _ = found
        if window_manager.lock_screen and window_manager.lock_screen is not found_window:
            return refusal_receipt("PERMISSION_DENIED", "the screen is locked")
        if dialog := window_manager.blocking_dialog(found_window):
            return refusal_receipt("ACTION_REJECTED", f"the dialog {dialog.window_spec.title} is in the way")
        return found

    def _send_in_foreground(self, action: Input, window: Window) -> Receipt:
        """Sends the input through the device's mouse and keyboard, or refuses it if it would not reach `window`."""
        if isinstance(action, _KEYBOARD_ACTIONS):
            if self.window_manager.active_window is not window:
                return refusal_receipt(
                    "TARGET_NOT_FOREGROUND", f"{window.window_spec.title} does not have the keyboard"
                )
        elif (top := self.window_manager.window_at(getattr(action, "at", None) or self.pointer)) is not window:
            return refusal_receipt(
                "TARGET_OCCLUDED", f"{top.window_spec.title if top else 'the desktop'} is on top at that point"
            )
        return send_input(self.input_state, action)

    def _send_in_background(self, action: Input, window: Window) -> Receipt:
        """Sends the input straight to `window`. The action's points are relative to the window's top left corner."""
        if window.minimised:
            return refusal_receipt("INPUT_REFUSED", f"{window.window_spec.title} is minimised")
        if isinstance(action, Drag | Move | ButtonDown | ButtonUp | KeyDown | KeyUp):
            return refusal_receipt("UNSUPPORTED_CAPABILITY", "moving, dragging and holding need the foreground")
        rect = window.rect
        is_inside = points_of(action) and all(map(rect.size.rect.contains, points_of(action)))
        if not isinstance(action, _KEYBOARD_ACTIONS) and not is_inside:
            return refusal_receipt("INVALID_ARGUMENT", f"needs a point inside the window, which is {rect.size}")
        # Background input has a pointer and keys of its own, so that it does not disturb the device's.
        input_state = InputState(
            self.window_manager, self.input_state.clock, self.host, SeatState(rect.center), background_window=window
        )
        return send_input(input_state, map_points(action, lambda point: Point(rect.x + point.x, rect.y + point.y)))


def send_input(input_state: InputState, action: Input) -> Receipt:
    """Splits an action into mouse and keyboard events and delivers them. A captured window gets the action whole."""
    if receipt := send_to_captured_window(input_state, action):
        return receipt
    for event in split_into_primitives(action):
        match event:
            case Move(at):
                mouse.move(input_state, at)
            case ButtonDown(button=button):
                mouse.press(input_state, button)
            case ButtonUp(button=button):
                mouse.release(input_state, button)
            case Scroll(down=down):
                mouse.scroll(input_state, down)
            case KeyDown(keys):
                for key in keys:
                    keyboard.key_down(input_state, key)
            case KeyUp(keys):
                for key in keys:
                    keyboard.key_up(input_state, key)
            case Type(text):
                keyboard.type_text(input_state, text)
    return APPLIED
