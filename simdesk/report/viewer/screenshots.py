"""Collects a step's screenshots for the viewer, with pins where the model aimed and where the input landed."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

import PIL.Image
from msgspec.structs import replace

from simdesk.core.computer.actions import points_of
from simdesk.core.computer.driver import Operate
from simdesk.core.computer.geometry import Point, Rect
from simdesk.core.images import decoding
from simdesk.core.images.store import ImageStore
from simdesk.core.llm.conversation import Image
from simdesk.core.llm.exchange import Exchange
from simdesk.core.trace.events import InputEvent, ScreenshotEvent, Trace
from simdesk.core.trace.history import history_of
from simdesk.provider.dialects import dialect_in_trace
from simdesk.provider.dialects.dialect import Dialect, full_screenshots
from simdesk.report.viewer.lines import escape_controls
from simdesk.report.viewer.steps import TimelineStep


class Pin(NamedTuple):
    """A point on a screenshot, in fractions of its width and height. A point outside the image is put on its edge."""

    kind: Literal["asked", "done"]
    x: float
    y: float


class MarkedScreenshot(NamedTuple):
    caption: str
    image: Image
    pins: list[Pin]


class SentImageFinder:
    """Finds the image that each request of a trace shows the model, without reading the request's whole history."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._dialects: dict[object, Dialect | None] = {}

    def newest(self, exchange: Exchange) -> list[Image]:
        """Returns the request's newest image of a whole screen, or else its newest zoom, as a list of at most one."""
        request, history = exchange.request, history_of(exchange.number, self._trace)
        if (key := (exchange.dialect, request.api, request.model, request.tools)) not in self._dialects:
            self._dialects[key] = dialect_in_trace(self._trace.case.settings, exchange)
        if history.images_end < len(request.messages):
            request = replace(request, messages=request.messages[: history.images_end])
        return [*islice(full_screenshots(request, self._dialects[key]), 1)] or history.last_image()


def step_screenshots(step: TimelineStep, trace: Trace, sent_images: list[Image]) -> list[MarkedScreenshot]:
    """Returns each device's screen as the step begins, the request's image if that differs, and later screenshots.

    Devices that got input come first. The main device has the name "", and only its screen shows the model's aim.
    """
    input_events = step.of(InputEvent)
    devices_with_input = {event.device for event in input_events}
    screenshots = []
    for capture in sorted(step.latest_screenshots.values(), key=lambda event: event.device not in devices_with_input):
        asked = [] if capture.device else _asked_pins(step, capture.area)
        done = [pin for event in input_events for pin in _done_pins(event, capture.device, capture.area, step)]
        screenshots.append(_captioned("before" if step.exchange else "last", capture, asked + done))
    for image in sent_images:
        # An image without a length is from a log that leaves the images out of its requests, so it adds nothing.
        if not any(_is_same_frame(image, shown.image, trace.images) or not image.length for shown in screenshots):
            area = step.latest_screenshots[""].area if "" in step.latest_screenshots else trace.case.scenario.area
            done = [pin for event in input_events for pin in _done_pins(event, "", area, step)]
            caption = "as logged" if "requests" in trace.lacks else "as sent"
            screenshots.append(MarkedScreenshot(caption, image, _asked_pins(step, image.size.rect) + done))
    screenshots += _later_screenshots(step)
    if "input" in trace.lacks:
        # This log's input is inferred from what was asked, so it would always seem to land where the model aimed.
        return [shown._replace(pins=[pin for pin in shown.pins if pin.kind == "asked"]) for shown in screenshots]
    return screenshots


def _later_screenshots(step: TimelineStep) -> list[MarkedScreenshot]:
    """Returns the screenshots taken during the step.

    A program looks and acts many times in one step, so each screenshot has pins for the input that followed it.
    """
    screenshots = []
    newest_by_device: dict[str, tuple[Rect, list[Pin]]] = {}
    for event in step.events:
        if isinstance(event, ScreenshotEvent):
            screenshots.append(_captioned("after" if step.exchange else "first", event, []))
            newest_by_device[event.device] = event.area, screenshots[-1].pins
        elif isinstance(event, InputEvent) and event.device in newest_by_device:
            area, pins = newest_by_device[event.device]
            pins.extend(_done_pins(event, event.device, area, step))
    return screenshots


def _captioned(when: str, capture: ScreenshotEvent, pins: list[Pin]) -> MarkedScreenshot:
    return MarkedScreenshot(escape_controls(f"{capture.device} {when}".strip()), capture.image, pins)


def _is_same_frame(one: Image, other: Image, store: ImageStore) -> bool:
    """Whether two images show the same frame, as far as can be told without decoding them."""
    first, second = store.identities.get(one.key), store.identities.get(other.key)
    return one.key == other.key or bool(first and second and first.frame_id == second.frame_id)


def _asked_pins(step: TimelineStep, default_space: Rect) -> list[Pin]:
    if not (exchange := step.exchange):
        return []
    space = (exchange.space or default_space.size).rect
    return [Pin("asked", *_as_fractions(point, space)) for action in exchange.actions for point in points_of(action)]


def _done_pins(event: InputEvent, device: str, area: Rect, step: TimelineStep) -> Iterator[Pin]:
    if event.device == device and event.receipt.effect != "not_applied":
        yield from (Pin("done", *_as_fractions(point, area)) for point in _landing_points(event, step))


def _landing_points(event: InputEvent, step: TimelineStep) -> list[Point]:
    """Returns where on the desktop the input took effect."""
    action = event.action
    if isinstance(action, Operate):
        node = step.find_node(action.node, event.device)
        return [node.center] if node else []
    if event.background:
        # The points of background input are relative to its window.
        window = step.find_node(event.window, event.device)
        return [Point(window.bounds.x + x, window.bounds.y + y) for x, y in points_of(action)] if window else []
    # An action whose `at` is None acts where the pointer is.
    at_pointer = [event.pointer] if event.pointer and getattr(action, "at", ()) is None else []
    return at_pointer + points_of(action)


def _as_fractions(point: Point, area: Rect) -> Iterator[float]:
    for offset, length in ((point.x - area.x, area.width), (point.y - area.y, area.height)):
        yield round(min(max(offset, 0), length) / (length or 1), 5)


def decode_or_explain(image: Image, store: ImageStore) -> PIL.Image.Image | str:
    """Returns the decoded image, or a sentence that says why it cannot be shown."""
    if (data := store.data.get(image.key)) is None:
        return "The trace does not hold this image."
    is_too_large = image.size.width * image.size.height > decoding.MAX_PIXELS
    return decoding.decode_rgb(data) or ("This image is too large." if is_too_large else "This image cannot be read.")
