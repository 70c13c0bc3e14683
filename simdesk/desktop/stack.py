"""The open windows of one screen, from the bottom to the top."""

from collections.abc import Iterator

from simdesk.core import scenario
from simdesk.core.driver import Node
from simdesk.core.geometry import Point, Rect
from simdesk.desktop import theme
from simdesk.desktop.pen import Spot
from simdesk.desktop.sprite import Sprite
from simdesk.desktop.window import Window


class Stack:
    def __init__(self, area: Rect) -> None:
        self.area = area
        self.panel = area._replace(y=area.bottom - theme.PANEL_HEIGHT, height=theme.PANEL_HEIGHT)
        self.windows: list[Window] = []
        self.opened = 0

    @property
    def active(self) -> Window | None:
        return self.windows[-1] if self.windows else None

    def open(self, spec: scenario.Window) -> None:
        if not (window := self.titled(spec.title)):
            self.opened += 1
            window = Window(spec, self.opened)
        self.activate(window)

    def titled(self, title: str) -> Window | None:
        return next((window for window in self.windows if window.title == title), None)

    def close(self, window: Window) -> None:
        self.windows.remove(window)
        if self.active:
            self.activate(self.active)

    def activate(self, chosen: Window) -> None:
        self.windows = [*(window for window in self.windows if window is not chosen), chosen]
        for window in self.windows:
            if window.active != (window is chosen):
                window.active = window is chosen
                window.changed()

    def spots(self) -> Iterator[tuple[Window, Spot]]:
        return ((window, spot) for window in self.windows for spot in window.drawing.spots)

    def nodes(self) -> list[Node]:
        return [spot.node for _, spot in self.spots()]

    def under(self, point: Point) -> list[tuple[Window, Spot]]:
        """What the topmost window has at `point`, the innermost first."""
        for window in reversed(self.windows):
            if window.rect.contains(point) and not self.panel.contains(point):
                spots = reversed(window.drawing.spots)
                return [(window, spot) for spot in spots if spot.shown and spot.shown.contains(point)]
        return []

    def sprites(self) -> list[Sprite]:
        sprites = [Sprite(self.area, self.area, theme.WALLPAPER, None)]
        for window in self.windows:
            sprites += window.drawing.sprites
        return [*sprites, Sprite(self.panel, self.panel, theme.PANEL, None)]

    def in_sight(self) -> Iterator[tuple[Node, Rect]]:
        """Each node that shows, with its largest uncovered part."""
        for depth, window in enumerate(self.windows):
            covers = [*(above.rect for above in self.windows[depth + 1 :]), self.panel]
            for spot in window.drawing.spots:
                if (shown := spot.shown and spot.shown.overlap(self.area)) and (part := _uncovered(shown, covers)):
                    yield spot.node, part


_LEAST_LEGIBLE = 10


def _uncovered(rect: Rect, covers: list[Rect]) -> Rect | None:
    parts = [rect]
    for cover in covers:
        parts = [piece for part in parts for piece in _around(part, cover)]
    legible = [part for part in parts if min(part.size) >= _LEAST_LEGIBLE]
    return max(legible, key=lambda part: part.width * part.height, default=None)


def _around(rect: Rect, cover: Rect) -> list[Rect]:
    """The largest pieces of `rect` above, below, left and right of `cover`."""
    if not (hole := rect.overlap(cover)):
        return [rect]
    pieces = [
        rect._replace(height=hole.y - rect.y),
        rect._replace(y=hole.bottom, height=rect.bottom - hole.bottom),
        rect._replace(width=hole.x - rect.x),
        rect._replace(x=hole.right, width=rect.right - hole.right),
    ]
    return [piece for piece in pieces if piece.width and piece.height]
