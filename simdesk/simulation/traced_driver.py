"""Implements the `Driver` that a harness uses in a simulation, which injects faults and traces every call."""

from collections import deque
from dataclasses import dataclass

from msgspec.structs import replace

from simdesk.core.computer.actions import Input, Press, Type, Wait
from simdesk.core.computer.clock import Clock
from simdesk.core.computer.driver import Operate, Receipt, Tree
from simdesk.core.computer.geometry import Point, Rect, Size, project
from simdesk.core.images.png import pad_png
from simdesk.core.images.store import FrameView
from simdesk.core.trace.events import (
    ELEMENT_FACES,
    ClipboardEvent,
    InputEvent,
    ScreenshotEvent,
    Trace,
    TreeEvent,
    Unsupported,
)
from simdesk.desktop.device import Device
from simdesk.desktop.recorded_screen import RecordedScreen
from simdesk.simulation.faults.driver import FaultInjector
from simdesk.simulation.limits import EpisodeLimits

_MAX_TYPED = 10_000
"""One event holds this many characters at most, so that endless typing still meets the limit on calls."""


@dataclass(frozen=True)
class TracedDriver:
    """Wraps one device. Each call is counted against the limits, passed through the fault injector and recorded."""

    name: str
    """The device's name, which is empty for the scenario's first device."""
    device: Device | RecordedScreen
    clock: Clock
    trace: Trace
    limits: EpisodeLimits
    injector: FaultInjector
    views: dict[str, FrameView]
    """What was visible in each captured frame, by its frame mark. The scripted model reads this table."""
    tree_views: deque[tuple[Tree, FrameView]]
    """The latest trees of the first device, each with what was visible when it was read."""

    @property
    def area(self) -> Rect:
        return self.device.area

    @property
    def resolution(self) -> Size:
        return self.device.resolution

    @property
    def pointer(self) -> Point:
        return self.device.pointer

    def act(self, action: Input | Operate, window: str = "", background: bool = False) -> Receipt:
        self.limits.count_call()
        start_time = self.clock.now
        pointer = self.pointer
        events = self.trace.events
        event_index = len(events)
        device = self.device
        names_element = isinstance(action, Operate) or self.trace.face in ELEMENT_FACES
        element = device.element_reached_by(action) if names_element and isinstance(device, Device) else None
        receipt = self.injector.act(self.device, action, window, background)
        if isinstance(action, Press) and action.seconds and receipt.effect != "not_applied":
            self.device.wait(action.seconds)
        # In the trace, the input comes before the events that it triggered, such as a stop by the user.
        event = InputEvent(start_time, action, pointer, receipt, window, background, self.name, element=element)
        events.insert(event_index, event)
        # A window captured from a real app has no record of this action, which is not the harness's fault.
        if receipt.code == "NOT_CAPTURED":
            events.append(Unsupported(self.clock.now, receipt.message, lost_action=False))
        return receipt

    def try_typing_on(self, text: str) -> bool:
        """Adds text to the latest event if that typed into the same element, and returns whether it did.

        A browser delivers a text key by key, whereas limits and faults apply to the whole.
        """
        match self.trace.events[-1:], self.device:
            case [InputEvent(action=Type(typed)) as last], Device() as device if (
                last.element and len(typed) < _MAX_TYPED
            ):
                if last.element == device.element_reached_by(Type(text)) and not self.limits.ending:
                    self.trace.events[-1] = replace(last, action=Type(typed + text))
                    device.act(Type(text))
                    return True
        return False

    def wait(self, seconds: float) -> None:
        self.limits.count_call()
        self.trace.events.append(InputEvent(self.clock.now, Wait(seconds), device=self.name))
        self.device.wait(seconds)

    def copy(self, text: str) -> None:
        """Puts text on the device's clipboard."""
        self.limits.count_call()
        self.device.clipboard = text
        self.trace.events.append(ClipboardEvent(self.clock.now, text))

    def screenshot(self) -> bytes:
        self.limits.count_call()
        png = self.injector.screenshot(self.device)
        # A fault may have substituted a black or an old image, which must not be registered as the current frame.
        is_current_frame = isinstance(self.device, Device) and png is self.device.screenshot()
        png = pad_png(png, self.injector.padded_screenshot_bytes)
        self.record_frame(png, is_current_frame)
        return png

    def record_frame(self, png: bytes, is_current_frame: bool = True) -> None:
        """Records a picture of the screen that the harness has got, or that a browser has shown it."""
        image = self.trace.images.add(png)
        if is_current_frame and isinstance(self.device, Device):
            # The canvas knows the image's pixel hash and frame mark, which saves decoding it later.
            self.trace.images.identities[image.key] = self.device.canvas.identity
            view = self._view(self.device)
            self.views[view.mark] = replace(view, pointer=project(self.pointer, self.area, view.size.rect))
        self.trace.events.append(ScreenshotEvent(self.clock.now, image, self.area, self.name))

    def tree(self) -> Tree:
        self.limits.count_call()
        tree = self.injector.tree(self.device)
        self.record_tree(tree)
        return tree

    def record_tree(self, tree: Tree) -> None:
        if isinstance(self.device, Device) and not self.name:
            self.device.screenshot()  # This redraws the canvas, from which the view is taken.
            self.tree_views.append((tree, self._view(self.device)))
        self.trace.events.append(TreeEvent(self.clock.now, tree, self.name))

    def _view(self, device: Device) -> FrameView:
        return replace(
            device.view(has_scrolled_away=self.trace.face == "browser"), time=self.clock.now, face=self.trace.face
        )
