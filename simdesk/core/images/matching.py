"""Matches a picture against captured frames, to find the frame that it shows and its span.

What is computed from the pixels is cached by the bytes of the images, since the cases of a fuzz campaign show mostly
the same screens.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import xxhash
from PIL import Image, ImageChops

from simdesk.core.computer.geometry import Size
from simdesk.core.images import decoding, mark
from simdesk.core.images.alignment import Alignment, align, check_span
from simdesk.core.images.cache import SizedCache
from simdesk.core.images.drawings import MaskedPicture, hues, mask_drawings
from simdesk.core.images.frame_choice import shows_rather
from simdesk.core.images.overlay import find_overlap, shrink, total
from simdesk.core.images.span import WHOLE, PictureSpan

_Computed = TypeVar("_Computed")

_RECENT_FRAMES, _SIMILAR_FRAMES, _SEARCHED_FRAMES = 5, 3, 3
"""A picture is compared closely with this many of the newest frames, and this many older ones that resemble it."""
_THUMBNAIL_SIZE = 160
_SURELY_KEPT, _KEPT_TOLERANCE = 0.9, 0.06
"""An earlier crop is used again without a search if it keeps this much detail, or nearly as much as it did before."""
_KEPT_AGAIN = 0.85
"""A span with nearly all of the frame needs only this share of what it kept before. Drawings vary with the screen."""
_WHOLE_KEPT = 0.75
"""A picture with its mark in place spans the whole frame if that span keeps this much detail."""
_BLACK_LEVELS, _BLACK_SHARE = 8, 0.3

_recent_images: SizedCache[Image.Image] = SizedCache(
    48_000_000, size_of=lambda image: image.width * image.height * (1 if image.mode == "L" else 4)
)
_recent_results: SizedCache[Any] = SizedCache(4_000_000, size_of=lambda result: 0)


class LazyImage:
    """An image that is loaded and decoded only if its pixels are needed."""

    def __init__(self, load: Callable[[], bytes], size: Size) -> None:
        self._load, self.size = load, size

    @cached_property
    def digest(self) -> bytes:
        # A key from a trace file may be wrong, so the bytes are hashed again.
        return xxhash.xxh3_128_digest(self._load())

    @property
    def pixels(self) -> Image.Image:
        """The image in grey. It is one black pixel, which matches nothing, if the image cannot be decoded."""
        return _recent_images.get_or_compute(("grey", self.digest), lambda: self._rgb.convert("L"))

    @property
    def hues(self) -> Image.Image:
        return _recent_images.get_or_compute(("hues", self.digest), lambda: hues(self._rgb))

    @cached_property
    def thumbnail(self) -> Image.Image:
        return _recent_images.get_or_compute(("thumbnail", self.digest), lambda: shrink(self.pixels, _THUMBNAIL_SIZE))

    @property
    def _rgb(self) -> Image.Image:
        return _recent_images.get_or_compute(
            ("rgb", self.digest), lambda: decoding.decode_rgb(self._load()) or Image.new("RGB", (1, 1))
        )


class FrameMatch(NamedTuple):
    mark: str
    alignment: Alignment


Frames = dict[str, LazyImage]
"""Captured frames by their marks, the newest first."""


def match_marked(picture: LazyImage, frame: LazyImage, earlier: Sequence[Alignment]) -> Alignment:
    """Finds the span of a picture whose mark is readable at the usual place.

    That does not prove that it spans the whole frame: a bar at the top, or a little padding, hardly moves the mark.
    """
    tried = []
    for old in earlier:
        tried.append(found := _check(picture, frame, old.span))
        if _fits(found, old):
            return found
    # Most pictures are merely resized. That can be confirmed without looking for drawings.
    key = ("resized", picture.digest, frame.digest)
    whole = _cached(key, lambda: check_span(MaskedPicture(picture.pixels), frame.pixels, WHOLE))
    if whole.agreement.kept >= _WHOLE_KEPT or (whole := _check(picture, frame, WHOLE)).agreement.kept >= _WHOLE_KEPT:
        return whole
    others = (other for other in (*tried, _align(picture, frame)) if other and other.is_match)
    return max((whole, *others), key=lambda alignment: alignment.agreement.rank)


def match_unmarked(picture: LazyImage, frames: Frames, earlier: Sequence[Alignment], search: bool) -> FrameMatch | None:
    """Tries the `earlier` spans of the same harness, and then searches for a new one if `search` is set."""
    matches = []
    for old in earlier:
        matches += (at_span := [_match_at(picture, frames, old.span, size) for size in _sizes(frames)])
        if fitting := next((match for match in at_span if _fits(match.alignment, old)), None):
            return fitting
    if not search:
        return None
    for frame in _frames_to_search(frames):
        if found := _align(picture, frame):
            matches.append(_match_at(picture, frames, found.span, frame.size))
            if found.span.has_nearly_all or matches[-1].alignment.agreement.kept >= _WHOLE_KEPT:
                break
    best = max(matches, key=lambda match: match.alignment.agreement.rank, default=None)
    return best if best and best.alignment.is_match else None


def is_largely_black(picture: LazyImage) -> bool:
    """Whether the picture could be a black frame with padding or drawings."""
    histogram = picture.pixels.histogram()
    return sum(histogram[:_BLACK_LEVELS]) >= _BLACK_SHARE * sum(histogram)


def _fits(found: Alignment, old: Alignment) -> bool:
    """Whether a picture agrees so well with an earlier picture's span that no search is needed."""
    kept, kept_before = found.agreement.kept, old.agreement.kept
    if found.span.has_nearly_all:
        return found.is_match and kept >= _KEPT_AGAIN * kept_before
    # A smaller crop may follow a window or the pointer, and one row of a form agrees fairly well with the next.
    return found.is_match and kept >= min(_SURELY_KEPT, kept_before - _KEPT_TOLERANCE)


def _sizes(frames: Frames) -> list[Size]:
    """Frames differ in size if there are several devices, or if the screen's scale has changed."""
    return [*dict.fromkeys(frame.size for frame in frames.values())]


def _frames_to_search(frames: Frames) -> list[LazyImage]:
    """Returns the newest frame of each size, and a few more. Any frame with most of the same windows gives the span."""
    images = [*frames.values()]
    newest = [next(image for image in images if image.size == size) for size in _sizes(frames)]
    return [*dict.fromkeys([*newest, *images[: _SEARCHED_FRAMES - 1], *images[-1:]])]


def _match_at(picture: LazyImage, frames: Frames, span: PictureSpan, size: Size) -> FrameMatch:
    """Chooses among the frames of one size. An older frame is chosen only if the picture clearly shows it."""
    chosen = _cached(("mark", picture.digest, span), lambda: mark.read_within(picture.pixels, span))
    if chosen not in frames:
        marks = [each for each, frame in frames.items() if frame.size == size]
        older = sorted(marks[_RECENT_FRAMES:], key=lambda each: _thumbnail_distance(picture, frames[each], span))
        chosen, *rivals = marks[:_RECENT_FRAMES] + [each for each in marks if each in older[:_SIMILAR_FRAMES]]
        for rival in rivals:
            if _shows_rather(picture, span, frames[rival], frames[chosen]):
                chosen = rival
    return FrameMatch(chosen, _check(picture, frames[chosen], span))


def _thumbnail_distance(picture: LazyImage, frame: LazyImage, span: PictureSpan) -> int:
    if not (overlap := find_overlap(picture.thumbnail, frame.thumbnail, span)):
        return 0
    return total(ImageChops.difference(picture.thumbnail.crop(overlap.in_picture), overlap.render(frame.thumbnail)))


def _shows_rather(picture: LazyImage, span: PictureSpan, frame: LazyImage, than: LazyImage) -> bool:
    key = ("rather", picture.digest, span, frame.digest, than.digest)
    return _cached(key, lambda: shows_rather(picture.pixels, span, frame.pixels, than.pixels))


def _check(picture: LazyImage, frame: LazyImage, span: PictureSpan) -> Alignment:
    key = ("check", picture.digest, frame.digest, span)
    return _cached(key, lambda: check_span(_masked(picture, frame), frame.pixels, span))


def _align(picture: LazyImage, frame: LazyImage) -> Alignment | None:
    return _cached(("align", picture.digest, frame.digest), lambda: align(_masked(picture, frame), frame.pixels))


def _masked(picture: LazyImage, frame: LazyImage) -> MaskedPicture:
    return mask_drawings(picture.pixels, picture.hues, frame.hues)


def _cached(key: Hashable, compute: Callable[[], _Computed]) -> _Computed:
    return cast(_Computed, _recent_results.get_or_compute(key, compute))
