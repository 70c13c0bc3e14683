"""Defines the base class of all widgets, and the painter that they draw with.

A widget holds its own state, draws it, and changes it on input. Drawing also produces the widget's accessibility nodes
and the regions that the mouse can hit.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, ClassVar, NamedTuple

from simdesk.core.computer.driver import Node
from simdesk.core.computer.geometry import Point, Rect
from simdesk.core.scenario.match import Match
from simdesk.core.scenario.spec import WidgetSpec
from simdesk.desktop.render import theme
from simdesk.desktop.render.painter import Painter, inset
from simdesk.desktop.render.theme import Color

WHOLE_WIDGET = -1
"""The part number that stands for a widget itself. Its parts, such as the items of a list, are numbered from 0."""
ARROWS = ("up", "down", "left", "right")
_SCROLLBAR_WIDTH = 10
_MIN_THUMB_HEIGHT = 16

WIDGET_CLASSES: dict[str, type["Widget"]] = {}
"""The widget class for each role. A subclass registers itself by passing `role=` in its class statement."""


class PointerEvent(NamedTuple):
    """A press, drag or click of the pointer on a widget."""

    part: int
    """The number of the part that was pressed, or `WHOLE_WIDGET`."""
    point: Point
    bounds: Rect
    """The bounds that the part had when it was pressed."""
    clicks: int = 1
    """2 for a double click, and 3 for a triple click."""
    shift_held: bool = False
    """Whether Shift is held, which extends a text selection."""
    start: Point = Point(0, 0)
    """The point at which the button went down."""


class Widget:
    """The base class of widgets. A subclass implements `draw`, and overrides the input methods that it needs."""

    takes_focus: ClassVar[bool] = True
    click_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that count as a click while the widget has the focus."""
    focus_moving_arrows: ClassVar[tuple[str, ...]] = ()
    """The arrow keys that the widget does not use, and that move the focus to a neighbour instead."""

    points_per_offset: ClassVar[int] = 1
    """How far the content moves for each unit of `offset`."""

    saved_state: ClassVar[dict[str, str]] = {"id": "id", "value": "value", "enabled": "enabled", "offset": "offset"}
    """Each attribute that can change, and its key in a saved case. Values must be JSON data. A subclass lists only
    its own attributes. The keys are part of the file format, so they stay when an attribute is renamed."""

    def __init_subclass__(cls, role: str | None = None) -> None:
        # Add the `saved_state` of every base class to the subclass's own.
        merged: dict[str, str] = {}
        for base in reversed(cls.__mro__):
            merged.update(vars(base).get("saved_state", {}))
        cls.saved_state = merged
        if role is not None:
            WIDGET_CLASSES[role] = cls

    def __init__(self, spec: WidgetSpec, children: list["Widget"]) -> None:
        self.spec, self.children = spec, children
        self.context_menu: Widget | None = None
        self.id = ""
        self.value = spec.value
        self.enabled = spec.enabled
        self.offset = 0
        """How far the widget is scrolled, in a unit that the subclass chooses. Drawing keeps this within bounds."""

    def state(self) -> dict[str, Any]:
        """Returns the attributes in `saved_state`, by their saved keys."""
        return {key: _copy_if_mutable(getattr(self, attribute)) for attribute, key in self.saved_state.items()}

    def load(self, state: dict[str, Any]) -> None:
        """Restores the attributes that `state` returned. An attribute whose key is missing keeps its value."""
        for attribute, key in self.saved_state.items():
            if key in state:
                setattr(self, attribute, _copy_if_mutable(state[key]))

    def subtree(self) -> Iterator["Widget"]:
        """Yields the widget and all its descendants, including its context menu."""
        yield self
        for child in filter(None, [*self.children, self.context_menu]):
            yield from child.subtree()

    def node_id(self, part: int) -> str:
        return self.id if part == WHOLE_WIDGET else f"{self.id}.{part}"

    def width(self) -> int | None:
        """Returns the widget's own width, or None if it takes all the available width."""
        return None

    def height(self, width: int) -> int:
        return theme.CONTROL_HEIGHT

    def draw(self, painter: "WidgetPainter", rect: Rect) -> None:
        raise NotImplementedError

    def receive_tab_focus(self) -> None:
        """Called when the widget gets the focus from the keyboard, as by Tab."""

    def press(self, event: PointerEvent) -> None:
        """Called when the left button goes down on the widget."""

    def drag(self, event: PointerEvent) -> None:
        """Called when the pointer moves while the button that was pressed on the widget is still down."""

    def click(self, event: PointerEvent) -> None:
        """Called when the button is released on the same part that it was pressed on."""

    def scroll(self, notches: int) -> bool:
        """Handles the wheel. Returns False to pass the event on to the enclosing widget."""
        return False

    def viewport(self, bounds: Rect) -> Rect | None:
        """Returns the part of the widget in which its child nodes scroll, or None if it has none that do."""
        return None

    def key(self, key: str, modifiers: frozenset[str]) -> None:
        """Handles a key that types no character."""

    def type(self, text: str) -> None:
        """Handles text that is typed or pasted."""

    def selected_text(self) -> str:
        """Returns the text that Ctrl+C would copy."""
        return ""

    def accepts_value(self, value: str) -> bool:
        """Returns whether the accessibility action "set_value" may give the widget this value."""
        return True

    def assign(self, state: Match, part: int) -> None:
        """Sets the states that `state` specifies, as an effect or a test does, without any input."""
        if state.value is not None:
            self.value = state.value
        if state.enabled is not None:
            self.enabled = state.enabled

    def refresh_from_files(self, files: Mapping[str, str]) -> None:
        """Updates the widget from the file that its `shows` option names."""
        if (text := files.get(self.spec.shows or "", "")) != self.value:
            self.assign(Match(value=text), WHOLE_WIDGET)

    @property
    def watched_value(self) -> object:
        """The value whose change runs the `on_change` trigger."""
        return self.value

    @property
    def text_color(self) -> Color:
        return theme.TEXT_COLOR if self.enabled else theme.DISABLED


class CaptionedWidget(Widget):
    """A control with its name as a caption above it. A subclass implements `draw_control`."""

    def height(self, width: int) -> int:
        return theme.LINE_HEIGHT + self.control_height()

    def control_height(self) -> int:
        return theme.CONTROL_HEIGHT

    def draw(self, painter: "WidgetPainter", rect: Rect) -> None:
        painter.text(rect._replace(height=theme.LINE_HEIGHT), self.spec.name, theme.MUTED_TEXT_COLOR, size=13)
        self.draw_control(painter, rect._replace(y=rect.y + theme.LINE_HEIGHT, height=self.control_height()))

    def draw_control(self, painter: "WidgetPainter", rect: Rect) -> None:
        raise NotImplementedError


class HitRegion(NamedTuple):
    """A node of the accessibility tree, its visible area, and the widget that receives input there."""

    node: Node
    visible_area: Rect | None
    widget: Widget
    part: int
    hidden: bool
    """Whether the node is in a closed menu or on another tab, where the keyboard cannot reach it either."""
    accessible: bool
    """Whether the node appears in the accessibility tree that a harness reads."""


class Scrollbar(NamedTuple):
    """A scrollbar as it was drawn, which the mouse needs in order to drag it."""

    widget: Widget
    visible_area: Rect
    thumb: Rect
    offset_per_point: float
    """How much the widget's offset grows for each point that the thumb moves down."""
    max_offset: int


class WidgetPainter(Painter):
    """Collects a window's sprites, hit regions and tree nodes in one pass, so that the three always agree."""

    def __init__(self, clip: Rect | None, focus: Widget | None) -> None:
        super().__init__(clip)
        self.regions: list[HitRegion] = []
        self.scrollbars: list[Scrollbar] = []
        self.focused_widget = focus
        self.hidden, self.accessible = False, True
        self.popup_areas: list[Rect] = []
        """The areas of open menus and lists, which may reach outside the window."""
        self._parent: Node | None = None

    def add_node(
        self, widget: Widget, rect: Rect, role: str, name: str, part: int = WHOLE_WIDGET, suffix: str = "", **state: Any
    ) -> Node:
        """Adds and returns the node for a widget or one of its parts, and adds its hit region.

        `suffix` is appended to the node's id, for a part that has several nodes. `state` holds further `Node` fields.
        """
        parent = self._parent
        visible_area = self.clip and self.clip.overlap(rect)
        node = Node(
            widget.node_id(part) + suffix,
            role,
            name,
            rect,
            parent.id if parent else None,
            (*parent.within, parent.name) if parent else (),
            focused=part == WHOLE_WIDGET and widget is self.focused_widget,
            enabled=widget.enabled,
            visible=visible_area is not None,
            **state,
        )
        self.regions.append(HitRegion(node, visible_area, widget, part, self.hidden, self.accessible))
        return node

    @contextmanager
    def nested(self, rect: Rect | None, parent: Node | None = None, accessible: bool = True) -> Iterator[None]:
        """Clips what is drawn in the block to `rect`, and makes its nodes children of `parent`.

        If `rect` is None, everything in the block is hidden.
        """
        outer = self.clip, self._parent, self.hidden, self.accessible
        self.clip = self.clip and rect and self.clip.overlap(rect)
        self._parent = parent or self._parent
        self.hidden = self.hidden or not rect
        self.accessible = self.accessible and accessible
        yield
        self.clip, self._parent, self.hidden, self.accessible = outer

    def control_box(self, widget: Widget, rect: Rect, color: Color = theme.FIELD, radius: int = theme.RADIUS) -> None:
        """Draws a control's box, with a focus ring if `widget` has the focus."""
        if widget is self.focused_widget:
            self.box(rect, theme.ACCENT, None, radius)
            self.box(inset(rect, 2), color, None, max(0, radius - 2))
        else:
            self.box(rect, color, theme.BORDER, radius)

    def scrollbar(self, widget: Widget, rect: Rect, visible_amount: int, total_amount: int) -> None:
        """Draws a scrollbar along the right edge of `rect`, unless all the content fits.

        The two amounts are in the same unit as the widget's `offset`.
        """
        track = rect._replace(x=rect.right - _SCROLLBAR_WIDTH, width=_SCROLLBAR_WIDTH)
        if total_amount > visible_amount and (visible_area := self.clip and self.clip.overlap(track)):
            thumb_height = max(_MIN_THUMB_HEIGHT, track.height * visible_amount // total_amount)
            travel = max(1, track.height - thumb_height)
            max_offset = total_amount - visible_amount
            thumb = track._replace(y=track.y + travel * widget.offset // max_offset, height=thumb_height)
            self.scrollbars.append(Scrollbar(widget, visible_area, thumb, max_offset / travel, max_offset))
            self.box(inset(thumb, 2, 0), theme.DISABLED, radius=3)


def _copy_if_mutable(value: object) -> object:
    return deepcopy(value) if isinstance(value, list | dict) else value


def clamp(value: int, low: int, high: int) -> int:
    """Returns `value` limited to the range. If `low` is above `high`, `low` wins."""
    return max(low, min(value, high))
