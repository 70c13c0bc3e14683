"""Describes where a picture lies relative to the frame that it was made from."""

from typing import NamedTuple

from simdesk.core.computer.geometry import Rect

_NEARLY_ALL = 0.8
_NEGLIGIBLE = 0.002
"""The share of a frame by which a span that was found by matching may be wrong."""


class PictureSpan(NamedTuple):
    """The edges of a picture, as fractions of the frame's width and height. Padding lies outside 0 to 1."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def is_cropped(self) -> bool:
        """Whether a noticeable part of the frame is cut off."""
        return max(self.left, self.top, 1 - self.right, 1 - self.bottom) > _NEGLIGIBLE

    @property
    def has_nearly_all(self) -> bool:
        """Whether the picture has most of the frame. There are few such spans, and a harness keeps to one."""
        return (min(self.right, 1) - max(self.left, 0)) * (min(self.bottom, 1) - max(self.top, 0)) >= _NEARLY_ALL

    def within(self, frame: Rect) -> Rect:
        """Returns what the picture spans, in coordinates in which the frame spans `frame`."""
        left, top = round(self.left * frame.width), round(self.top * frame.height)
        right, bottom = round(self.right * frame.width), round(self.bottom * frame.height)
        return Rect(frame.x + left, frame.y + top, right - left, bottom - top)


WHOLE = PictureSpan(0, 0, 1, 1)
"""The span of a picture that is neither padded nor cropped."""


class Placement(NamedTuple):
    """Which frame a picture shows, and where."""

    frame_id: str
    span: PictureSpan
