"""Implements a simulated window: its frame, layout and scrolling, and the keyboard focus among its widgets."""

from typing import Any, ClassVar

from simdesk.core.computer.geometry import Rect, Size
from simdesk.core.scenario.snapshot import WindowState
from simdesk.core.scenario.spec import WidgetSpec, WindowSpec
from simdesk.desktop import widgets
from simdesk.desktop.render import sprite, theme
from simdesk.desktop.render.painter import inset
from simdesk.desktop.widgets.base import WHOLE_WIDGET, HitRegion, PointerEvent, Widget, WidgetPainter, clamp
from simdesk.desktop.widgets.layout import ScrollArea, column_height, draw_column
from simdesk.desktop.widgets.popups import ContextMenu, Popup

# The part numbers of the two title bar buttons and of the "Loading" label.
CLOSE, MINIMISE, _LOADING = range(3)
_BUTTON_WIDTH = 36
_GRIP_SIZE = 16
_MIN_SIZE = Size(160, 80)
_LOCK_WIDTH = 300


class Window(Widget):
    """A frame around a column of widgets. The window is itself the root widget of its tree.

    `serial` numbers the window on its device, `screen` is the area in which it can be drawn, and `framed` gives it a
    title bar and a resize grip.
    """

    takes_focus = False
    saved_state: ClassVar = {
        "active": "active",
        "closed": "closed",
        "minimised": "minimised",
        "deadline": "deadline",
        "owner": "owner",
        "focus_index": "focus_index",
        "memory": "memory",
    }

    def __init__(self, window_spec: WindowSpec, serial: int, screen: Rect, framed: bool) -> None:
        super().__init__(WidgetSpec(window=window_spec.title), [widgets.build(child) for child in window_spec.content])
        self._window_spec, self._serial, self._screen, self._framed = window_spec, serial, screen, framed
        self._rect = screen
        self._drawing: WidgetPainter | None = None
        self.active = self.closed = False
        self.minimised = window_spec.minimised
        self.deadline: float | None = None
        """The time at which the window finishes loading or, if it is a notice, closes."""
        self.owner = 0
        """The serial of the window that this dialog blocks, or 0."""
        self.focus_index = 0
        """The index in `all_widgets` of the widget that has the keyboard focus. 0 means that no widget has it."""
        self.memory: dict[str, Any] = {}
        """The data that the window's `App` keeps between events."""
        self._all_widgets = list(self.subtree())
        self._popups = [widget for widget in self._all_widgets if isinstance(widget, Popup)]
        self.assign_node_ids(serial)
        if focused := next((widget for widget in self._all_widgets if widget.spec.focused), None):
            focused.receive_tab_focus()
            self.give_focus(focused)

    @property
    def window_spec(self) -> WindowSpec:
        return self._window_spec

    @property
    def serial(self) -> int:
        return self._serial

    @property
    def all_widgets(self) -> list[Widget]:
        """The window itself, followed by all its widgets."""
        return self._all_widgets

    @property
    def rect(self) -> Rect:
        return self._rect

    @rect.setter
    def rect(self, rect: Rect) -> None:
        self._rect, self._drawing = rect, None

    @property
    def focused_widget(self) -> Widget | None:
        return self._all_widgets[self.focus_index] if self.focus_index else None

    @property
    def open_popup(self) -> Popup | None:
        """The menu or drop-down that is open, if any."""
        return next((popup for popup in self._popups if popup.open), None)

    @property
    def is_loading(self) -> bool:
        return self.deadline is not None and self._window_spec.kind != "notice"

    def assign_node_ids(self, serial: int) -> None:
        """Gives the widgets new node ids, as a toolkit does when it rebuilds them. The window keeps its own id."""
        for index, widget in enumerate(self._all_widgets):
            widget.id = f"{self._serial if widget is self else serial}.{index}"
        self.invalidate()

    def move_to_screen(self, screen: Rect, rect: Rect) -> None:
        self._screen, self.rect = screen, rect

    def snapshot(self) -> WindowState:
        return WindowState(
            self._window_spec, self._serial, self._rect, [widget.state() for widget in self._all_widgets]
        )

    def load_states(self, states: list[dict[str, Any]]) -> None:
        """Restores the state of every widget from a snapshot."""
        for widget, state in zip(self._all_widgets, states, strict=True):
            widget.load(state)
        self.invalidate()

    def natural_height(self, width: int) -> int:
        """Returns the height at which all the content fits without scrolling."""
        padding = 2 * theme.MARGIN + 2  # The margin and the one-point border, on both sides.
        return column_height(self.children, width - padding) + padding + self._title_bar_height()

    def _title_bar_height(self) -> int:
        return theme.TITLE_HEIGHT if self._framed else 0

    def viewport(self, bounds: Rect) -> Rect:
        inner, bar_height = inset(bounds, 1), self._title_bar_height()
        return inner._replace(y=inner.y + bar_height, height=inner.height - bar_height)

    # Drawing.

    @property
    def drawing(self) -> WidgetPainter:
        """The window's sprites and hit regions, which are cached until `invalidate` is called."""
        if not self._drawing:
            self._drawing = WidgetPainter(
                None if self.minimised else self._screen, self.focused_widget if self.active else None
            )
            self.draw(self._drawing, self._rect)
            if self.focus_index and (region := self.region_of(self._all_widgets[self.focus_index])) and region.hidden:
                # A hidden widget loses the focus, so the window has to be drawn again.
                self.focus_index = 0
                self.invalidate()
                return self.drawing
        return self._drawing

    @property
    def covered_areas(self) -> list[Rect]:
        """The areas of the screen that the window and its open pop-ups occupy."""
        return [] if self.minimised else [self._rect, *self.drawing.popup_areas]

    def invalidate(self) -> None:
        """Discards the cached drawing. Call this after any change that affects how the window looks."""
        self._drawing = None

    def draw(self, painter: WidgetPainter, rect: Rect) -> None:
        node = painter.add_node(
            self, rect, "window", self._window_spec.title, selected=self.active, value=self._window_spec.url
        )
        body = inset(rect, 1)
        border = theme.WINDOW_BORDER if self._framed or self._window_spec.kind == "notice" else None
        painter.box(rect, theme.WINDOW_BACKGROUND, border, radius=0)
        with painter.nested(rect, node):
            if self._framed:
                self._draw_frame(painter, body)
        body = self.viewport(rect)
        with painter.nested(body, node, self._window_spec.accessible):
            if self.is_loading:
                painter.add_node(self, body, "label", "Loading", _LOADING)
                painter.text(body, "Loading…", theme.MUTED_TEXT_COLOR, centered=True)
                return
            self._draw_content(painter, inset(body, theme.MARGIN))
            for popup in self._popups:
                if isinstance(popup, ContextMenu):
                    popup.draw(painter, body)
        # The pop-ups' lists are drawn last, to be on top, and are clipped to the screen instead of the window.
        for popup in self._popups:
            anchor = next(region for region in painter.regions if region.widget is popup)
            if anchor.hidden:
                popup.open = False
            with painter.nested(None if anchor.hidden else self._screen, accessible=anchor.accessible):
                popup.draw_list(painter, anchor.node, self._screen)

    def _draw_frame(self, painter: WidgetPainter, inner: Rect) -> None:
        bar = inner._replace(height=theme.TITLE_HEIGHT)
        text_color = theme.TEXT_COLOR if self.active else theme.MUTED_TEXT_COLOR
        painter.fill(bar, theme.TITLE_ACTIVE if self.active else theme.TITLE_IDLE)
        painter.text(Rect(bar.x + 12, bar.y, bar.width - 90, bar.height), self._window_spec.title, text_color)
        buttons = [(CLOSE, "Close", sprite.CROSS)]
        if self._window_spec.kind != "dialog":
            buttons.append((MINIMISE, "Minimise", sprite.DASH))
        for place_from_right, (part, name, icon) in enumerate(buttons, 1):
            button_rect = bar._replace(x=bar.right - _BUTTON_WIDTH * place_from_right, width=_BUTTON_WIDTH)
            painter.add_node(self, button_rect, "button", name, part)
            painter.icon(button_rect, icon, text_color)
        painter.icon(self._resize_grip(self._rect), sprite.GRIP, theme.BORDER)

    def _draw_content(self, painter: WidgetPainter, content_area: Rect) -> None:
        if self._window_spec.kind == "lock":
            painter.fill(self._rect, theme.TITLE_ACTIVE)
            content_area = inset(content_area, max(0, content_area.width - _LOCK_WIDTH) // 2, content_area.height // 4)
        content_height = column_height(self.children, content_area.width)
        self.offset = clamp(self.offset, 0, content_height - content_area.height)
        draw_column(painter, self.children, content_area.x, content_area.y - self.offset, content_area.width)
        with_margin = content_area._replace(width=content_area.width + theme.MARGIN)
        painter.scrollbar(self, with_margin, max(1, content_area.height), content_height)

    @staticmethod
    def _resize_grip(rect: Rect) -> Rect:
        return Rect(rect.right - _GRIP_SIZE, rect.bottom - _GRIP_SIZE, _GRIP_SIZE, _GRIP_SIZE)

    # Input.

    def drag(self, event: PointerEvent) -> None:
        """Resizes the window if the drag began on its grip, and moves it if the drag began on its title bar."""
        if not self._framed or event.part != WHOLE_WIDGET:
            return
        original = event.bounds
        dx, dy = event.point.x - event.start.x, event.point.y - event.start.y
        if self._resize_grip(original).contains(event.start):
            width = max(_MIN_SIZE.width, original.width + dx)
            height = max(_MIN_SIZE.height, original.height + dy)
            self.rect = Rect(original.x, original.y, width, height)
        elif event.start.y <= original.y + theme.TITLE_HEIGHT:
            # The title bar stays on the screen, so that the window can be dragged back.
            y = clamp(original.y + dy, self._screen.y, self._screen.bottom - theme.TITLE_HEIGHT)
            self.rect = original._replace(x=original.x + dx, y=y)

    def click(self, event: PointerEvent) -> None:
        if event.part == CLOSE:
            self.closed = True
        elif event.part == MINIMISE:
            self.minimised = True

    def scroll(self, notches: int) -> bool:
        self.offset += notches * theme.ROWS_PER_NOTCH * theme.LINE_HEIGHT
        return True

    def region_of(self, widget: Widget) -> HitRegion | None:
        """Returns the hit region of the whole widget, or None if the widget was not drawn."""
        return next(
            (region for region in self.drawing.regions if region.widget is widget and region.part == WHOLE_WIDGET), None
        )

    def close_popups(self, except_for: Widget | None = None) -> None:
        for popup in self._popups:
            if popup is not except_for:
                popup.open = False
        self.invalidate()

    def give_focus(self, widget: Widget | None) -> None:
        self.focus_index = self._all_widgets.index(widget) if widget else 0
        self.invalidate()

    def focus_by_keyboard(self, widget: Widget) -> None:
        """Focuses the widget as Tab or an arrow key does, and scrolls it into view."""
        widget.receive_tab_focus()
        self.give_focus(widget)
        self.scroll_into_view(widget)

    def scroll_into_view(self, widget: Widget) -> None:
        """Scrolls the window and every scroll area around `widget` until the widget is visible."""
        for container in reversed(self._all_widgets):
            if isinstance(container, ScrollArea | Window) and widget in container.subtree():
                inner, outer = self.region_of(widget), self.region_of(container)
                if inner and outer:
                    top = (
                        outer.node.bounds.y + theme.LINE_HEIGHT + (self._title_bar_height() if container is self else 0)
                    )
                    bottom = outer.node.bounds.bottom - theme.GAP
                    # Any scroll distance between these two shows the whole widget. Take the one nearest to 0.
                    least, most = inner.node.bounds.bottom - bottom, inner.node.bounds.y - top
                    container.offset += clamp(0, least, most)
                    self.invalidate()
