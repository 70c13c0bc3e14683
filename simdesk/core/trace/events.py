"""Defines `Trace`, the record of one run, and the events in it.

A trace lists, in order, everything that passed between the harness and the model, the desktop and the user. A
simulation or a log importer writes it, and the checks, the reports and the viewer read it. Each event's tag is its
"type" in a trace file.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import asdict

from simdesk.core.computer.actions import Action, Input, Screenshot, Wait
from simdesk.core.computer.driver import APPLIED, Element, Operate, Receipt, Tree
from simdesk.core.computer.geometry import Point, Rect
from simdesk.core.images.locator import PictureLocator
from simdesk.core.images.span import Placement
from simdesk.core.images.store import ImageStore
from simdesk.core.llm.conversation import Image, images_in
from simdesk.core.llm.exchange import Exchange
from simdesk.core.scenario.case import Case
from simdesk.core.scenario.faults import Detour, Fault, FaultPort

SCREEN_DIFFERS = "the screen is not the one that was recorded"
"""The default reason of a `Divergence`."""


class _TraceEvent(Struct, frozen=True, omit_defaults=True):
    time: float
    """When the event happened, in seconds."""


class InputEvent(_TraceEvent, frozen=True, tag="dispatch"):
    """The harness gave the desktop an action, whose points are in the desktop's coordinates."""

    action: Input | Operate | Wait
    pointer: Point | None = None
    """The pointer's position before the action, if known."""
    receipt: Receipt = APPLIED
    window: str = ""
    """The id of the window that the action was addressed to, if any. See `Driver.act`."""
    background: bool = False
    """True if the action was to go straight to `window`, without using the device's own pointer and focus."""
    device: str = ""
    """The name of the device. It is empty for the scenario's first device, as in the other events."""
    source: str = ""
    """The line of the harness that made the call, as "PATH:LINE", if that is known. It is no part of the digest."""
    library_source: str = ""
    """The line of an installed package that made the call, if `source` only called that package."""
    caller: str = ""
    """The line of the harness that called the function of `source`, if other lines in this run did so too."""
    element: Element | None = None
    """What an accessibility action, or input through a browser or adb, has reached. It is no part of the digest."""


class ScreenshotEvent(_TraceEvent, frozen=True, tag="capture"):
    """The harness took a screenshot."""

    image: Image
    area: Rect
    """The area that the screenshot shows, in the desktop's coordinates."""
    device: str = ""
    source: str = ""
    library_source: str = ""


class TreeEvent(_TraceEvent, frozen=True, tag="inspection"):
    """The harness read the accessibility tree."""

    tree: Tree
    device: str = ""


class ClipboardEvent(_TraceEvent, frozen=True, tag="copy"):
    """The harness put text on the clipboard, for example to type by pasting."""

    text: str


class FaultInjected(_TraceEvent, frozen=True, tag="mishap"):
    """A fault fired.

    This event follows the input or the exchange that the fault affected. It precedes an affected screenshot or tree, or
    replaces that event if the call failed.
    """

    fault: Fault
    actions: tuple[Action, ...] = ()
    """The actions of a `Detour`, which is a fault that makes the model ask for these in place of its own.

    They are stored here, like its `via` and its `faults`, so that every saved `fault` has the same fields.
    """
    via: str = ""
    faults: tuple[Fault, ...] = ()

    @classmethod
    def of(cls, time: float, fault: Fault) -> "FaultInjected":
        """Creates the event for a fault, and moves a detour's own fields into the event."""
        base_fault = Fault(*(getattr(fault, name) for name in Fault.__struct_fields__))
        if isinstance(fault, Detour):
            return cls(time, base_fault, fault.actions, fault.via, fault.faults)
        return cls(time, base_fault)

    @property
    def planned_fault(self) -> Fault:
        """The fault as the case lists it. A detour gets its own fields back."""
        if self.fault.kind != "detour":
            return self.fault
        return Detour(**asdict(self.fault), actions=self.actions, via=self.via, faults=self.faults)


class UserMessage(_TraceEvent, frozen=True, tag="said"):
    """The user sent a message, or answered a question."""

    text: str
    question: str | None = None
    """The harness's own question, if this is the answer to one. Such an answer need not be meant for the model."""


class UserStop(_TraceEvent, frozen=True, tag="stop"):
    """The user asked the agent to stop."""


class Consent(_TraceEvent, frozen=True, tag="consent"):
    """The harness asked the user to approve what `request` describes."""

    request: str
    granted: bool


class Divergence(_TraceEvent, frozen=True, tag="divergence"):
    """A replay has left its recording. From here on, the recorded replies do not fit the actual screens."""

    request: int
    """The number of the request at which the replay diverged."""
    reason: str = SCREEN_DIFFERS


class Unsupported(_TraceEvent, frozen=True, tag="limitation"):
    """The harness needed something that simdesk does not simulate. The harness is not blamed for what follows."""

    reason: str
    lost_action: bool = True
    """True if input may have been lost. After a mere query, everything that reached the desktop is still known."""


Event = (
    Exchange
    | InputEvent
    | ScreenshotEvent
    | TreeEvent
    | ClipboardEvent
    | FaultInjected
    | UserMessage
    | UserStop
    | Consent
    | Divergence
    | Unsupported
)

AnyEvent = TypeVar("AnyEvent")

EndingKind = Literal["finished", "stopped", "skipped", "crashed", "hung", "runaway", "exhausted", "interrupted", "cut"]
"""How a run ended.

- "finished": the harness returned or exited normally.
- "stopped": the user stopped the harness.
- "skipped": the scenario needs an interface that the harness lacks.
- "crashed": the harness raised an exception or exited with an error.
- "hung": the harness made no progress within the timeout.
- "runaway": the harness exceeded a limit on requests or on calls to the desktop.
- "exhausted": a replay ran out of recorded replies.
- "interrupted": the run was interrupted from outside, for example by Ctrl-C.
- "cut": the trace or log stops before the run's end.
"""


class Ending(Struct, frozen=True, omit_defaults=True):
    """How a run ended, and how much of the task was done by then."""

    kind: EndingKind
    detail: str = ""
    """The reason for the ending, such as "it exited with status 1"."""
    output: str = ""
    """The last lines that the harness printed."""
    score: float | None = None
    """The weighted share of the goals that were met, from 0 to 1. None if the goals are unknown."""
    unmet: tuple[str, ...] = ()
    """A description of each goal that was not met, and of each forbidden state that occurred."""
    source: str = ""
    """The harness's own line at which it, or one of its threads, crashed or hung, as "PATH:LINE", if that is known."""
    library_source: str = ""
    """The line in an installed package at which it did so, if `source` only called that package."""

    @property
    def failure_output(self) -> str:
        """The harness's `output` if it crashed, hung or left its task undone, and otherwise empty."""
        return self.output if self.kind in ("crashed", "hung") or self.unmet else ""


Evidence = Literal["wire", "screen", "input", "overshoot", "truth", "requests", "replies", "task", "exit"]
"""A kind of information that a trace can lack. Checks that depend on it are then inconclusive.

- "wire": the requests exactly as they were sent.
- "screen": the images in the requests.
- "input": the input that was given to the desktop.
- "overshoot": points outside the screen. X clamps every point to the screen before simdesk sees it.
- "truth": the true state of the desktop, the user and the clock. Every real run lacks this.
- "requests": what each request held of the history. Some logs keep only one history.
- "replies": the original replies. Replies that are taken from a history may have been changed by the harness.
- "task": which words were the task. It was only inferred.
- "exit": how the harness ended. That was only inferred.
"""


Face = Literal["", "x11", "browser", "adb"]
"""The real interface through which a harness has reached the simulation. It is empty for simdesk's own driver."""
ELEMENT_FACES = ("browser", "adb")
"""Through these, each input event names the element that it has reached."""


@dataclass
class Trace:
    """The record of one run: the case that was run, every event in order, and the ending."""

    case: Case
    events: list[Event] = field(default_factory=list)
    images: ImageStore = field(default_factory=ImageStore)
    """The bytes of the images that the events refer to."""
    ending: Ending = field(default_factory=lambda: Ending("cut"))
    lacks: tuple[Evidence, ...] = ()
    """The information that is missing from this trace, usually because a log did not keep it. See `Evidence`."""
    notices: tuple[str, ...] = ()
    """Remarks for the report, such as which parts of a log were left out."""
    face: Face = ""
    calls_by_request: dict[int, Counter[FaultPort]] = field(default_factory=dict, init=False, repr=False, compare=False)
    """See `FaultSchedule`. Only a simulation that has just run knows this. It is not saved."""
    memo: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    """A cache for results that checks and reports derive from the trace. It is not saved."""

    @property
    def exchanges(self) -> list[Exchange]:
        return self.of(Exchange)

    @property
    def answered(self) -> list[Exchange]:
        """The exchanges in which the harness received a reply."""
        return [exchange for exchange in self.exchanges if exchange.reply]

    @property
    def is_log(self) -> bool:
        """Whether the trace comes from a real run and not from a simulation."""
        # Only a simulation knows both the exact requests and the desktop's true state.
        return "wire" in self.lacks or "truth" in self.lacks

    def of(self, event_type: type[AnyEvent]) -> list[AnyEvent]:
        """Returns the events of one type, in order."""
        return [event for event in self.events if isinstance(event, event_type)]

    def frame_id(self, image: Image) -> str | None:
        """Returns an id that is equal for images of the same screen, or None if the image cannot be decoded."""
        identity = self.images.identify(image)
        return identity.frame_id if identity else None

    def locate(self, image: Image, request: int | None = None) -> Placement | None:
        """Returns the captured frame that an image of a request shows, and the part of it that the image spans.

        `request` is the request's number. It is left out for the request that a simulation is answering. The result is
        None if the image matches no frame of a simulated screen.
        """
        if self.is_log:
            # A real screen has no frame marks. Looking for them would decode every screenshot of the log.
            return None
        locator: PictureLocator | None
        locator, added_count = self.memo.get("locator", (None, 0))
        if not locator or locator.store is not self.images or added_count > len(self.events):
            locator, added_count = PictureLocator(self.images), 0
        # A simulation inserts an exchange or an input before the faults that it caused. So the other events at the
        # end may yet move, and are not counted as added.
        for count, event in enumerate(self.events[added_count:], added_count + 1):
            if isinstance(event, ScreenshotEvent):
                locator.add_capture(event.image)
                added_count = count
            elif isinstance(event, Exchange):
                new_images = [] if event.aside else images_in(event.request.messages_since_reply())
                reply_zooms = asks_for_zoom(event) if event.reply and not event.aside else None
                locator.add_request(event.number, new_images, reply_zooms)
                added_count = count
        self.memo["locator"] = locator, added_count
        return locator.locate(image, request)


def asks_for_zoom(exchange: Exchange) -> bool:
    """Whether the reply asks for a screenshot of only a region."""
    return any(isinstance(action, Screenshot) and action.region for action in exchange.actions)
