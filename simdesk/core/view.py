"""What a screenshot shows, for a model that cannot look at pixels."""

from msgspec import Struct

from simdesk.core.driver import Node
from simdesk.core.geometry import Size

MASK = "•"
"""Stands for each character of a password."""


class View(Struct, frozen=True):
    mark: str
    size: Size
    """The screenshot's, in pixels."""
    nodes: tuple[Node, ...]
    """Those that can be seen. Their bounds are an uncovered part of each, in the screenshot's pixels."""
    time: float = 0.0
    """When it was last captured."""
