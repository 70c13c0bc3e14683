"""Defines `ShownFrame`: what a picture in a request lets a model see of a frame."""

from typing import NamedTuple

from msgspec.structs import replace

from simdesk.core.computer.driver import Node
from simdesk.core.computer.geometry import Rect
from simdesk.core.images.store import FrameView

_MIN_VISIBLE_PIXELS = 4
"""If a crop leaves less of a node's width or height, the node cannot be made out."""


class ShownFrame(NamedTuple):
    """A frame, and the part of it that a picture shows."""

    view: FrameView
    span: Rect
    """What the whole picture spans, in the frame's pixels. Padding makes it extend past the frame."""

    @property
    def is_cropped(self) -> bool:
        return self.span.overlap(self.view.size.rect) != self.view.size.rect

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes that the picture shows, each with its bounds cut to the picture, in the frame's pixels."""
        if not self.is_cropped:
            return self.view.nodes
        parts = ((node, node.bounds.overlap(self.span)) for node in self.view.nodes)
        return tuple(
            replace(node, bounds=part)
            for node, part in parts
            if part and (part == node.bounds or min(part.size) >= _MIN_VISIBLE_PIXELS)
        )
