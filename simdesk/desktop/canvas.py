"""Sprites into pixels. Only what differs from the last frame is painted and compressed again."""

from PIL import Image

from simdesk.core import bands, mark
from simdesk.core.conversation import shared_length
from simdesk.core.gallery import Identity
from simdesk.core.geometry import Rect, Size, bounding
from simdesk.desktop import png
from simdesk.desktop.sprite import Rounded, Sprite, mask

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
        place = mark.area(self.size)
        self._marked = {index: bytearray() for index in bands.bands_between(place.y, place.bottom)}
        """The scanlines of the bands that hold the mark."""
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
        for rect, shown, color, shape in reversed(self._sprites):
            x, y, width, height = shown
            if y < bottom and y + height > top and x < right and x + width > left:
                part = shown.overlap(damage) or shown
                solid = not shape or (isinstance(shape, Rounded) and shape.is_solid(rect, part))
                layers.append((rect, part, color, None if solid else shape))
                if solid and part == damage:
                    break
        for rect, part, color, shape in reversed(layers):
            box, stencil = self.box(part), None
            if shape:
                x0, y0, x1, y1 = self.box(rect)
                stencil = mask(shape, (x1 - x0, y1 - y0), self.scale)
                if part != rect:
                    stencil = stencil.crop((box[0] - x0, box[1] - y0, box[2] - x0, box[3] - y0))
            self._pixels.paste(color, box, stencil)

    def _encode(self, damaged: range) -> None:
        for index in damaged:
            lines = bands.scanlines(bands.band(self._pixels, index))
            if (digest := bands.hash_of(lines)) != self._bare_hashes[index]:
                self._bare_hashes[index] = digest
                if index in self._marked:
                    self._marked[index] = bytearray(lines)
                else:
                    self._store(index, lines)
        # The mark is named after the pixels beneath it, so equal screens carry equal marks.
        self.mark = mark.name(b"".join(self._bare_hashes))
        place, stride = mark.area(self.size), 3 * self.size.width + 1
        for y, row in enumerate(mark.rows(self.mark, self.size), place.y):
            index, line = divmod(y, bands.ROWS)
            start = line * stride + 1 + 3 * place.x
            self._marked[index][start : start + len(row)] = row
        for index, stamped in self._marked.items():
            self._store(index, bytes(stamped))
        self._png = png.assemble(self.size, self._bands)

    def _store(self, index: int, lines: bytes) -> None:
        self._hashes[index], self._bands[index] = bands.hash_of(lines), png.compress(lines)

    @property
    def identity(self) -> Identity:
        """What decoding the latest frame would find."""
        return Identity(bands.pixel_hash(self._hashes), self.mark)


def _damage(old: list[Sprite], new: list[Sprite]) -> Rect | None:
    """A rectangle outside which both lists paint the same pixels."""
    start = shared_length(old, new)
    end = shared_length(old[start:][::-1], new[start:][::-1])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    kept = set(old).intersection(new)
    if [sprite for sprite in old if sprite in kept] != [sprite for sprite in new if sprite in kept]:
        kept = set()
    changed = [sprite.shown for sprite in old + new if sprite not in kept]
    return bounding(changed) if changed else None
