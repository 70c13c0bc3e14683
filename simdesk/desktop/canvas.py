"""Sprites into pixels. Only what differs from the last frame is painted and compressed again."""

from PIL import Image

from simdesk.core import bands, mark
from simdesk.core.gallery import Identity
from simdesk.core.geometry import Rect, Size, bounding
from simdesk.desktop import png
from simdesk.desktop.sprite import Sprite, mask

Box = tuple[int, int, int, int]


class Canvas:
    def __init__(self, area: Rect, scale: float) -> None:
        self.area, self.scale = area, scale
        self.size = Size(round(area.width * scale), round(area.height * scale))
        self.mark = ""
        self._pixels = Image.new("RGB", self.size)
        self._sprites: list[Sprite] = []
        count = len(bands.bands_between(0, self.size.height))
        self._hashes, self._bare_hashes = [b""] * count, [b""] * count
        self._bands = [png.Band(b"", 1, 0)] * count
        self._png = b""

    def box(self, rect: Rect) -> Box:
        """The edges of `rect` in the picture's pixels."""
        x, y, scale = rect.x - self.area.x, rect.y - self.area.y, self.scale
        return (round(x * scale), round(y * scale), round((x + rect.width) * scale), round((y + rect.height) * scale))

    def render(self, sprites: list[Sprite]) -> bytes:
        damage = _damage(self._sprites, sprites) if self._png else self.area
        self._sprites = sprites
        if damage and (damage := damage.overlap(self.area)):
            self._paint(damage)
            _, top, _, bottom = self.box(damage)
            self._encode(bands.bands_between(top, bottom))
        return self._png

    def _paint(self, damage: Rect) -> None:
        left, top, right, bottom = damage.x, damage.y, damage.right, damage.bottom
        layers = []
        for sprite in reversed(self._sprites):
            x, y, width, height = sprite.shown
            if y < bottom and y + height > top and x < right and x + width > left:
                layers.append(sprite)
                if not sprite.shape and x <= left and y <= top and x + width >= right and y + height >= bottom:
                    break
        for rect, shown, color, shape in reversed(layers):
            part = self.box(shown.overlap(damage) or shown)
            stencil = None
            if shape:
                x0, y0, x1, y1 = self.box(rect)
                whole = mask(shape, (x1 - x0, y1 - y0), self.scale)
                stencil = whole.crop((part[0] - x0, part[1] - y0, part[2] - x0, part[3] - y0))
            self._pixels.paste(color, part, stencil)

    def _encode(self, damaged: range) -> None:
        place = mark.area(self.size)
        marked = bands.bands_between(place.y, place.bottom)
        for index in damaged:
            lines = bands.scanlines(bands.band(self._pixels, index))
            if (digest := bands.hash_of(lines)) != self._bare_hashes[index]:
                self._bare_hashes[index] = digest
                self._store(index, lines)
        # The mark is named after the pixels beneath it, so equal screens carry equal marks.
        self.mark = mark.name(b"".join(self._bare_hashes))
        stamp = mark.draw(self.mark, self.size)
        for index in marked:
            rows = bands.band(self._pixels, index)
            rows.paste(stamp, (place.x, place.y - index * bands.ROWS))
            self._store(index, bands.scanlines(rows))
        self._png = png.assemble(self.size, self._bands)

    def _store(self, index: int, lines: bytes) -> None:
        self._hashes[index], self._bands[index] = bands.hash_of(lines), png.compress(lines)

    @property
    def identity(self) -> Identity:
        """What decoding the latest frame would find."""
        return Identity(bands.pixel_hash(self._hashes), self.mark)


def _damage(old: list[Sprite], new: list[Sprite]) -> Rect | None:
    """A rectangle outside which both lists paint the same pixels."""
    start, shortest = 0, min(len(old), len(new))
    while start < shortest and old[start] == new[start]:
        start += 1
    end = 0
    while end < shortest - start and old[-1 - end] == new[-1 - end]:
        end += 1
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    kept = set(old).intersection(new)
    if [sprite for sprite in old if sprite in kept] != [sprite for sprite in new if sprite in kept]:
        kept = set()
    changed = [sprite.shown for sprite in old + new if sprite not in kept]
    return bounding(changed) if changed else None
