"""Tells which of two similar frames a picture shows, from the pixels in which they differ. All images are grey."""

from PIL import Image, ImageChops, ImageFilter

from simdesk.core.computer.geometry import Size
from simdesk.core.images import mark
from simdesk.core.images.drawings import MaskedPicture
from simdesk.core.images.overlay import Overlap, at_frame_scale, find_overlap
from simdesk.core.images.span import PictureSpan

_MARGIN = 24
"""How many pixels around the difference are compared too. A drawing that covers it may reach that far."""
_DIFFERS = [0] * 12 + [255] * 244
_IS_DRAWN = [0] * 56 + [255] * 200
"""A pixel that is this far from both frames was drawn by the harness."""
_IS_ZERO = [255] + [0] * 255
_FILLED_RADIUS = 7
"""An outline of up to this radius counts as filled. A cursor's inside may have the very colour of the background."""
_MIN_DIFFERENCE = 2500
"""The sum of squared differences in grey level that JPEG compression cannot imitate: four pixels that differ by 25."""
_MIN_UNCOVERED_SHARE = 0.25
_MAX_ERROR_SHARE = 0.4


def shows_rather(picture: Image.Image, span: PictureSpan, frame: Image.Image, than: Image.Image) -> bool:
    """Whether the picture clearly shows `frame` and not `than`. It is False if their difference cannot be seen.

    The frame mark is left out. It differs between any two frames, so whatever covers it would resemble one by chance.
    """
    x, y, width, height = mark.area(Size(*frame.size))
    frame = frame.copy()
    frame.paste(than.crop((x, y, x + width, y + height)), (x, y))
    if not (changed := ImageChops.difference(frame, than).getbbox()):
        return False
    picture = at_frame_scale(MaskedPicture(picture), frame, span).grey
    if not (overlap := _overlap_around(changed, picture, frame, span)):
        return False
    actual, one, other = picture.crop(overlap.in_picture), overlap.render(frame), overlap.render(than)
    difference = ImageChops.difference(one, other)
    error, other_error = ImageChops.difference(actual, one), ImageChops.difference(actual, other)
    differs = difference.point(_DIFFERS)
    compared = ImageChops.darker(differs, _uncovered(ImageChops.darker(error, other_error).point(_IS_DRAWN)))
    visible = _sum_of_squares(difference, compared)
    if visible < max(_MIN_DIFFERENCE, _MIN_UNCOVERED_SHARE * _sum_of_squares(difference, differs)):
        return False
    return _sum_of_squares(error, compared) < _MAX_ERROR_SHARE * min(visible, _sum_of_squares(other_error, compared))


def _uncovered(drawn: Image.Image) -> Image.Image:
    """Returns the mask of the pixels that are neither next to a drawn one nor enclosed by drawn ones."""
    far_from_drawn = _beyond(drawn, _FILLED_RADIUS)
    return ImageChops.invert(_beyond(far_from_drawn, _FILLED_RADIUS - 1))


def _beyond(mask: Image.Image, radius: int) -> Image.Image:
    """Returns the mask of the pixels that have no pixel of `mask` within `radius` on both axes."""
    # A blur rounds a single pixel to 1 or more as long as the radius is below 11.
    return mask.filter(ImageFilter.BoxBlur(radius)).point(_IS_ZERO)


def _overlap_around(
    box: tuple[int, int, int, int], picture: Image.Image, frame: Image.Image, span: PictureSpan
) -> Overlap | None:
    """Returns the part of the overlap that is near `box` of the frame, or None if the picture does not show that."""
    if not (whole := find_overlap(picture, frame, span)):
        return None
    in_picture, in_frame = [*whole.in_picture], [*whole.in_frame]
    for axis in (0, 1):
        first, origin = whole.in_picture[axis], whole.in_frame[axis]
        step = (whole.in_frame[axis + 2] - origin) / whole.size[axis]
        start = max(0, int((box[axis] - origin) / step) - _MARGIN)
        end = min(whole.size[axis], int((box[axis + 2] - origin) / step) + _MARGIN)
        if start >= end:
            return None
        in_picture[axis], in_picture[axis + 2] = first + start, first + end
        in_frame[axis], in_frame[axis + 2] = origin + start * step, min(frame.size[axis], origin + end * step)
    left, top, right, bottom = in_picture
    return Overlap((left, top, right, bottom), (in_frame[0], in_frame[1], in_frame[2], in_frame[3]))


def _sum_of_squares(image: Image.Image, mask: Image.Image) -> int:
    return sum(count * level * level for level, count in enumerate(image.histogram(mask)))
