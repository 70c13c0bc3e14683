"""What every widget can do. A widget holds its state, draws it, and changes it on input."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from simdesk.core import scenario
from simdesk.core.geometry import Point, Rect
from simdesk.desktop import theme
from simdesk.desktop.pen import WHOLE, Pen


class Touch(NamedTuple):
    """The pointer on a widget."""

    part: int
    point: Point
    bounds: Rect
    """Of the part that was pressed."""
    clicks: int = 1
    extends: bool = False
    """Shift is held."""


class Widget:
    takes_focus: ClassVar[bool] = True
    clicked_by: ClassVar[tuple[str, ...]] = ()
    """The keys that count as a click while it has the keyboard."""

    def __init__(self, spec: scenario.Widget, children: list["Widget"]) -> None:
        self.spec, self.children = spec, children
        self.id = ""
        self.value = spec.value
        self.enabled = spec.enabled

    def family(self) -> Iterator["Widget"]:
        yield self
        for child in self.children:
            yield from child.family()

    def node_id(self, part: int) -> str:
        return self.id if part == WHOLE else f"{self.id}.{part}"

    def width(self) -> int | None:
        """None to take whatever room there is."""
        return None

    def height(self, width: int) -> int:
        return theme.CONTROL_HEIGHT

    def draw(self, pen: Pen, rect: Rect) -> None:
        raise NotImplementedError

    def press(self, touch: Touch) -> None:
        """The left button went down on it."""

    def drag(self, touch: Touch) -> None:
        """The pointer moved since then."""

    def click(self, touch: Touch) -> None:
        """The button came up on the part that it went down on."""

    def scroll(self, notches: int) -> bool:
        """False leaves the wheel to whatever is around this widget."""
        return False

    def key(self, key: str, modifiers: frozenset[str]) -> None:
        """A key that types no character."""

    def type(self, text: str) -> None:
        """Characters, typed or pasted."""

    def selection(self) -> str:
        return ""

    def assign(self, state: scenario.Match, part: int) -> None:
        """Take on the state that an effect or a test dictates."""
        if state.value is not None:
            self.value = state.value
        if state.enabled is not None:
            self.enabled = state.enabled

    @property
    def ink(self) -> theme.Color:
        return theme.INK if self.enabled else theme.DISABLED


class Captioned(Widget):
    """A control under a line that shows its name."""

    def height(self, width: int) -> int:
        return theme.LINE + self.control_height()

    def control_height(self) -> int:
        return theme.CONTROL_HEIGHT

    def draw(self, pen: Pen, rect: Rect) -> None:
        pen.text(rect._replace(height=theme.LINE), self.spec.name, theme.MUTED, size=13)
        self.draw_control(pen, rect._replace(y=rect.y + theme.LINE, height=self.control_height()))

    def draw_control(self, pen: Pen, rect: Rect) -> None:
        raise NotImplementedError


def clamp(value: int, low: int, high: int) -> int:
    return max(low, min(value, high))
