"""Performs accessibility actions, such as "press" and "set_value", on the nodes of the simulated desktop.

These actions need no pointer, and work on covered windows.
"""

import re
from collections.abc import Callable

from simdesk.core.computer.driver import APPLIED, Operate, Receipt, refusal_receipt
from simdesk.core.computer.geometry import Rect
from simdesk.core.scenario.match import Match, roles_with
from simdesk.desktop.captured_window import CapturedWindow
from simdesk.desktop.input.state import InputState
from simdesk.desktop.widgets.base import WHOLE_WIDGET, HitRegion
from simdesk.desktop.widgets.editor import TextEditor
from simdesk.desktop.window import Window

VerbHandler = Callable[[InputState, Window, HitRegion, str], Receipt | None]
"""Performs one verb, given the action's value. Returns a refusal, or None on success."""

_SCROLL_NOTCHES = {"up": -3, "down": 3}
_RECT_PATTERN = re.compile(",".join([r"(-?\d{1,5})"] * 4))
_RANGE_PATTERN = re.compile(r"([0-9]{1,9}),([0-9]{1,9})")
_DISTANCE_PATTERN = re.compile(r"-?[0-9]{1,9}")
_MIN_WINDOW_SIDE = 80


def perform_accessibility_action(
    input_state: InputState, window: Window, region: HitRegion, action: Operate
) -> Receipt:
    if isinstance(window, CapturedWindow) and action.verb != "activate":
        return refusal_receipt(
            "NOT_CAPTURED", f"{window.window_spec.title} was captured with mouse and keys, not with {action.verb}"
        )
    if not region.widget.enabled:
        return refusal_receipt("ACTION_REJECTED", f"{region.node.name} is disabled")
    return _HANDLERS[action.verb](input_state, window, region, action.value) or APPLIED


def _unsupported(region: HitRegion, verb: str) -> Receipt:
    return refusal_receipt("UNSUPPORTED_CAPABILITY", f"a {region.node.role} has no action {verb}")


def _press(input_state: InputState, window: Window, region: HitRegion, value: str) -> Receipt | None:
    if region.node.role not in roles_with("press"):
        return _unsupported(region, "press")
    input_state.click(window, region)
    return None


def _focus(input_state: InputState, window: Window, region: HitRegion, value: str) -> Receipt | None:
    if not region.widget.takes_focus or region.hidden:
        return _unsupported(region, "focus")
    with input_state.changing_widget(window, region.widget):
        window.give_focus(region.widget)
        window.scroll_into_view(region.widget)
    return None


def _set_value(input_state: InputState, window: Window, region: HitRegion, value: str) -> Receipt | None:
    if region.node.role not in roles_with("set_value"):
        return _unsupported(region, "set_value")
    if not region.widget.accepts_value(value):
        return refusal_receipt("INVALID_ARGUMENT", f"{region.node.name} cannot have the value {value!r}")
    with input_state.changing_widget(window, region.widget):
        region.widget.assign(Match(value=value), WHOLE_WIDGET)
    return None


def _select_text(input_state: InputState, window: Window, region: HitRegion, value: str) -> Receipt | None:
    if not isinstance(region.widget, TextEditor):
        return _unsupported(region, "select_text")
    if not region.widget.select_text(value):
        return refusal_receipt("INVALID_ARGUMENT", f"{region.node.name} does not hold {value!r}")
    window.invalidate()
    return None


def _select_range(input_state: InputState, window: Window, region: HitRegion, value: str) -> Receipt | None:
    if not isinstance(editor := region.widget, TextEditor):
        return _unsupported(region, "select_range")
    if not (ends := _RANGE_PATTERN.fullmatch(value)):
        return refusal_receipt("INVALID_ARGUMENT", "a range is START,END")
    editor.anchor, editor.caret = (min(int(end), len(editor.value)) for end in ends.groups())
    window.invalidate()
    return None


def _scroll_by(input_state: InputState, window: Window, region: HitRegion, value: str) -> Receipt | None:
    if not region.widget.viewport(region.node.bounds):
        return _unsupported(region, "scroll_by")
    if not _DISTANCE_PATTERN.fullmatch(value):
        return refusal_receipt("INVALID_ARGUMENT", "a distance is a whole number")
    with input_state.changing_widget(window, region.widget):
        region.widget.offset += int(value)
    return None


def _scroll(input_state: InputState, window: Window, region: HitRegion, value: str) -> Receipt | None:
    if value not in _SCROLL_NOTCHES:
        return refusal_receipt("INVALID_ARGUMENT", "scroll goes up or down")
    with input_state.changing_widget(window, region.widget):
        return None if region.widget.scroll(_SCROLL_NOTCHES[value]) else _unsupported(region, "scroll")


def _window_handler(
    change: Callable[[InputState, Window], None], kinds: tuple[str, ...] = ("normal", "dialog", "notice")
) -> VerbHandler:
    """Returns a handler that applies `change` to a window of one of the given kinds, and refuses any other node."""

    def handle(input_state: InputState, window: Window, region: HitRegion, value: str) -> Receipt | None:
        if (
            region.node.role != "window"
            or window is input_state.window_manager.panel
            or window.window_spec.kind not in kinds
        ):
            return refusal_receipt("UNSUPPORTED_CAPABILITY", f"{region.node.name} is no window that can do that")
        with input_state.changing_widget(window, window):
            change(input_state, window)
        return None

    return handle


def _place(input_state: InputState, window: Window, region: HitRegion, value: str) -> Receipt | None:
    """Moves and resizes a window to `value`, which is "X,Y,WIDTH,HEIGHT". Only a desktop's windows can be placed."""
    work_area = input_state.window_manager.panel.work_area
    numbers = _RECT_PATTERN.fullmatch(value)
    rect = Rect(*map(int, numbers.groups())) if numbers else None
    is_inside = rect and rect.overlap(work_area) == rect
    if not rect or not is_inside or min(rect.width, rect.height) < _MIN_WINDOW_SIDE:
        return refusal_receipt(
            "INVALID_ARGUMENT", f"a window needs {_MIN_WINDOW_SIDE} points each way, within {tuple(work_area)}"
        )
    # With no kinds, as on a phone or in a browser, the handler refuses every window.
    kinds = ("normal", "dialog") if input_state.window_manager.device_spec.kind == "desktop" else ()
    handler = _window_handler(lambda input_state, window: setattr(window, "rect", rect), kinds)
    return handler(input_state, window, region, value)


_HANDLERS: dict[str, VerbHandler] = {
    "press": _press,
    "focus": _focus,
    "set_value": _set_value,
    "select_text": _select_text,
    "select_range": _select_range,
    "scroll": _scroll,
    "scroll_by": _scroll_by,
    "activate": _window_handler(lambda input_state, window: input_state.window_manager.activate(window)),
    "minimise": _window_handler(lambda input_state, window: setattr(window, "minimised", True), kinds=("normal",)),
    "place": _place,
    "close": _window_handler(lambda input_state, window: setattr(window, "closed", True)),
}
