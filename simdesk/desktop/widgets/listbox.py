from simdesk.core import scenario
from simdesk.core.geometry import Rect
from simdesk.desktop import theme
from simdesk.desktop.pen import WHOLE, Pen, inset
from simdesk.desktop.widgets.base import Captioned, Touch, Widget, clamp


class ListBox(Captioned):
    """Items that scroll. Its value is the chosen one."""

    def __init__(self, spec: scenario.Widget, children: list[Widget]) -> None:
        super().__init__(spec, children)
        self.items = list(spec.items)
        self.serials = list(range(len(self.items)))
        """An item keeps its node when its neighbours come and go."""
        self.issued = len(self.items)
        self.chosen = self.items.index(self.value) if self.value in self.items else WHOLE
        self.top = 0

    def node_id(self, part: int) -> str:
        return super().node_id(part if part == WHOLE else self.serials[part])

    def control_height(self) -> int:
        return self.spec.rows * theme.ROW + 4

    def draw_control(self, pen: Pen, rect: Rect) -> None:
        self.top = clamp(self.top, 0, len(self.items) - self.spec.rows)
        node = pen.node(self, rect, self.spec.role, self.spec.name, value=self.value)
        pen.field(self, rect, radius=0)
        room = inset(rect, 2)
        with pen.inside(room, node):
            for index, item in enumerate(self.items):
                row = room._replace(y=room.y + (index - self.top) * theme.ROW, height=theme.ROW)
                pen.node(self, row, "item", item, index, selected=index == self.chosen)
                if index == self.chosen:
                    pen.fill(row, theme.SELECTION)
                pen.text(inset(row, 8, 0), item, self.ink)
            pen.scrollbar(inset(room, 0, 2), self.top, self.spec.rows, len(self.items))

    def choose(self, index: int) -> None:
        self.chosen = index
        self.value = "" if index == WHOLE else self.items[index]
        if index != WHOLE:
            self.top = clamp(self.top, index - self.spec.rows + 1, index)

    def press(self, touch: Touch) -> None:
        if touch.part != WHOLE:
            self.choose(touch.part)

    def scroll(self, notches: int) -> bool:
        self.top += notches * theme.ROWS_PER_NOTCH
        return len(self.items) > self.spec.rows

    def key(self, key: str, modifiers: frozenset[str]) -> None:
        rows, count = self.spec.rows, len(self.items)
        steps = {"up": -1, "down": 1, "pageup": -rows, "pagedown": rows, "home": -count, "end": count}
        if key in steps and self.items:
            self.choose(clamp(self.chosen + steps[key], 0, count - 1))

    def assign(self, state: scenario.Match, part: int) -> None:
        if part == WHOLE:
            super().assign(state, part)
            if state.value is not None:
                self.choose(self.items.index(state.value) if state.value in self.items else WHOLE)
        elif state.selected or (state.selected is False and part == self.chosen):
            self.choose(part if state.selected else WHOLE)

    def add(self, item: str) -> None:
        self.items.append(item)
        self.serials.append(self.issued)
        self.issued += 1

    def remove(self, index: int) -> str:
        del self.serials[index]
        item = self.items.pop(index)
        if index <= self.chosen:
            self.choose(WHOLE if index == self.chosen else self.chosen - 1)
        return item
