"""Resizes screenshots and encodes them as PNGs, without repeating the work for what recent screenshots showed too.

One screenshot differs little from the last. So an image is resized and compressed in horizontal bands, and a band is
reused if the rows from which it was made are unchanged. The pixels are those of resizing the whole image at once.
"""

import io
import math

import xxhash
from PIL import Image

from simdesk.core.computer.geometry import Size
from simdesk.core.images import decoding, png
from simdesk.core.images.cache import SizedCache

_FILTER = Image.Resampling.HAMMING
_MIN_BAND_HEIGHT = 32
_FLAT_BYTES_PER_PIXEL = 0.25
"""Bands are compressed without PNG's filters, which suits flat colours. A larger image is encoded again with them."""

_recent_bands: SizedCache[png.Band] = SizedCache(8_000_000, size_of=lambda band: len(band.chunk))


def resize_to_png(image: Image.Image, size: Size) -> bytes:
    source = decoding.as_rgb(image)
    # A band's height is a multiple of `period`, so that its edges fall between two rows in the source as well.
    period = size.height // math.gcd(source.height, size.height)
    band_height = period * math.ceil(_MIN_BAND_HEIGHT / period)
    bands = [
        _resized_band(source, size, top, min(top + band_height, size.height))
        for top in range(0, size.height, band_height)
    ]
    data = png.assemble(size, bands)
    is_flat = len(data) <= _FLAT_BYTES_PER_PIXEL * size.width * size.height
    return data if is_flat else as_png(Image.open(io.BytesIO(data)))


def as_png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()


def _resized_band(source: Image.Image, size: Size, top: int, bottom: int) -> png.Band:
    """Returns the rows from `top` to `bottom` of the image that `source` becomes at this size."""
    source_top, source_bottom = (row * source.height // size.height for row in (top, bottom))
    # The filter also reads the rows just outside the band.
    margin = math.ceil(source.height / size.height) + 1
    first_row = max(0, source_top - margin)
    rows = source.crop((0, first_row, source.width, min(source.height, source_bottom + margin)))
    start, end, height = source_top - first_row, source_bottom - first_row, bottom - top
    # The order of the two passes changes the rounding. Pillow would choose it for each band, from the band's size.
    is_vertical_first = source.height - size.height > max(0, 2 * (source.width - size.width))

    def resize() -> png.Band:
        if is_vertical_first:
            resized = rows.resize((rows.width, height), _FILTER, (0, start, rows.width, end))
            resized = resized.resize((size.width, height), _FILTER)
        else:
            resized = rows.resize((size.width, rows.height), _FILTER)
            resized = resized.resize((size.width, height), _FILTER, (0, start, size.width, end))
        return png.PngEncoder().compress_band(decoding.scanlines(resized))

    key = xxhash.xxh3_128_digest(rows.tobytes()), source.size, size, start, end
    return _recent_bands.get_or_compute(key, resize)
