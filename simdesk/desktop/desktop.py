"""A scenario's desktop, behind the driver protocol."""

from msgspec.structs import replace

from simdesk.core.actions import Input
from simdesk.core.clock import Clock
from simdesk.core.driver import APPLIED, Node, Receipt
from simdesk.core.geometry import Point, Rect
from simdesk.core.primitives import primitives
from simdesk.core.scenario import Effect, Scenario
from simdesk.core.view import View
from simdesk.desktop.canvas import Canvas
from simdesk.desktop.seat import Seat
from simdesk.desktop.stack import Stack
from simdesk.desktop.widgets.listbox import ListBox


class Desktop:
    def __init__(self, scenario: Scenario, clock: Clock) -> None:
        self.scenario, self.clock = scenario, clock
        self.stack = Stack(scenario.screen.rect)
        self.seat = Seat(self.stack, clock, self.fire)
        self.canvas = Canvas(self.stack.area, 1)
        for window in scenario.windows:
            if window.open:
                self.stack.open(window)

    @property
    def area(self) -> Rect:
        return self.stack.area

    @property
    def pointer(self) -> Point:
        return self.seat.pointer

    def act(self, action: Input) -> Receipt:
        for event in primitives(action):
            self.seat.feed(event)
        return APPLIED

    def wait(self, seconds: float) -> None:
        self.clock.advance(seconds)

    def screenshot(self) -> bytes:
        return self.canvas.render(self.stack.sprites())

    def tree(self) -> list[Node]:
        return self.stack.nodes()

    def view(self) -> View:
        """What the latest screenshot shows."""
        nodes = tuple(replace(node, bounds=part) for node, part in self.stack.in_sight())
        return View(self.canvas.mark, self.canvas.size, nodes)

    def fire(self, effects: tuple[Effect, ...]) -> None:
        for effect in effects:
            if not effect.applies(self.tree()):
                continue
            if effect.open:
                self.stack.open(next(spec for spec in self.scenario.windows if spec.title == effect.open))
            if effect.close and (closing := self.stack.titled(effect.close)):
                self.stack.close(closing)
            for window, spot in list(self.stack.spots()):
                if effect.set and effect.set.names(spot.node):
                    spot.widget.assign(effect.set, spot.part)
                    window.changed()
                if effect.move and effect.to and effect.move.holds(spot.node) and isinstance(spot.widget, ListBox):
                    item = spot.widget.remove(spot.part)
                    window.changed()
                    for other, target in list(self.stack.spots()):
                        if effect.to.names(target.node) and isinstance(target.widget, ListBox):
                            target.widget.add(item)
                            other.changed()
                    break
