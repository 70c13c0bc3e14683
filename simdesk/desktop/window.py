"""A window: a frame around a column of widgets, one of which has the keyboard."""

from functools import cached_property

from simdesk.core import scenario
from simdesk.core.geometry import Rect
from simdesk.desktop import theme, widgets
from simdesk.desktop.pen import Pen, inset
from simdesk.desktop.widgets.base import Widget
from simdesk.desktop.widgets.layout import draw_column


class Window(Widget):
    takes_focus = False

    def __init__(self, spec: scenario.Window, serial: int) -> None:
        super().__init__(scenario.Widget(window=spec.title), [widgets.build(child) for child in spec.content])
        self.title = spec.title
        self.rect = Rect(*spec.at, *spec.size)
        self.active = False
        self.focus: Widget | None = None
        for index, widget in enumerate(self.family()):
            widget.id = f"{serial}.{index}"

    @cached_property
    def drawing(self) -> Pen:
        pen = Pen(self.rect, self.focus if self.active else None)
        self.draw(pen, self.rect)
        return pen

    def changed(self) -> None:
        vars(self).pop("drawing", None)

    def draw(self, pen: Pen, rect: Rect) -> None:
        node = pen.node(self, rect, "window", self.title, selected=self.active)
        pen.box(rect, theme.SURFACE, theme.FRAME, radius=0)
        bar = inset(rect, 1)._replace(height=theme.TITLE_HEIGHT)
        pen.fill(bar, theme.TITLE_ACTIVE if self.active else theme.TITLE_IDLE)
        pen.text(bar, self.title, theme.INK if self.active else theme.MUTED, centered=True)
        body = Rect(bar.x, bar.bottom, bar.width, rect.bottom - 1 - bar.bottom)
        with pen.inside(body, node):
            room = inset(body, theme.MARGIN)
            draw_column(pen, self.children, room.x, room.y, room.width)

    def tab(self, backwards: bool) -> None:
        order = [widget for widget in self.family() if widget.takes_focus and widget.enabled]
        if backwards:
            order.reverse()
        if order:
            self.focus = order[(order.index(self.focus) + 1) % len(order) if self.focus in order else 0]
