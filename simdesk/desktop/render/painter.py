"""Provides the calls that draw boxes, text and icons. Each call records clipped sprites for the canvas to render."""

from functools import lru_cache

from simdesk.core.computer.geometry import Rect
from simdesk.desktop.render import glyphs, theme
from simdesk.desktop.render.sprite import IconShape, RoundedShape, Shape, Sprite, TextShape
from simdesk.desktop.render.theme import Color


class Painter:
    """Collects sprites in the order in which they are drawn."""

    def __init__(self, clip: Rect | None) -> None:
        self.sprites: list[Sprite] = []
        self.clip: Rect | None = clip
        """The area that can be drawn on. While it is None, nothing is drawn."""

    def fill(self, rect: Rect, color: Color, shape: Shape | None = None) -> None:
        if self.clip and (visible_area := self.clip.overlap(rect)):
            self.sprites.append(Sprite(rect, visible_area, color, shape))

    def box(self, rect: Rect, color: Color, border: Color | None = None, radius: int = theme.RADIUS) -> None:
        """Draws a filled rectangle with rounded corners, and a one-point border if `border` is given."""
        if self.clip:
            self.sprites += _box_sprites(self.clip, rect, color, border, radius)

    def text(
        self,
        rect: Rect,
        text: str,
        color: Color = theme.TEXT_COLOR,
        size: int = theme.TEXT_SIZE,
        centered: bool = False,
    ) -> None:
        """Draws one line of text, centred vertically in `rect` and clipped to it."""
        if self.clip and (clipped := self.clip.overlap(rect)):
            # No visible glyph is narrower than two pixels, so the rest of a very long text need not be measured.
            self.sprites += _text_sprites(clipped, rect, text[: rect.width // 2], color, size, centered)

    def icon(self, rect: Rect, icon: IconShape, color: Color = theme.TEXT_COLOR) -> None:
        """Draws an icon, 16 points square, at the centre of `rect`."""
        x, y = rect.center
        self.fill(Rect(x - 8, y - 8, 16, 16), color, icon)


# A window is drawn again after every change, with mostly the same boxes and texts as before.


@lru_cache(maxsize=2048)
def _box_sprites(clip: Rect, rect: Rect, color: Color, border: Color | None, radius: int) -> tuple[Sprite, ...]:
    layers = (
        [(rect, border, radius), (inset(rect, 1), color, max(0, radius - 1))] if border else [(rect, color, radius)]
    )
    return tuple(
        Sprite(area, visible_area, layer_color, RoundedShape(layer_radius) if layer_radius else None)
        for area, layer_color, layer_radius in layers
        if (visible_area := clip.overlap(area))
    )


@lru_cache(maxsize=4096)
def _text_sprites(clip: Rect, rect: Rect, text: str, color: Color, size: int, centered: bool) -> tuple[Sprite, ...]:
    width, height = glyphs.width(text, size) + 2, glyphs.height(size)
    x = rect.x + max(0, (rect.width - width) // 2) if centered else rect.x
    line = Rect(x, rect.y + (rect.height - height) // 2, width, height)
    if text and (visible_area := clip.overlap(line)):
        return (Sprite(line, visible_area, color, TextShape(text, size)),)
    return ()


def inset(rect: Rect, x: int, y: int | None = None) -> Rect:
    """Returns `rect` shrunk by `x` on the left and right, and by `y` (by default `x`) at the top and bottom."""
    y = x if y is None else y
    return Rect(rect.x + x, rect.y + y, rect.width - 2 * x, rect.height - 2 * y)
