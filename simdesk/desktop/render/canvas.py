"""Renders a list of sprites into a PNG screenshot that carries a frame mark.

Rendering is incremental. The canvas compares the sprites with those of the last frame, repaints only the strips that
differ, and compresses again only the bands whose pixels changed. A strip is a rectangle around changed sprites, and a
band is a fixed group of pixel rows. The frame mark is a small grid in the corner that identifies the screenshot.

A frame depends only on its sprites, so all canvases share the recent frames, and paint none of them again.
"""

from itertools import takewhile
from typing import NamedTuple

from PIL import Image

from simdesk.core.computer.geometry import Rect, Size, bounding_rect
from simdesk.core.images import decoding, mark, png
from simdesk.core.images.cache import SizedCache
from simdesk.core.images.store import ImageIdentity
from simdesk.core.llm.conversation import common_prefix_length
from simdesk.desktop.render.sprite import BitmapShape, RoundedShape, Sprite, render_bitmap, render_mask

_BYTES_PER_PIXEL = 3
_SPRITE_BYTES = 300
"""An estimate of the memory that a sprite takes."""

PixelBox = tuple[int, int, int, int]
"""The left, top, right and bottom edges, in pixels."""


class _EncodedFrame(NamedTuple):
    """The PNG and the identity of the frame that shows `sprites`."""

    sprites: list[Sprite]
    data: bytes
    identity: ImageIdentity


def _frame_bytes(frame: _EncodedFrame) -> int:
    """Estimates the memory that a frame keeps in use, as if it shared nothing with other frames."""
    bitmaps = sum(len(sprite.shape.patch.png) for sprite in frame.sprites if isinstance(sprite.shape, BitmapShape))
    return bitmaps + _SPRITE_BYTES * len(frame.sprites) + len(frame.data)


_recent_frames: SizedCache[_EncodedFrame] = SizedCache(16_000_000, _frame_bytes)


class Canvas:
    """Keeps the pixels of one device's screen between frames. `area` is in points, and `scale` is pixels per point."""

    def __init__(self, area: Rect, scale: float) -> None:
        self.area, self.scale = area, scale
        self.size = Size(round(area.width * scale), round(area.height * scale))
        self.identity = ImageIdentity("", "")
        """The pixel hash and frame mark that decoding the latest PNG would give."""
        self._shown_sprites: list[Sprite] | None = None
        self._png = b""
        self._sprites: list[Sprite] = []
        """The sprites that were painted last. The latest frame has others if it was not painted here."""
        self._scanlines: list[bytes] = []
        """The PNG scanline of each row, without the frame mark: a filter byte, and then the RGB bytes."""
        band_count = len(decoding.bands_between(0, self.size.height))
        self._hashes, self._unmarked_hashes = [b""] * band_count, [b""] * band_count
        """The hash of each band's pixels, with and without the frame mark."""
        self._bands = [png.EMPTY_BAND] * band_count

    @property
    def mark(self) -> str:
        """The frame mark of the latest frame, which identifies that screenshot."""
        return self.identity.mark or ""

    def pixel_box(self, rect: Rect) -> PixelBox:
        """Converts a rectangle in points to its edges in the image's pixels."""
        x, y, scale = rect.x - self.area.x, rect.y - self.area.y, self.scale
        return (round(x * scale), round(y * scale), round((x + rect.width) * scale), round((y + rect.height) * scale))

    def render(self, sprites: list[Sprite]) -> bytes:
        """Returns a PNG of the sprites, which are listed from bottom to top."""
        if sprites != self._shown_sprites:
            frame = _recent_frames.get_or_compute((self.area, self.scale, *sprites), lambda: self._repaint(sprites))
            self._shown_sprites, self.identity = sprites, frame.identity
            # Callers tell the latest PNG from an equal, older one with `is`, so each new frame gets its own copy.
            self._png = bytes(memoryview(frame.data))
        return self._png

    def _repaint(self, sprites: list[Sprite]) -> _EncodedFrame:
        dirty_bands = set() if self._scanlines else self._fill_backdrop(sprites)
        changed = _changed_areas(self._sprites, sprites)
        self._sprites = sprites
        for strip in _merge_into_strips([part for rect in changed if (part := rect.overlap(self.area))]):
            left, top, _, bottom = self.pixel_box(strip)
            patch = self._paint(strip)
            data, stride = patch.tobytes(), _BYTES_PER_PIXEL * patch.width
            rows = [data[row * stride : (row + 1) * stride] for row in range(patch.height)]
            _splice(self._scanlines, left, top, rows)
            dirty_bands.update(decoding.bands_between(top, bottom))
        identity = self._encode(dirty_bands)
        return _EncodedFrame(sprites, png.assemble(self.size, self._bands), identity)

    def _fill_backdrop(self, sprites: list[Sprite]) -> set[int]:
        """Starts the first frame as a plain backdrop, which needs no painting. Returns the indexes of all bands."""
        # The lowest sprites that fill the whole screen with one colour count as already painted.
        self._sprites = list(takewhile(lambda sprite: sprite.visible_area == self.area and not sprite.shape, sprites))
        color = self._sprites[-1].color if self._sprites else (0, 0, 0)
        self._scanlines = [b"\0" + bytes(color) * self.size.width] * self.size.height
        return set(range(len(self._bands)))

    def _paint(self, strip: Rect) -> Image.Image:
        left, top, right, bottom = self.pixel_box(strip)
        patch = Image.new("RGB", (right - left, bottom - top))
        for rect, part, color, shape in self._sprites_in(strip):
            box = self.pixel_box(part)
            box_in_patch = (box[0] - left, box[1] - top, box[2] - left, box[3] - top)
            if not shape:
                patch.paste(color, box_in_patch)
                continue
            x0, y0, x1, y1 = self.pixel_box(rect)
            size = x1 - x0, y1 - y0
            image = (
                render_bitmap(shape, size) if isinstance(shape, BitmapShape) else render_mask(shape, size, self.scale)
            )
            if part != rect:
                image = image.crop((box[0] - x0, box[1] - y0, box[2] - x0, box[3] - y0))
            if isinstance(shape, BitmapShape):
                patch.paste(image, box_in_patch)
            else:
                patch.paste(color, box_in_patch, image)
        return patch

    def _sprites_in(self, strip: Rect) -> list[Sprite]:
        """Returns the sprites that show in `strip`, from bottom to top and clipped to it.

        A sprite is returned without its shape if it fills its whole clipped area, since that is quicker to paint.
        """
        left, top, right, bottom = strip.x, strip.y, strip.right, strip.bottom
        layers = []
        for rect, visible_area, color, shape in reversed(self._sprites):
            x, y, width, height = visible_area
            if y < bottom and y + height > top and x < right and x + width > left:
                part = visible_area.overlap(strip) or visible_area
                is_solid = not shape or (isinstance(shape, RoundedShape) and shape.is_solid(rect, part))
                layers.append(Sprite(rect, part, color, None if is_solid else shape))
                if is_solid and part == strip:
                    break  # This sprite hides all those below it.
        return layers[::-1]

    def _encode(self, dirty_bands: set[int]) -> ImageIdentity:
        """Draws the frame mark, compresses the bands that changed, and returns the frame's identity."""
        encoder = png.PngEncoder()
        mark_area = mark.area(self.size)
        mark_bands = decoding.bands_between(mark_area.y, mark_area.bottom)
        for index in sorted(dirty_bands):
            band = _band_bytes(self._scanlines, index)
            if (digest := decoding.hash_band(band)) != self._unmarked_hashes[index]:
                self._unmarked_hashes[index] = digest
                if index not in mark_bands:  # The mark's bands are compressed below, once it is drawn.
                    self._hashes[index], self._bands[index] = digest, encoder.compress_band(band)
        # The frame mark is derived from the unmarked pixels, so equal screens carry equal marks.
        frame_mark = mark.for_content(b"".join(self._unmarked_hashes))
        marked_scanlines = self._scanlines.copy()
        _splice(marked_scanlines, mark_area.x, mark_area.y, mark.pixel_rows(frame_mark, self.size))
        for index in mark_bands:
            band = _band_bytes(marked_scanlines, index)
            self._hashes[index], self._bands[index] = decoding.hash_band(band), encoder.compress_band(band)
        return ImageIdentity(decoding.pixel_hash(self._hashes), frame_mark)


def _band_bytes(scanlines: list[bytes], index: int) -> bytes:
    return b"".join(scanlines[index * decoding.BAND_HEIGHT : (index + 1) * decoding.BAND_HEIGHT])


def _splice(scanlines: list[bytes], left: int, top: int, rows: list[bytes]) -> None:
    """Overwrites part of the scanlines with rows of RGB bytes, starting at the pixel (`left`, `top`)."""
    start = 1 + _BYTES_PER_PIXEL * left  # A scanline starts with one filter byte.
    for y, row in enumerate(rows, top):
        if not (scanline := scanlines[y]).startswith(row, start):
            scanlines[y] = b"".join((scanline[:start], row, scanline[start + len(row) :]))


def _changed_areas(old: list[Sprite], new: list[Sprite]) -> list[Rect]:
    """Returns rectangles outside which both lists of sprites paint the same pixels."""
    common_prefix = common_prefix_length(old, new)
    common_suffix = common_prefix_length(old[common_prefix:][::-1], new[common_prefix:][::-1])
    old, new = old[common_prefix : len(old) - common_suffix], new[common_prefix : len(new) - common_suffix]
    unchanged = set(old).intersection(new)
    if [sprite for sprite in old if sprite in unchanged] != [sprite for sprite in new if sprite in unchanged]:
        # The stacking order changed, so the sprites that are in both lists must be repainted too.
        unchanged = set()
    return [sprite.visible_area for sprite in old + new if sprite not in unchanged]


def _merge_into_strips(rects: list[Rect]) -> list[Rect]:
    """Returns rectangles that together cover `rects`, and of which no two share a pixel row."""
    groups: list[list[Rect]] = []
    bottom = 0
    for rect in sorted(rects, key=lambda rect: rect.y):
        if not groups or rect.y >= bottom:
            groups.append([])
            bottom = rect.bottom
        groups[-1].append(rect)
        bottom = max(bottom, rect.bottom)
    return [*map(bounding_rect, groups)]
