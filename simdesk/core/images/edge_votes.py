"""Proposes where a picture may lie on one axis of a frame, by letting the picture's edges vote.

An edge is a step in grey level between two neighbouring pixels, and is either rising or falling. For one scale, each
edge of the picture votes for every offset that puts it on an edge of the same direction in the frame. Padding and
drawings add edges too, but their votes scatter.

A row of the frame's edges is packed into one integer, 16 bits for each pixel. Shifting and adding such integers counts
the votes for all offsets at once.
"""

import math
import re
import sys
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from PIL import Image, ImageChops, ImageFilter

from simdesk.core.images.drawings import MaskedPicture

_MIN_STEP = 7
"""A smaller step in grey level is no edge."""
_IS_EDGE = [0] * _MIN_STEP + [255] * (256 - _MIN_STEP)
_EDGE_WEIGHT = [min(255, 8 * max(0, step - 3)) for step in range(256)]
"""Strong edges all weigh the same, so that a black grid does not outweigh a grey border."""
_PROFILE_PEAKS, _SAMPLED_EDGES = 36, 90
"""How many votes each direction has: in the sum of all rows, and in single rows."""
_VOTE_BITS, _ZERO_VOTES = 16, 1 << 15
"""A count may be negative, so `_ZERO_VOTES` is added before it is unpacked."""
_LARGEST_VOTE = 127


class Extent(NamedTuple):
    """Where a picture starts and ends on one axis, as fractions of the frame."""

    start: float
    end: float

    @property
    def length(self) -> float:
        return self.end - self.start


class VotedExtent(NamedTuple):
    votes: float
    extent: Extent


_Voter = tuple[float, int]
"""The position of an edge as a fraction of the picture's width, and the packed row of the frame that it may lie in."""


class AxisVotes:
    """Holds the edges along the rows of a grey picture and frame. For the vertical axis, pass both transposed."""

    def __init__(self, picture: MaskedPicture, frame: Image.Image) -> None:
        self._picture_size, (self._width, self._height) = picture.grey.size, frame.size
        self._picture_steps = [picture.without_drawings(steps) for steps in _steps(picture.grey)]
        self._frame_steps = _steps(frame)

    def by_profile(self, lengths: Iterable[float]) -> list[VotedExtent]:
        """Returns the best offset for each of the picture's possible lengths, from the sums of all rows."""
        voters = [
            ((x + 0.5) / self._picture_size[0], row)
            for picture_steps, frame_steps in zip(self._picture_steps, self._frame_steps, strict=True)
            for row in [_pack_profile(_profile(frame_steps))]
            for x in _peaks(_profile(picture_steps))
        ]
        return [*self._count(voters, lengths)]

    def by_rows(self, across: Extent, lengths: Iterable[float]) -> list[VotedExtent]:
        """Like `by_profile`, but compares single rows, given the picture's extent on the other axis."""
        start, length = across.start * self._height, across.length * self._height
        voters = [
            (x, rows[int(row)])
            for edges, rows in zip(self._sampled_edges, self._packed_rows, strict=True)
            for x, y in edges
            if 0 <= (row := start + y * length) < self._height
        ]
        return [*self._count(voters, lengths)]

    @cached_property
    def _sampled_edges(self) -> list[list[tuple[float, float]]]:
        """For each direction, the positions of evenly chosen edges, as fractions of the picture."""
        width, height = self._picture_size
        sampled = []
        for steps in self._picture_steps:
            runs = [found.span() for found in re.finditer(b"\xff+", steps.point(_IS_EDGE).tobytes())]
            chosen = runs[:: max(1, math.ceil(len(runs) / _SAMPLED_EDGES))]
            sampled.append([((a + b) / 2 % width / width, (a // width + 0.5) / height) for a, b in chosen])
        return sampled

    @cached_property
    def _packed_rows(self) -> list[list[int]]:
        """For each direction and row of the frame, how much more of an edge each pixel is than those around it."""
        packed = []
        for steps in self._frame_steps:
            near = (
                steps.point(_IS_EDGE).filter(ImageFilter.BoxBlur(1)).point(lambda level: min(_LARGEST_VOTE, level * 2))
            )
            around = near.filter(ImageFilter.BoxBlur((6, 0)))
            packed.append([one - other for one, other in zip(_pack_rows(near), _pack_rows(around), strict=True)])
        return packed

    def _count(self, voters: Sequence[_Voter], lengths: Iterable[float]) -> Iterator[VotedExtent]:
        for length in lengths if voters else ():
            pixels = length * self._width
            reach = math.ceil(pixels)
            # Edges that fall on one pixel of the frame vote once. The rows are long, so they are told apart by `id`.
            shifts = {(reach - round(x * pixels), id(row)): row for x, row in voters}
            count = self._width + reach + 1
            packed = int.from_bytes(_ZERO_VOTES.to_bytes(2) * count)
            packed += sum(row << _VOTE_BITS * shift for (shift, _), row in shifts.items())
            votes = array("H", packed.to_bytes(2 * count, "little"))
            if sys.byteorder == "big":
                votes.byteswap()
            most = max(votes)
            start = (votes.index(most) - reach) / self._width
            # Chance alone gives a count that grows with the square root of the number of voters.
            yield VotedExtent((most - _ZERO_VOTES) / math.sqrt(len(shifts)), Extent(start, start + length))


def _steps(image: Image.Image) -> tuple[Image.Image, Image.Image]:
    """Returns by how much the grey level rises, and by how much it falls, from the left neighbour of each pixel."""
    neighbours = image.copy()
    neighbours.paste(image, (1, 0))
    return ImageChops.subtract(image, neighbours), ImageChops.subtract(neighbours, image)


def _profile(steps: Image.Image) -> list[float]:
    """Returns how much each column stands out from its neighbours by its edges."""
    means = steps.point(_EDGE_WEIGHT).convert("F").resize((steps.width, 1), Image.Resampling.BOX)
    roots = [math.sqrt(mean) for mean in array("f", means.tobytes())]
    return [root - sum(roots[max(0, x - 5) : x + 6]) / 11 for x, root in enumerate(roots)]


def _peaks(profile: list[float]) -> list[int]:
    peaks = [x for x in range(1, len(profile) - 1) if max(0.3, profile[x - 1]) < profile[x] >= profile[x + 1]]
    return sorted(peaks, key=lambda x: -profile[x])[:_PROFILE_PEAKS]


def _pack_profile(profile: list[float]) -> int:
    """Packs a profile. Its peaks are widened by a pixel, since the lengths that are tried are not exact."""
    levels = [math.copysign(math.sqrt(abs(value)), value) for value in profile]
    widened = (level + sum(levels[max(0, x - 1) : x + 2]) for x, level in enumerate(levels))
    return sum(round(8 * level) << _VOTE_BITS * x for x, level in enumerate(widened))


def _pack_rows(image: Image.Image) -> list[int]:
    wide = bytearray(2 * image.width * image.height)
    wide[::2] = image.tobytes()
    length = 2 * image.width
    return [int.from_bytes(wide[start : start + length], "little") for start in range(0, len(wide), length)]
