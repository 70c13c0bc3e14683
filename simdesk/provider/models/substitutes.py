"""Finds what a model would do in place of an action that its harness's format cannot write in one reply."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from simdesk.core.computer import keys
from simdesk.core.computer.actions import Action, Clear, Click, Drag, Move, Press, Scroll, Type
from simdesk.core.computer.driver import TEXT_FIELD_ROLES
from simdesk.core.computer.geometry import Point
from simdesk.core.computer.touch import scroll_as_swipe
from simdesk.core.images.shown import ShownFrame
from simdesk.core.scenario.faults import KEYBOARD_TITLE
from simdesk.core.trace.events import ELEMENT_FACES

CanWrite = Callable[[Sequence[Action]], bool]
_POINTER_PIXELS = 16
"""The pointer counts as being at a point if it is this near. A coarse grid of coordinates cannot bring it nearer."""


def writable_actions(action: Action, shown: ShownFrame, can_write: CanWrite) -> list[Action]:
    """Returns the action, or the next step of another way to its effect. Points are in the frame's pixels."""
    return next(filter(can_write, _ways(action, shown, can_write)), [action])


def _ways(action: Action, shown: ShownFrame, can_write: CanWrite) -> Iterator[list[Action]]:
    yield [action]
    if shown.view.face in ELEMENT_FACES and isinstance(action, Scroll):
        yield from _other_scrolls(action, shown)
        return
    if shown.view.face == "adb" and isinstance(action, Click) and _is_on_keyboard(action, shown):
        yield [Press((keys.BACK,))]
    match action:
        case Type():
            # A tool may always click before it types. That moves the caret, so any text has to be cleared first.
            for node in shown.nodes:
                if node.focused and node.role in TEXT_FIELD_ROLES and not node.value:
                    yield [Click(node.center), action]
                    yield [Click(node.center), Clear(), action]
                elif node.focused and node.role in TEXT_FIELD_ROLES and node.selected:
                    yield [Click(node.center), Clear(), action]
                    yield [Press(("backspace",))]
        case Scroll(Point() as at) | Drag(Point() as at) | Click(Point() as at) if can_write(
            [replace(action, at=None)]
        ):
            # The action happens where the pointer is, and a reply has room for one call.
            if _is_near(shown.view.pointer, at):
                yield [replace(action, at=None)]
            yield [Move(at)]
            if isinstance(action, Scroll):
                yield [Click(at)]
        case Scroll(Point() as at, down=down) if down and not action.holding:
            under_pointer = [node for node in shown.nodes if node.bounds.contains(at) and node.role != "window"]
            if any(node.focused for node in under_pointer) or _is_near(shown.view.pointer, at):
                yield [Press(("pagedown" if down > 0 else "pageup",))]
            elif can_write([Press(("pagedown",))]):
                yield [Click(at)]


def _other_scrolls(scroll: Scroll, shown: ShownFrame) -> Iterator[list[Action]]:
    """A page or an app scrolls as a whole, wherever the pointer is. On a phone, a swipe scrolls anything."""
    target = next((node for node in shown.nodes if node.center == scroll.at), None)
    if target and target.role == "window":
        yield [replace(scroll, at=None)]
    if target and shown.view.face == "adb":
        yield [scroll_as_swipe(scroll, target.bounds)]


def _is_on_keyboard(click: Click, shown: ShownFrame) -> bool:
    return any(node.center == click.at and node.within == (KEYBOARD_TITLE,) for node in shown.nodes)


def _is_near(pointer: Point | None, point: Point) -> bool:
    return pointer is not None and max(abs(pointer.x - point.x), abs(pointer.y - point.y)) <= _POINTER_PIXELS
