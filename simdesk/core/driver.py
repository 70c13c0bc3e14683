"""The one protocol through which every harness reaches every desktop."""

from typing import Literal, Protocol

from msgspec import Struct

from simdesk.core.actions import Input
from simdesk.core.geometry import Point, Rect


class Node(Struct, frozen=True, omit_defaults=True):
    """One element of an accessibility tree. A tree is a flat list, parents first."""

    id: str
    role: str
    name: str
    bounds: Rect
    parent: str | None = None
    within: tuple[str, ...] = ()
    """The names of its ancestors, the window's first."""
    value: str = ""
    focused: bool = False
    selected: bool = False
    """Of an item: it is chosen. Of a text box: all of its text is selected."""
    enabled: bool = True

    @property
    def center(self) -> Point:
        return self.bounds.center


class Receipt(Struct, frozen=True, omit_defaults=True):
    """What a driver says became of an action."""

    effect: Literal["applied", "not_applied", "partial", "unknown"]
    code: str = ""
    """Set when the driver reports a failure."""
    message: str = ""


APPLIED = Receipt("applied")


class Driver(Protocol):
    @property
    def area(self) -> Rect:
        """What a screenshot covers, in the coordinates that input takes."""

    @property
    def pointer(self) -> Point: ...

    def act(self, action: Input) -> Receipt: ...

    def wait(self, seconds: float) -> None: ...

    def screenshot(self) -> bytes:
        """A PNG."""

    def tree(self) -> list[Node]: ...
