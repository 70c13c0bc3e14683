"""Implements the widgets that show their items in place: lists, tables, radio groups and canvases."""

import math

from simdesk.core.computer.driver import Node
from simdesk.core.computer.geometry import Rect
from simdesk.core.scenario.match import Match
from simdesk.desktop.render import theme
from simdesk.desktop.render.painter import inset
from simdesk.desktop.widgets.base import WidgetPainter, clamp
from simdesk.desktop.widgets.choice import ChoiceWidget


class ListBox(ChoiceWidget, role="list"):
    """A scrolling list of items. `offset` is the index of the first visible item."""

    points_per_offset = theme.ROW_HEIGHT

    def viewport(self, bounds: Rect) -> Rect:
        height = self.spec.rows * theme.ROW_HEIGHT
        return inset(bounds, 2)._replace(y=bounds.bottom - 2 - height, height=height)

    def control_height(self) -> int:
        return self.spec.rows * theme.ROW_HEIGHT + 4

    def draw_control(self, painter: WidgetPainter, rect: Rect) -> None:
        node = self.add_widget_node(painter, rect)
        painter.control_box(self, rect, radius=0)
        self.draw_items(painter, self.viewport(rect), node)

    def draw_items(self, painter: WidgetPainter, content_area: Rect, parent: Node) -> None:
        self.offset = clamp(self.offset, 0, len(self.items) - self.spec.rows)
        with painter.nested(content_area, parent):
            for index in range(len(self.items)):
                row = Rect(
                    content_area.x,
                    content_area.y + (index - self.offset) * theme.ROW_HEIGHT,
                    content_area.width,
                    theme.ROW_HEIGHT,
                )
                if index == self.chosen:
                    painter.fill(row, theme.SELECTION)
                self.draw_item(painter, self.add_item_node(painter, row, index), index)
            painter.scrollbar(self, inset(content_area, 0, 2), self.spec.rows, len(self.items))

    def draw_item(self, painter: WidgetPainter, node: Node, index: int) -> None:
        painter.text(inset(node.bounds, 8, 0), node.name, self.text_color)

    def scroll(self, notches: int) -> bool:
        self.offset += notches * theme.ROWS_PER_NOTCH
        # If all the items fit, the enclosing widget scrolls instead, and drawing resets this offset.
        return len(self.items) > self.spec.rows


class Table(ListBox, role="table"):
    """A list whose items have a cell for each column. An item is named after its first cell."""

    def control_height(self) -> int:
        return super().control_height() + theme.ROW_HEIGHT

    def _column_rects(self, row: Rect) -> list[tuple[str, Rect]]:
        width = row.width // len(self.spec.columns)
        return [
            (name, row._replace(x=row.x + index * width, width=width)) for index, name in enumerate(self.spec.columns)
        ]

    def draw_control(self, painter: WidgetPainter, rect: Rect) -> None:
        node = self.add_widget_node(painter, rect)
        content_area = inset(rect, 2)
        painter.control_box(self, rect, radius=0)
        heading = content_area._replace(height=theme.ROW_HEIGHT)
        painter.fill(heading, theme.CONTROL)
        for column, cell in self._column_rects(heading):
            painter.text(inset(cell, 8, 0), column, theme.MUTED_TEXT_COLOR)
        self.draw_items(painter, self.viewport(rect), node)

    def assign(self, state: Match, part: int) -> None:
        if state.cell in self.spec.columns and state.value is not None:
            self.items[part][self.spec.columns.index(state.cell)] = state.value
            self.choose(self.chosen)  # This updates the table's value, in case the chosen row's first cell changed.
        super().assign(state, part)

    def draw_item(self, painter: WidgetPainter, node: Node, index: int) -> None:
        with painter.nested(node.bounds, node):
            for (column, cell), text in zip(self._column_rects(node.bounds), self.items[index], strict=False):
                painter.add_node(self, cell, "cell", column, index, suffix=f".{column}", value=text)
                painter.text(inset(cell, 8, 0), text, self.text_color)


class RadioGroup(ChoiceWidget, role="radio"):
    """A column of radio buttons, one for each item."""

    def control_height(self) -> int:
        return theme.ROW_HEIGHT * len(self.items)

    def draw_control(self, painter: WidgetPainter, rect: Rect) -> None:
        node = self.add_widget_node(painter, rect)
        with painter.nested(rect, node):
            for index in range(len(self.items)):
                row = Rect(rect.x, rect.y + index * theme.ROW_HEIGHT, rect.width, theme.ROW_HEIGHT)
                name = self.add_item_node(painter, row, index).name
                dot = Rect(row.x, row.y + 4, 18, 18)
                # The focus ring goes around the chosen button, or around the first if none is chosen.
                if index == max(self.chosen, 0):
                    painter.control_box(self, dot, radius=9)
                else:
                    painter.box(dot, theme.FIELD, theme.BORDER, radius=9)
                if index == self.chosen:
                    painter.box(inset(dot, 4), theme.ACCENT, radius=5)
                painter.text(row._replace(x=row.x + 26, width=row.width - 26), name, self.text_color)


_CANVAS_COLUMNS = 4


class CanvasWidget(ChoiceWidget, role="canvas"):
    """A grid of coloured shapes that can be seen and clicked, but that are missing from the accessibility tree."""

    takes_focus = False

    def control_height(self) -> int:
        return self.spec.rows * theme.ROW_HEIGHT

    def draw_control(self, painter: WidgetPainter, rect: Rect) -> None:
        node = self.add_widget_node(painter, rect)
        content_area = inset(rect, 4)
        painter.box(rect, theme.FIELD, theme.BORDER, radius=0)
        row_count = max(1, math.ceil(len(self.items) / _CANVAS_COLUMNS))
        width, height = content_area.width // _CANVAS_COLUMNS, content_area.height // row_count
        with painter.nested(content_area, node, accessible=False):
            for index in range(len(self.items)):
                row, column = divmod(index, _CANVAS_COLUMNS)
                shape = inset(Rect(content_area.x + column * width, content_area.y + row * height, width, height), 4)
                is_chosen = index == self.chosen
                painter.box(
                    shape,
                    theme.TEXT_COLOR if is_chosen else theme.CANVAS_COLORS[index % len(theme.CANVAS_COLORS)],
                    radius=12,
                )
                name = self.add_item_node(painter, shape, index).name
                painter.text(shape, name, theme.FIELD if is_chosen else theme.TEXT_COLOR, centered=True)
