"""Every event at a harness's ports, in order."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from simdesk.core.actions import Input, Wait
from simdesk.core.case import Case
from simdesk.core.conversation import Image
from simdesk.core.driver import APPLIED, Receipt
from simdesk.core.exchange import Exchange
from simdesk.core.gallery import Gallery
from simdesk.core.geometry import Point, Rect


class _Event(Struct, frozen=True, tag=str.lower, omit_defaults=True):
    time: float


class Dispatch(_Event, frozen=True):
    """What the harness told the desktop to do, in the desktop's coordinates."""

    action: Input | Wait
    pointer: Point | None = None
    """Where the pointer was beforehand."""
    receipt: Receipt = APPLIED


class Capture(_Event, frozen=True):
    image: Image
    area: Rect
    """What it shows, in the desktop's coordinates."""


class Divergence(_Event, frozen=True):
    """From here on, the recorded replies answer screens other than the real ones."""

    request: int


class Limitation(_Event, frozen=True):
    """The harness needed something that simdesk does not simulate. What follows is not held against it."""

    reason: str


Event = Exchange | Dispatch | Capture | Divergence | Limitation

EndingKind = Literal["finished", "crashed", "hung", "runaway", "exhausted", "interrupted", "cut"]


class Ending(Struct, frozen=True, omit_defaults=True):
    kind: EndingKind
    detail: str = ""
    output: str = ""
    """The last lines that the harness printed."""
    score: float | None = None
    """None if the goals are unknown."""
    unmet: tuple[str, ...] = ()


Evidence = Literal["wire", "screen", "input"]


@dataclass
class Trace:
    case: Case
    events: list[Event] = field(default_factory=list)
    gallery: Gallery = field(default_factory=Gallery)
    ending: Ending = field(default_factory=lambda: Ending("cut"))
    lacks: tuple[Evidence, ...] = ()
    """What a log did not keep: requests as sent, the images in them, or the input given to the desktop."""
    notices: tuple[str, ...] = ()

    @property
    def exchanges(self) -> list[Exchange]:
        return [event for event in self.events if isinstance(event, Exchange)]

    @property
    def answered(self) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.reply]

    def frame(self, image: Image) -> str | None:
        identity = self.gallery.identify(image)
        return identity.frame if identity else None
