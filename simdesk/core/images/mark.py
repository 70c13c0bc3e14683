"""Draws and reads the frame mark: a small grid in the bottom right corner that identifies each simulated screenshot.

The mark encodes a hash of the screen's content. When a harness sends a screenshot to the model, simdesk reads the mark
to learn which frame the image shows.

The grid's position and size are fractions of the image, so the mark survives resizing. Its cells are large and use two
very different greys, so it survives JPEG compression. A checksum keeps other images from being mistaken for a frame.
"""

from binascii import crc_hqx
from functools import lru_cache
from operator import mul

import xxhash
from PIL import Image

from simdesk.core.computer.geometry import Rect, Size
from simdesk.core.images.span import PictureSpan

BLACK = "black"
"""The value that `read` returns for a completely black image."""

_COLUMNS, _ROWS = 19, 3
"""Each cell is one bit, and is light for a 1. The id and its checksum take 56 of the 57 cells; the last is unused."""
_LEFT, _TOP, _WIDTH, _HEIGHT = 0.875, 0.96, _COLUMNS / 160, _ROWS / 100
"""The grid's position and size, as fractions of the image's width and height."""
_DARK, _LIGHT = 32, 160
"""Grey levels, out of 255."""
_ID_BYTES, _CHECKSUM_BYTES = 5, 2


def for_content(content: bytes) -> str:
    """Returns the mark, in hex digits, for a screen that shows `content`."""
    return xxhash.xxh3_64_hexdigest(content)[: 2 * _ID_BYTES]


def area(size: Size) -> Rect:
    """Returns the rectangle that the grid covers on a frame of this size."""
    width, height = size
    return Rect(round(_LEFT * width), round(_TOP * height), round(_WIDTH * width), round(_HEIGHT * height))


def pixel_rows(mark: str, size: Size) -> list[bytes]:
    """Draws `mark` for a frame of this size. Returns the RGB bytes of each pixel row of `area(size)`."""
    bits = int.from_bytes(_with_checksum(bytes.fromhex(mark)))
    width, height = area(size).size
    cells = [bytes([_LIGHT if bits >> index & 1 else _DARK]) for index in range(_COLUMNS * _ROWS)]
    # In RGB, a grey pixel is the same byte three times.
    bytes_per_cell = [3 * cell_width for cell_width in _cell_lengths(width, _COLUMNS)]
    # `mul` repeats a cell's byte across the cell's width. `map` stops with `bytes_per_cell`, after one row of cells.
    grid_lines = [b"".join(map(mul, cells[row * _COLUMNS :], bytes_per_cell)) for row in range(_ROWS)]
    cell_heights = _cell_lengths(height, _ROWS)
    return [line for line, cell_height in zip(grid_lines, cell_heights, strict=True) for _ in range(cell_height)]


@lru_cache(maxsize=64)
def _cell_lengths(length: int, count: int) -> list[int]:
    """Splits `length` pixels among `count` cells as evenly as possible."""
    return [round(length * (index + 1) / count) - round(length * index / count) for index in range(count)]


def read(image: Image.Image) -> str | None:
    """Returns the mark in `image`, `BLACK` if the whole image is black, or None if it has no valid mark."""
    grid_area = area(Size(*image.size))
    if grid_area.width < _COLUMNS or grid_area.height < _ROWS:
        # A cell would be smaller than a pixel.
        return None
    grid = image.crop((grid_area.x, grid_area.y, grid_area.right, grid_area.bottom)).convert("L")
    # Shrinking the grid to one pixel a cell gives the mean grey level of each cell.
    cells = grid.resize((_COLUMNS, _ROWS), Image.Resampling.BOX).tobytes()
    if found := _decode(cells):
        return found
    # `getbbox` is None for an all-black image. It may scan every pixel, so the cells are tested first.
    is_black = not any(cells) and image.getbbox() is None
    return BLACK if is_black else None


def read_within(picture: Image.Image, span: PictureSpan) -> str | None:
    """Returns the mark in a grey picture that spans `span` of a frame, or None if it is cut off or covered."""
    x_scale, y_scale = picture.width / span.width, picture.height / span.height
    left, top = (_LEFT - span.left) * x_scale, (_TOP - span.top) * y_scale
    right, bottom = left + _WIDTH * x_scale, top + _HEIGHT * y_scale
    if min(left, top) < 0 or right > picture.width or bottom > picture.height:
        return None
    return _decode(picture.resize((_COLUMNS, _ROWS), Image.Resampling.BOX, (left, top, right, bottom)).tobytes())


def _decode(cells: bytes) -> str | None:
    """Returns the mark that the cells' grey levels encode, or None if its checksum is wrong."""
    bits = sum(1 << index for index, grey in enumerate(cells[:-1]) if grey > (_DARK + _LIGHT) / 2)
    payload = bits.to_bytes(_ID_BYTES + _CHECKSUM_BYTES)
    return payload[:_ID_BYTES].hex() if payload == _with_checksum(payload[:_ID_BYTES]) else None


def _with_checksum(mark_id: bytes) -> bytes:
    # The non-zero initial value keeps a uniformly dark or light corner from having a valid checksum.
    return mark_id + crc_hqx(mark_id, 0x5D35).to_bytes(_CHECKSUM_BYTES)
