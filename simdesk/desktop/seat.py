"""The mouse and the keyboard: raw events in, calls on widgets out."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from simdesk.core import keys, scenario
from simdesk.core.actions import ButtonDown, ButtonUp, KeyDown, KeyUp, Move, Scroll, Type
from simdesk.core.clock import Clock
from simdesk.core.geometry import Point
from simdesk.core.primitives import Primitive
from simdesk.desktop.pen import Spot
from simdesk.desktop.stack import Stack
from simdesk.desktop.widgets.base import Touch, clamp
from simdesk.desktop.window import Window

_DOUBLE_CLICK_SECONDS = 0.4


class Seat:
    def __init__(self, stack: Stack, clock: Clock, fire: Callable[[tuple[scenario.Effect, ...]], None]) -> None:
        self.stack, self.clock, self.fire = stack, clock, fire
        self.pointer = stack.area.center
        self.held: set[str] = set()
        self.clipboard = ""
        self._grab: tuple[Window, Spot] | None = None
        self._clicks = 0
        self._last_press = -_DOUBLE_CLICK_SECONDS

    def feed(self, event: Primitive) -> None:
        match event:
            case Move(at):
                self._move(at)
            case ButtonDown(button=button):
                self._press(button)
            case ButtonUp(button="left"):
                self._release()
            case Scroll(down=down):
                self._scroll(down)
            case KeyDown(names):
                for name in names:
                    self.held.add(name)
                    self._stroke(name)
            case KeyUp(names):
                self.held.difference_update(names)
            case Type(text):
                self._type(text)

    def _touch(self, spot: Spot) -> Touch:
        return Touch(spot.part, self.pointer, spot.node.bounds, self._clicks, "shift" in self.held)

    @contextmanager
    def _changing(self, window: Window) -> Iterator[None]:
        yield
        window.changed()

    def _move(self, to: Point) -> None:
        area = self.stack.area
        to = Point(clamp(to.x, area.x, area.right - 1), clamp(to.y, area.y, area.bottom - 1))
        if to == self.pointer:
            return
        self.pointer, self._clicks = to, 0
        if self._grab:
            window, spot = self._grab
            with self._changing(window):
                spot.widget.drag(self._touch(spot))

    def _press(self, button: str) -> None:
        quick = self.clock.now - self._last_press < _DOUBLE_CLICK_SECONDS
        self._clicks, self._last_press = self._clicks % 3 + 1 if quick else 1, self.clock.now
        for window, spot in self.stack.under(self.pointer)[:1]:
            self.stack.activate(window)
            if button == "left" and spot.widget.enabled:
                self._grab = window, spot
                with self._changing(window):
                    if spot.widget.takes_focus:
                        window.focus = spot.widget
                    spot.widget.press(self._touch(spot))

    def _release(self) -> None:
        grab, self._grab = self._grab, None
        for window, spot in self.stack.under(self.pointer)[:1]:
            if grab and grab[1].node.id == spot.node.id:
                with self._changing(window):
                    spot.widget.click(self._touch(spot))
                self.fire(spot.widget.spec.on_click)

    def _scroll(self, notches: int) -> None:
        for window, spot in self.stack.under(self.pointer):
            with self._changing(window):
                if spot.widget.scroll(notches):
                    return

    def _type(self, text: str) -> None:
        for run in re.findall(r"[\n\t]|[^\n\t]+", text.replace("\r\n", "\n")):
            window = self.stack.active
            if len(run) > 1 and window and window.focus and not self.held and not window.focus.clicked_by:
                with self._changing(window):
                    window.focus.type(run)
            else:
                for character in run:
                    self._stroke(keys.canonical(character))

    def _stroke(self, key: str) -> None:
        if key in keys.MODIFIERS or not (window := self.stack.active):
            return
        modifiers = keys.MODIFIERS & self.held
        with self._changing(window):
            if key == "tab":
                window.tab(backwards="shift" in modifiers)
            elif not (widget := window.focus) or not widget.enabled:
                pass
            elif key in widget.clicked_by:
                self.fire(widget.spec.on_click)
            elif len(key) == 1 and modifiers <= {"shift"}:
                widget.type(keys.shifted(key) if modifiers else key)
            else:
                widget.key(key, modifiers)
