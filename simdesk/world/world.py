"""One episode. Every call that a harness makes passes through here and into the trace."""

import io
from typing import NoReturn

import PIL.Image
from msgspec.structs import replace

from simdesk.core.actions import Input, Wait
from simdesk.core.case import Case, Take
from simdesk.core.clock import Clock
from simdesk.core.conversation import Image, Reply, Text
from simdesk.core.driver import Node, Receipt
from simdesk.core.exchange import Exchange
from simdesk.core.geometry import Point, Rect
from simdesk.core.http import HttpRequest, HttpResponse
from simdesk.core.trace import Capture, Dispatch, Divergence, Ending, Event, Limitation, Trace
from simdesk.core.view import View
from simdesk.desktop.desktop import Desktop
from simdesk.desktop.filmstrip import Filmstrip
from simdesk.models.model import Baffled, Model
from simdesk.models.recorded import Exhausted, RecordedModel
from simdesk.models.scripted import ScriptedModel
from simdesk.provider.endpoint import Endpoint, prompt_of, respond
from simdesk.wire.apis import api_at

MAX_CALLS_BETWEEN_REQUESTS = 1000


class EpisodeOver(BaseException):
    """The world takes no more calls. No `Exception`, so that a harness's retry loop cannot swallow it."""


class World:
    """A driver to its harness, and the vendor's endpoint too."""

    def __init__(self, case: Case) -> None:
        self.case, self.clock = case, Clock()
        self.trace = Trace(case)
        self.stopped: Ending | None = None
        """Why the world ended the episode, if it did."""
        self._endpoint = Endpoint(self.trace.gallery)
        self._views: dict[str, View] = {}
        self._marks_met: set[str] = set()
        self._idle_requests = self._calls_since_request = 0
        self._diverged = False
        scenario, recording = case.scenario, case.recording
        self.desktop: Desktop | Filmstrip
        if recording and not scenario.windows:
            opening = recording.images.get(recording.opening) or _blank(scenario.screen)
            self.desktop = Filmstrip(scenario.screen, opening, self.clock)
        else:
            self.desktop = Desktop(scenario, self.clock)
        self._model: Model = (
            RecordedModel(recording.takes, scenario.task, self._follow)
            if recording
            else ScriptedModel(scenario, self._see)
        )

    # The driver.

    @property
    def area(self) -> Rect:
        return self.desktop.area

    @property
    def pointer(self) -> Point:
        return self.desktop.pointer

    def act(self, action: Input) -> Receipt:
        self._count_call()
        pointer = self.pointer
        receipt = self.desktop.act(action)
        self._record(Dispatch(self.clock.now, action, pointer, receipt))
        return receipt

    def wait(self, seconds: float) -> None:
        self._count_call()
        self._record(Dispatch(self.clock.now, Wait(seconds)))
        self.clock.advance(seconds)

    def screenshot(self) -> bytes:
        self._count_call()
        png = self.desktop.screenshot()
        if isinstance(self.desktop, Desktop):
            view = self.desktop.view()
            self._views[view.mark] = view
        self._record(Capture(self.clock.now, self.trace.gallery.add(png), self.area))
        return png

    def tree(self) -> list[Node]:
        self._count_call()
        return self.desktop.tree()

    def cannot(self, reason: str) -> None:
        self._record(Limitation(self.clock.now, reason))

    # The provider.

    def answer(self, call: HttpRequest) -> HttpResponse:
        self._require_open()
        if call.method != "POST" or not (api := api_at(call.path)):
            if call.method == "POST":
                self.cannot(f"simdesk does not serve POST {call.path}")
            return HttpResponse(404, b'{"error": {"message": "simdesk serves no such route"}}')
        screen = self._screen()
        self._count_request(screen)
        exchange = replace(self._endpoint.receive(api, call, self.clock.now), screen=screen)
        try:
            if not exchange.rejection:
                exchange = self._endpoint.complete(exchange, self._reply(exchange))
        finally:
            self._record(exchange)
        self.clock.advance(self.case.settings.model_seconds)
        return respond(exchange)

    def _reply(self, exchange: Exchange) -> Reply:
        try:
            return self._model(prompt_of(exchange))
        except Baffled as error:
            self.cannot(str(error))
            return Reply((Text(f"I cannot go on: {error}."),))
        except Exhausted:
            self._stop(Ending("exhausted", f"the recording has no reply left for request {exchange.number}"))

    def _see(self, image: Image) -> View | None:
        return self._views.get(self.trace.frame(image) or "")

    def _screen(self) -> str:
        if isinstance(self.desktop, Filmstrip):
            return ""
        self.desktop.screenshot()
        return self.desktop.canvas.mark

    def _follow(self, take: Take, request: int) -> None:
        self._idle_requests = 0
        if isinstance(self.desktop, Filmstrip) and self.case.recording:
            acts = any(isinstance(action, Input) for asked in take.asked for action in asked.actions)
            self.desktop.cue([self.case.recording.images[key] for key in take.screenshots], after_input=acts)
        elif not self._diverged and take.screen not in ("", self._screen()):
            self._diverged = True
            self._record(Divergence(self.clock.now, request))

    # The episode.

    def finish(self, ending: Ending) -> Trace:
        """Close the trace. The world's own reason for stopping comes before the harness's."""
        ending = self.stopped = replace(self.stopped or ending, output=ending.output)
        if goals := self.case.scenario.goals:
            nodes = self.desktop.tree()
            unmet = [goal for goal in goals if not goal.met(nodes)]
            score = 1 - sum(goal.weight for goal in unmet) / sum(goal.weight for goal in goals)
            ending = replace(ending, score=round(score, 6), unmet=tuple(goal.shortfall(nodes) for goal in unmet))
        self.trace.ending = ending
        return self.trace

    def _record(self, event: Event) -> None:
        self.trace.events.append(event)

    def _require_open(self) -> None:
        if self.stopped:
            raise EpisodeOver

    def _stop(self, ending: Ending) -> NoReturn:
        self.stopped = ending
        raise EpisodeOver

    def _count_call(self) -> None:
        self._require_open()
        self._calls_since_request += 1
        if self._calls_since_request > MAX_CALLS_BETWEEN_REQUESTS:
            self._stop(Ending("runaway", f"{MAX_CALLS_BETWEEN_REQUESTS} calls to the desktop without a request"))

    def _count_request(self, screen: str) -> None:
        settings = self.case.settings
        self._calls_since_request = 0
        self._idle_requests = self._idle_requests + 1 if screen in self._marks_met else 0
        self._marks_met.add(screen)
        if self._idle_requests >= settings.patience:
            self._stop(Ending("runaway", f"{settings.patience} requests in a row without a new screen"))
        if self._endpoint.count >= settings.max_requests:
            self._stop(Ending("runaway", f"{settings.max_requests} requests"))


def _blank(size: tuple[int, int]) -> bytes:
    file = io.BytesIO()
    PIL.Image.new("RGB", size, "grey").save(file, "PNG")
    return file.getvalue()
