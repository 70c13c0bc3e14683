"""Lays a frame over a picture at a given span, and measures how well the two agree. All images here are grey."""

import math
from operator import mul
from typing import NamedTuple

from PIL import Image, ImageChops, ImageFilter

from simdesk.core.images.drawings import MaskedPicture
from simdesk.core.images.span import PictureSpan

Box = tuple[float, float, float, float]
"""The left, top, right and bottom edges of a part of an image, in its pixels."""

_MIN_SIDE = 8
"""A smaller overlap, in pixels, cannot be compared."""
_NOISE = 2
"""Detail of up to this many grey levels is taken for the noise of JPEG compression."""
_DETAIL_STRENGTH = [max(0, abs(level - 128) - _NOISE) for level in range(256)]
_SAME_GREY = 20
"""Two pixels are alike if they differ by fewer grey levels than this."""
_MIN_DETAIL = 1500
"""The sum of detail in about one word. A part of a frame with less could be any part of any frame."""
_MIN_KEPT, _MIN_EXPLAINED, _MIN_ALIKE = 0.5, 0.04, 0.55
_MIN_PLAUSIBLY_KEPT, _MIN_PLAUSIBLY_ALIKE = 0.42, 0.7


class Agreement(NamedTuple):
    """How well a picture agrees with a frame, as three shares from 0 to 1."""

    kept: float = 0
    """The share of the frame's detail within the span that the picture has too. Drawing over it lowers this."""
    explained: float = 0
    """The share of the picture's detail that comes from the frame. A grid or a caption lowers this."""
    alike: float = 0
    """The share of the overlapping pixels that have about the same grey level."""

    @property
    def is_match(self) -> bool:
        return self.kept >= _MIN_KEPT and self.explained >= _MIN_EXPLAINED and self.alike >= _MIN_ALIKE

    @property
    def is_plausible(self) -> bool:
        """A test that allows more drawing than `is_match`, for a span that is not the best of very many."""
        return self.kept >= _MIN_PLAUSIBLY_KEPT and self.alike >= _MIN_PLAUSIBLY_ALIKE

    @property
    def rank(self) -> float:
        """Orders the spans and frames that are tried for one picture. Higher is better."""
        return self.kept * self.explained * self.alike


class Overlap(NamedTuple):
    """The part of a frame that a picture shows."""

    in_picture: tuple[int, int, int, int]
    in_frame: Box

    @property
    def size(self) -> tuple[int, int]:
        left, top, right, bottom = self.in_picture
        return right - left, bottom - top

    def render(self, frame: Image.Image) -> Image.Image:
        """Returns what the picture would have at `in_picture` if it showed `frame`."""
        return frame.resize(self.size, Image.Resampling.BICUBIC, self.in_frame)


def find_overlap(picture: Image.Image, frame: Image.Image, span: PictureSpan, inset: float = 0) -> Overlap | None:
    """Returns the whole pixels of `picture` that lie `inset` frame pixels or more inside `frame`, if there are any."""
    left, right, frame_left, frame_right = _overlap_on_axis(picture.width, frame.width, span.left, span.right, inset)
    top, bottom, frame_top, frame_bottom = _overlap_on_axis(picture.height, frame.height, span.top, span.bottom, inset)
    if min(right - left, bottom - top) < _MIN_SIDE:
        return None
    return Overlap((left, top, right, bottom), (frame_left, frame_top, frame_right, frame_bottom))


def _overlap_on_axis(
    length: int, frame_length: int, start: float, end: float, inset: float
) -> tuple[int, int, float, float]:
    origin, step = start * frame_length, (end - start) * frame_length / length
    # The 0.01 keeps a rounding error from costing a whole pixel.
    first = max(0, math.ceil((inset - origin) / step - 0.01))
    last = min(length, math.floor((frame_length - inset - origin) / step + 0.01))
    return first, last, max(0, origin + first * step), min(frame_length, origin + last * step)


def size_within(image: Image.Image, longest: float) -> tuple[int, int]:
    """Returns the size to which `image` has to be shrunk to have no side longer than `longest`."""
    scale = min(1, longest / max(image.size))
    return max(1, round(image.width * scale)), max(1, round(image.height * scale))


def shrink(image: Image.Image, longest: float) -> Image.Image:
    return image.resize(size_within(image, longest), Image.Resampling.BICUBIC)


def at_frame_scale(picture: MaskedPicture, frame: Image.Image, span: PictureSpan, scale: float = 1) -> MaskedPicture:
    """Shrinks `picture` on each axis on which it has more than `scale` pixels for each pixel of `frame`."""
    width = min(picture.grey.width, max(1, round(span.width * frame.width * scale)))
    height = min(picture.grey.height, max(1, round(span.height * frame.height * scale)))
    return picture.resized((width, height))


def total(image: Image.Image) -> int:
    """Returns the sum of the grey levels."""
    return sum(map(mul, image.histogram(), range(256)))


def measure_agreement(picture: MaskedPicture, frame: Image.Image, span: PictureSpan) -> Agreement:
    """Compares the two at the picture's resolution."""
    if not (overlap := find_overlap(picture.grey, frame, span)):
        return Agreement()
    part = picture.cropped(overlap.in_picture)
    expected = overlap.render(frame)
    # Drawings are replaced before they are left out, since a line gives detail to the pixels around it too.
    actual = Image.composite(part.grey, expected, part.clear) if part.clear else part.grey
    expected_detail, actual_detail = _detail(expected), _detail(actual)
    strength = part.without_drawings(expected_detail.point(_DETAIL_STRENGTH))
    if (frame_total := total(strength)) < _MIN_DETAIL:
        return Agreement()
    error = part.without_drawings(ImageChops.difference(expected_detail, actual_detail))
    kept = total(ImageChops.subtract(strength, error))
    picture_detail = actual_detail
    if actual.size != picture.grey.size:
        picture_detail = _detail(picture.grey)
        picture_detail.paste(actual_detail, overlap.in_picture)
    picture_total = total(picture.without_drawings(picture_detail.point(_DETAIL_STRENGTH)))
    alike = sum(ImageChops.difference(expected, actual).histogram()[:_SAME_GREY]) / math.prod(actual.size)
    return Agreement(kept / frame_total, kept / max(picture_total, kept, 1), alike)


def _detail(image: Image.Image) -> Image.Image:
    """Returns 128 plus the difference of each pixel from its surroundings, which is 0 in a plain area."""
    # The slight blur hides the differences between resampling filters.
    return ImageChops.subtract(
        image.filter(ImageFilter.BoxBlur(0.5)), image.filter(ImageFilter.BoxBlur(2.5)), offset=128
    )
