"""Decodes untrusted images safely, and hashes an image's pixels.

An image from a harness or a log may be damaged, or decode to far more bytes than its file has.

Pixels are hashed in horizontal bands of a few rows. The desktop's renderer hashes the same bands, so it can identify a
frame by rehashing only the bands that changed.
"""

import io
import math
import struct
import warnings

import xxhash
from PIL import Image

MAX_PIXELS = 8192 * 8192
"""A larger image is never decoded. Its size is still read, so that a vendor's size limit can reject it."""

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
_DECODE_ERRORS = (OSError, SyntaxError, ValueError, TypeError, IndexError, struct.error, Image.DecompressionBombError)


def open_header(data: bytes) -> Image.Image | None:
    """Opens an image by reading only its header. Returns None if `data` is not an image in a supported format."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return Image.open(io.BytesIO(data), formats=_FORMATS)
    except _DECODE_ERRORS:
        return None


def decode_rgb(data: bytes) -> Image.Image | None:
    """Decodes an image to RGB. Returns None if the image is damaged or too large."""
    image = open_header(data)
    if not image or image.width * image.height > MAX_PIXELS:
        return None
    try:
        return as_rgb(image)
    except _DECODE_ERRORS:
        return None


def as_rgb(image: Image.Image) -> Image.Image:
    """Decodes an opened image to RGB. Unlike `convert`, this makes no copy of an image that is in RGB already."""
    image.load()
    return image if image.mode == "RGB" else image.convert("RGB")


BAND_HEIGHT = 8
"""The number of pixel rows in a band."""


def bands_between(top: int, bottom: int) -> range:
    """Returns the indices of the bands that overlap the rows from `top` up to, but not including, `bottom`."""
    return range(top // BAND_HEIGHT, math.ceil(bottom / BAND_HEIGHT))


def crop_band(image: Image.Image, index: int) -> Image.Image:
    """Returns one band of `image`. The last band may have fewer rows than the others."""
    return image.crop((0, index * BAND_HEIGHT, image.width, min((index + 1) * BAND_HEIGHT, image.height)))


def scanlines(rows: Image.Image) -> bytes:
    """Returns the RGB bytes of `rows` as an unfiltered PNG stores them, with a zero byte before each row."""
    # A row takes 3 bytes a pixel. Asking for one byte more pads each row with a zero, which serves as the zero before
    # the next row. So only the first zero has to be added, and the last one removed.
    return b"\0" + rows.tobytes("raw", "RGB", 3 * rows.width + 1)[:-1]


def hash_band(band_scanlines: bytes) -> bytes:
    return xxhash.xxh3_64_digest(band_scanlines)


def pixel_hash(band_hashes: list[bytes]) -> str:
    """Combines the hashes of an image's bands, from top to bottom, into the hash of the whole image."""
    return xxhash.xxh3_64_hexdigest(b"".join(band_hashes))
