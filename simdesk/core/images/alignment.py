"""Searches for the span at which a grey picture shows a grey frame.

The picture may be moved and scaled on each axis, but not turned or mirrored. `edge_votes` proposes spans, thumbnails
rank them, and the best few are adjusted to a fraction of a pixel.
"""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial
from operator import eq
from typing import NamedTuple

from PIL import Image, ImageChops

from simdesk.core.images.drawings import MaskedPicture
from simdesk.core.images.edge_votes import AxisVotes, Extent, VotedExtent
from simdesk.core.images.overlay import (
    Agreement,
    at_frame_scale,
    find_overlap,
    measure_agreement,
    shrink,
    size_within,
    total,
)
from simdesk.core.images.span import WHOLE, PictureSpan

_VOTING_SIZE, _RANKING_SIZE = 512, 224
"""The longest side of the images whose edges vote, and of the thumbnails that rank the proposals."""
_MIN_LENGTH, _MAX_LENGTH = 0.06, 4
"""The limits of a picture's width and height, as multiples of the frame's."""
_MAX_MARGINS = 1.12
"""With rulers or padding to a multiple, a picture is at most this many times as long as the frame."""
_SLIGHT_STRETCH = 1.04
"""Resizing each side to a multiple of 28 or 32 stretches a picture by up to this much."""
_MAX_STRETCH = 2.6
"""One axis may be scaled by up to this many times as much as the other."""
_PROPOSALS_PER_AXIS, _CROSSED, _RANKED, _ADJUSTED = 90, 5, 40, 3
"""How many candidates each stage of the search passes on."""
_CERTAIN = 0.8
"""If a picture keeps this share of the frame's detail, the search does not go on to less likely spans."""
_CONTENDER = 0.7
"""A span with less than this share of the best rank among the thumbnails is not adjusted."""
_TIE = 0.97
"""A span that reaches this share of the best rank is as likely as the best."""
_SAME_PLACE_PIXELS = 3
_MIN_SLOPE, _MIN_EDGE_SPREAD = 5, 0.2
"""A crop needs steps of more grey levels than the first that lie at least this share of its width apart."""
_SNAPPING_PIXELS = (12, 3, 0)
"""How far an edge is moved to that of the frame, in the order in which that is tried."""
_SIMPLER_MAY_LOSE = 0.01
"""A simpler span is preferred unless it keeps this much less of the frame's detail."""
_BANDS = 48
"""While one axis is adjusted, the other is averaged to this many rows."""
_TRANSPOSE = Image.Transpose.TRANSPOSE


class Alignment(NamedTuple):
    span: PictureSpan
    agreement: Agreement

    @property
    def is_match(self) -> bool:
        return self.agreement.is_match or (self.span.has_nearly_all and self.agreement.is_plausible)

    @property
    def is_certain(self) -> bool:
        return self.is_match and self.agreement.kept >= _CERTAIN


def check_span(picture: MaskedPicture, frame: Image.Image, span: PictureSpan) -> Alignment:
    """Measures one span. A large picture is compared at half the frame's resolution, which takes far less time."""
    is_large = min(span.width, 1) * frame.width * min(span.height, 1) * frame.height > 500 * 400
    frame = frame.reduce(2) if is_large and not (frame.width % 2 or frame.height % 2) else frame
    return Alignment(span, measure_agreement(at_frame_scale(picture, frame, span), frame, span))


def align(picture: MaskedPicture, frame: Image.Image) -> Alignment | None:
    """Returns the best span, or None if the picture matches the frame nowhere or in several places."""
    if min(*picture.grey.size, *frame.size) < 16 or picture.grey.getcolors(1):
        return None
    search = _SpanSearch(picture, frame)
    adjust = cache(partial(_adjust, picture, frame))
    found = [adjust(span) for span in search.rank(search.propose_usual())[:1] if span.has_nearly_all]
    if not any(each.is_certain for each in found):
        ranked = search.rank(search.propose())
        found += map(adjust, ranked[:_ADJUSTED])
        if not any(each.is_certain for each in found):
            found += map(adjust, search.rank(search.propose_stretched(ranked[:2]))[:_ADJUSTED])
    if not (matches := [each for each in found if each.is_match]):
        return None
    best_rank = max(each.agreement.rank for each in matches)
    tied = [each for each in matches if each.agreement.rank >= _TIE * best_rank]
    best = max(tied, key=lambda each: (sum(map(eq, each.span, WHOLE)), each.agreement.rank))
    if not (shared := _shared_edges(picture, frame, best.span)):
        return None
    # Spans that differ only in a plain part of the picture, where there is nothing to aim at, are no rivals.
    distances = (_distance(_part(each.span, shared), _part(best.span, shared), frame) for each in tied)
    return best if max(distances) <= _SAME_PLACE_PIXELS else None


def _shared_edges(picture: MaskedPicture, frame: Image.Image, span: PictureSpan) -> PictureSpan | None:
    """Returns the part of the picture, in fractions of it, in which it has edges in common with the frame.

    The result is None if they are too close together on one axis to fix its scale: a single line fits at any scale.
    """
    picture = at_frame_scale(picture, frame, span)
    if not (overlap := find_overlap(picture.grey, frame, span)):
        return None
    actual, expected = picture.cropped(overlap.in_picture), overlap.render(frame)
    least_spread = 0 if span.has_nearly_all else _MIN_EDGE_SPREAD
    extents = []
    for axis, (one, other) in enumerate([(actual, expected), (actual.transposed(), expected.transpose(_TRANSPOSE))]):
        shared = ImageChops.lighter(*map(ImageChops.darker, _slopes(one.grey), _slopes(other)))
        edges = one.without_drawings(shared).point(lambda slope: slope > _MIN_SLOPE).getbbox()
        if not edges or edges[2] - edges[0] < least_spread * other.width:
            return None
        extents.append(Extent(*((overlap.in_picture[axis] + at) / picture.grey.size[axis] for at in edges[::2])))
    return _join(0, *extents)


def _part(span: PictureSpan, part: PictureSpan) -> PictureSpan:
    """Returns the span of a part of a picture, which is given in fractions of the picture."""
    left, right = (span.left + at * span.width for at in (part.left, part.right))
    top, bottom = (span.top + at * span.height for at in (part.top, part.bottom))
    return PictureSpan(left, top, right, bottom)


class _SpanSearch:
    """Proposes and ranks spans that are right to within a few pixels. Axis 0 is horizontal."""

    def __init__(self, picture: MaskedPicture, frame: Image.Image) -> None:
        self._unscaled = picture.grey.width / frame.width, picture.grey.height / frame.height
        """The picture's lengths if it was not resized."""
        picture, self._frame = picture.resized(size_within(picture.grey, _VOTING_SIZE)), shrink(frame, _VOTING_SIZE)
        self._thumbnail = picture.resized(size_within(picture.grey, _RANKING_SIZE))
        self._axes = (
            AxisVotes(picture, self._frame),
            AxisVotes(picture.transposed(), self._frame.transpose(_TRANSPOSE)),
        )

    def propose_usual(self) -> Iterator[PictureSpan]:
        """Yields spans that scale both axes nearly alike, and have all of one axis with at most a narrow margin."""
        yield WHOLE
        for axis in (0, 1):
            lengths = self._lengths(1 - axis, 1, _MAX_MARGINS)
            for across in (Extent(0, 1), *self._best(1 - axis, self._axes[1 - axis].by_profile(lengths))[:3]):
                length = self._unstretched_length(axis, across)
                nearby = self._lengths(axis, length / _SLIGHT_STRETCH, length * _SLIGHT_STRETCH)
                proposals = self._axes[axis].by_rows(across, [length, *nearby])
                for proposal in proposals[:1] + sorted(proposals[1:])[-1:]:
                    yield _join(axis, proposal.extent, across)

    def propose(self) -> Iterator[PictureSpan]:
        """Yields spans that scale both axes alike, and spans that join the likeliest extents of each axis."""
        yield WHOLE
        yield from (_join(0, x, y) for x in self._extents[0][:_CROSSED] for y in self._extents[1][:_CROSSED])
        for axis in (0, 1):
            completed = [
                (proposal.votes, _join(axis, proposal.extent, across))
                for across in self._extents[1 - axis]
                for proposal in self._axes[axis].by_rows(across, [self._unstretched_length(axis, across)])
            ]
            yield from (span for _, span in sorted(completed, reverse=True)[: _RANKED // 2])

    def propose_stretched(self, nearest: list[PictureSpan]) -> Iterator[PictureSpan]:
        """Yields spans that keep one axis of a span in `nearest`, or a likely extent, and scale the other freely."""
        for axis in (0, 1):
            kept = [Extent(span.left, span.right) if axis else Extent(span.top, span.bottom) for span in nearest]
            for across in _distinct([*kept, *self._extents[1 - axis][:3]], self._frame.size[1 - axis]):
                length = self._unstretched_length(axis, across)
                lengths = self._lengths(axis, length / _MAX_STRETCH, length * _MAX_STRETCH)
                for extent in self._best(axis, self._axes[axis].by_rows(across, lengths))[:3]:
                    yield _join(axis, extent, across)
                    # With this axis known, the other can be found more surely than from its profile.
                    lengths = self._lengths(1 - axis, across.length / _SLIGHT_STRETCH, across.length * _SLIGHT_STRETCH)
                    for other in self._best(1 - axis, self._axes[1 - axis].by_rows(extent, lengths))[:1]:
                        yield _join(axis, extent, other)

    def rank(self, spans: Iterable[PictureSpan]) -> list[PictureSpan]:
        """Returns the spans, the best first, without any that is close to a better one or far worse than the best."""
        ranks = {}
        for span in dict.fromkeys(spans):
            thumbnail = at_frame_scale(self._thumbnail, self._frame, span, 0.7)
            ranks[span] = measure_agreement(thumbnail, self._frame, span).rank
        ranked: list[PictureSpan] = []
        least = _CONTENDER * max(ranks.values(), default=0)
        for span in sorted(ranks, key=lambda span: -ranks[span]):
            if ranks[span] > least and all(_distance(span, better, self._frame) > 2 for better in ranked):
                ranked.append(span)
        return ranked

    @cached_property
    def _extents(self) -> list[list[Extent]]:
        return [self._likely_extents(axis) for axis in (0, 1)]

    def _likely_extents(self, axis: int) -> list[Extent]:
        lengths = [self._unscaled[axis]] if self._unscaled[axis] <= _MAX_LENGTH else []
        unscaled = [proposal.extent for proposal in self._axes[axis].by_profile(lengths)]
        scaled = self._best(axis, self._axes[axis].by_profile(self._lengths(axis, _MIN_LENGTH, _MAX_LENGTH)))
        return [*unscaled, Extent(0, 1), *scaled[:_PROPOSALS_PER_AXIS]]

    def _best(self, axis: int, proposals: list[VotedExtent]) -> list[Extent]:
        best = sorted(proposals, reverse=True)[: 2 * _PROPOSALS_PER_AXIS]
        return _distinct([proposal.extent for proposal in best], self._frame.size[axis])

    def _unstretched_length(self, axis: int, across: Extent) -> float:
        return min(_MAX_LENGTH, across.length * self._unscaled[axis] / self._unscaled[1 - axis])

    def _lengths(self, axis: int, least: float, most: float) -> Iterator[float]:
        """Yields lengths so close together that one of them puts every edge within a pixel of its place."""
        length = max(least, _MIN_LENGTH)
        while length <= min(most, _MAX_LENGTH):
            yield length
            length += max(1, length) * min(1.5, 0.5 + 2 * length) / self._frame.size[axis]


def _join(axis: int, along: Extent, across: Extent) -> PictureSpan:
    x, y = (across, along) if axis else (along, across)
    return PictureSpan(x.start, y.start, x.end, y.end)


def _distinct(extents: list[Extent], pixels: int) -> list[Extent]:
    """Drops each extent that is within a pixel of an earlier one."""
    kept: list[Extent] = []
    for extent in extents:
        if all(max(abs(extent.start - start), abs(extent.end - end)) * pixels > 1 for start, end in kept):
            kept.append(extent)
    return kept


def _distance(one: PictureSpan, other: PictureSpan, frame: Image.Image) -> float:
    """Returns the largest distance between two corresponding edges, in the frame's pixels."""
    return max(abs(a - b) * side for a, b, side in zip(one, other, frame.size * 2, strict=True))


def _adjust(picture: MaskedPicture, frame: Image.Image, span: PictureSpan) -> Alignment:
    """Moves the edges of a nearly right span to where they fit best."""
    picture = at_frame_scale(picture, frame, span)
    transposed = picture.transposed(), frame.transpose(_TRANSPOSE)
    error = max(1, max(frame.size) / _VOTING_SIZE)
    for step in (error, 0.5):
        x = _adjust_horizontally(picture, frame, span, step)
        y = _adjust_horizontally(*transposed, PictureSpan(span.top, x.start, span.bottom, x.end), step)
        span = _join(0, x, y)
    found = check_span(picture, frame, span)
    for simpler in _simpler_spans(span, frame):
        if (other := check_span(picture, frame, simpler)).agreement.kept >= found.agreement.kept - _SIMPLER_MAY_LOSE:
            return other
    return found


def _simpler_spans(span: PictureSpan, frame: Image.Image) -> list[PictureSpan]:
    """Returns nearby spans whose edges are those of the frame, or else whole pixels, as they are in most harnesses."""
    sides = frame.size * 2
    rounded = [round(edge * side) / side for edge, side in zip(span, sides, strict=True)]
    spans = dict.fromkeys(
        PictureSpan(
            *(
                own if abs(edge - own) * side <= reach else edge
                for edge, own, side in zip(rounded, WHOLE, sides, strict=True)
            )
        )
        for reach in _SNAPPING_PIXELS
    )
    return [simpler for simpler in spans if min(simpler.width, simpler.height) > 0]


def _adjust_horizontally(picture: MaskedPicture, frame: Image.Image, span: PictureSpan, step: float) -> Extent:
    """Moves the left and right edges by `step` frame pixels while that improves the fit, then by smaller steps."""
    if not (overlap := find_overlap(picture.grey, frame, span, inset=3 * step)):
        return Extent(span.left, span.right)
    left, top, right, bottom = overlap.in_frame
    size = overlap.size[0], min(_BANDS, overlap.size[1])
    part = picture.cropped(overlap.in_picture)
    part = part.resized(size, Image.Resampling.BOX)
    actual = [*map(part.without_drawings, _slopes(part.grey))]
    bands = frame.resize((frame.width, size[1]), Image.Resampling.BOX, (0, top, frame.width, bottom))
    actual_total = sum(map(total, actual))
    fits: dict[tuple[float, float], float] = {}

    def fit(edges: tuple[float, float]) -> float:
        """Returns the share of their slopes that the two images have in common."""
        if not 0 <= edges[0] < edges[1] <= frame.width:
            return -1
        if edges not in fits:
            rendered = bands.resize(size, Image.Resampling.BICUBIC, (edges[0], 0, edges[1], size[1]))
            expected = [*map(part.without_drawings, _slopes(rendered))]
            common = sum(map(total, map(ImageChops.darker, actual, expected)))
            fits[edges] = common / (1 + actual_total + sum(map(total, expected)))
        return fits[edges]

    for move in (step, step / 2, step / 4):
        for _ in range(6):
            # The present edges come first, and so win a tie.
            best = max(((left + a, right + b) for a in (0, -move, move) for b in (0, -move, move)), key=fit)
            if best == (left, right):
                break
            left, right = best
    per_pixel = (right - left) / size[0] / frame.width
    start = left / frame.width - overlap.in_picture[0] * per_pixel
    return Extent(start, start + picture.grey.width * per_pixel)


def _slopes(image: Image.Image) -> tuple[Image.Image, Image.Image]:
    """Returns by how much the grey level rises, and by how much it falls, over two pixels."""
    before, after = image.copy(), image.copy()
    before.paste(image, (1, 0))
    after.paste(image, (-1, 0))
    return ImageChops.subtract(after, before, offset=-1), ImageChops.subtract(before, after, offset=-1)
