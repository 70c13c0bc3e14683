"""Captures, crops, resizes and encodes the screenshots that a built-in harness sends to its model."""

import base64
import io
from collections.abc import Callable

import xxhash
from PIL import Image

from simdesk.agents.resizing import as_png, resize_to_png
from simdesk.core.computer.driver import Driver, DriverError
from simdesk.core.computer.geometry import Point, Rect, Size, project
from simdesk.core.images.cache import SizedCache

ResizeRule = Callable[[Size], Size]
"""A function from an image's size to the size at which the model is sent it."""

_BLANK_BYTES_PER_PIXEL = 0.005
"""A PNG with more bytes per pixel than this is assumed not to be entirely black."""
_MAX_IMAGE_BYTES = 3_500_000
"""In base64, an image of this size is just within the limit of the strictest vendor."""
_FATAL_ERROR_CODES = ("PERMISSION_DENIED", "DEVICE_OFFLINE")

_recently_resized: SizedCache[bytes] = SizedCache(8_000_000, size_of=len)
"""Resized images, by their size and a hash of the original. A screen often shows the same thing again."""


def fit_within(long_side: int, short_side: int) -> ResizeRule:
    """Returns a rule that shrinks an image to these limits, keeps its aspect ratio, and never enlarges it."""

    def shrink(size: Size) -> Size:
        ratio = min(1, long_side / max(size), short_side / min(size))
        return Size(max(1, round(size.width * ratio)), max(1, round(size.height * ratio)))

    return shrink


def is_fatal_driver_error(error: DriverError) -> bool:
    """Whether the driver cannot recover from this error, so that the run must end."""
    return error.code in _FATAL_ERROR_CODES


def capture_screen(driver: Driver) -> bytes:
    """Takes a screenshot as a PNG, and takes it once more if it is entirely black."""
    png = driver.screenshot()
    return driver.screenshot() if _is_blank(png) else png


def encode_for_model(data: bytes, resize_rule: ResizeRule, validate: bool = False) -> str:
    """Resizes a PNG or JPEG as `resize_rule` says, and returns it as a PNG in base64.

    An image that is still too many bytes is shrunk further. With `validate`, the image is decoded in full even if it
    needs no change, so that corrupt data raises an error.
    """
    image = Image.open(io.BytesIO(data), formats=("PNG", "JPEG"))
    size = resize_rule(Size(*image.size))
    is_ready = image.size == size and image.format == "PNG" and not validate
    if not is_ready or len(data) > _MAX_IMAGE_BYTES:
        data = _recently_resized.get_or_compute((xxhash.xxh3_128_digest(data), size), lambda: _resize(image, size))
    return base64.b64encode(data).decode()


def _resize(image: Image.Image, size: Size) -> bytes:
    """Returns the image as a PNG of this size, or of a smaller size if that would be too many bytes."""
    while len(png := resize_to_png(image, size)) > _MAX_IMAGE_BYTES:
        # The 1 keeps a side from reaching 0.
        size = Size(size.width * 2 // 3 + 1, size.height * 2 // 3 + 1)
    return png


def crop_screenshot(png: bytes, region: Rect, area: Rect) -> bytes:
    """Crops a screenshot of `area` to `region`. The result has at least one pixel, and none from beyond the edges."""
    image = Image.open(io.BytesIO(png))
    whole = Size(*image.size).rect
    part = region.overlap(area) or area._replace(width=1, height=1)
    start, end = (project(Point(*corner), area, whole) for corner in (part[:2], (part.right, part.bottom)))
    return as_png(image.crop((*start, max(end.x, start.x + 1), max(end.y, start.y + 1))))


def _is_blank(png: bytes) -> bool:
    """Whether the image is entirely black. To save time, it is decoded only if it compresses to almost nothing."""
    image = Image.open(io.BytesIO(png))
    # `getbbox` returns None if every pixel is black.
    return len(png) < _BLANK_BYTES_PER_PIXEL * image.width * image.height and not image.convert("RGB").getbbox()
