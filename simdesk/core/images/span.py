"""Describes where a picture lies relative to the frame that it was made from."""

from typing import NamedTuple

from simdesk.core.computer.geometry import Rect


class Span(NamedTuple):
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

    def within(self, frame: Rect) -> Rect:
        """Returns what the picture spans, in coordinates in which the frame spans `frame`."""
        left, top = round(self.left * frame.width), round(self.top * frame.height)
        right, bottom = round(self.right * frame.width), round(self.bottom * frame.height)
        return Rect(frame.x + left, frame.y + top, right - left, bottom - top)


WHOLE = Span(0, 0, 1, 1)
"""The span of a picture that is neither padded nor cropped."""


class Placement(NamedTuple):
    """Which frame a picture shows, and where."""

    frame_id: str
    span: Span
