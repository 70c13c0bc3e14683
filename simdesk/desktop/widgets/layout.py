"""Lays widgets out in a column or a row, and implements the scroll area."""

from simdesk.core.computer.geometry import Rect
from simdesk.desktop.render import theme
from simdesk.desktop.render.painter import inset
from simdesk.desktop.render.theme import CONTROL_HEIGHT, GAP
from simdesk.desktop.widgets.base import Widget, WidgetPainter, clamp

_MIN_SHARED_WIDTH = 40


def _fitted_width(widget: Widget, available_width: int) -> int:
    return min(widget.width() or available_width, available_width)


def column_height(widgets: list[Widget], width: int) -> int:
    return sum(widget.height(_fitted_width(widget, width)) + GAP for widget in widgets) - GAP


def draw_column(painter: WidgetPainter, widgets: list[Widget], x: int, y: int, available_width: int) -> None:
    for widget in widgets:
        width = _fitted_width(widget, available_width)
        height = widget.height(width)
        widget.draw(painter, Rect(x, y, width, height))
        y += height + GAP


class RowLayout(Widget, role=""):
    """Places its children side by side, aligned at the bottom. Children with no width of their own share the rest.

    A row has no role, and so is registered under the empty one.
    """

    takes_focus = False

    def _widths(self, available_width: int) -> list[int]:
        own_widths = [child.width() for child in self.children]
        remaining = available_width - GAP * (len(own_widths) - 1) - sum(filter(None, own_widths))
        return [width or max(_MIN_SHARED_WIDTH, remaining // own_widths.count(None)) for width in own_widths]

    def height(self, width: int) -> int:
        sized = zip(self.children, self._widths(width), strict=True)
        return max((child.height(width) for child, width in sized), default=0)

    def draw(self, painter: WidgetPainter, rect: Rect) -> None:
        x = rect.x
        for child, width in zip(self.children, self._widths(rect.width), strict=True):
            height = child.height(width)
            # A child that is shorter than a control is raised, to line up with the text of the controls beside it.
            lift = max(0, min(CONTROL_HEIGHT, rect.height) - height) // 2
            child.draw(painter, Rect(x, rect.bottom - height - lift, width, height))
            x += width + GAP


class ScrollArea(Widget, role="scrollarea"):
    """A box of fixed height in which a column of widgets scrolls. `offset` is in points."""

    takes_focus = False

    def height(self, width: int) -> int:
        return self.spec.rows * theme.ROW_HEIGHT

    def viewport(self, bounds: Rect) -> Rect:
        return inset(bounds, 1)

    def draw(self, painter: WidgetPainter, rect: Rect) -> None:
        node = painter.add_node(self, rect, "scrollarea", self.spec.name)
        content_area = inset(rect, theme.MARGIN, theme.GAP)
        painter.box(rect, theme.WINDOW_BACKGROUND, theme.BORDER, radius=0)
        content_height = column_height(self.children, content_area.width)
        self.offset = clamp(self.offset, 0, content_height - content_area.height)
        with painter.nested(self.viewport(rect), node):
            draw_column(painter, self.children, content_area.x, content_area.y - self.offset, content_area.width)
            painter.scrollbar(self, inset(rect, 1, 3), content_area.height, content_height)

    def scroll(self, notches: int) -> bool:
        self.offset += notches * theme.ROWS_PER_NOTCH * theme.LINE_HEIGHT
        return True
