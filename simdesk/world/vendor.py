"""The provider as a harness gets it: with the faults, and with every request going into the trace."""

import re
from collections.abc import Callable, Iterable

import msgspec

from simdesk.core.clock import EPOCH
from simdesk.core.conversation import Reply
from simdesk.core.exchange import Exchange
from simdesk.core.faults import Fault
from simdesk.core.http import HttpRequest, HttpResponse
from simdesk.models.model import Model, Prompt
from simdesk.provider.endpoint import Endpoint, respond
from simdesk.world import outages
from simdesk.world.awkward import HARMLESS, TWISTS

_MODELS = re.compile(r"/models(?:/([^/]+))?$")
_LISTED = ("claude-sonnet-4-5", "gpt-5.4")


class Vendor:
    def __init__(self, endpoint: Endpoint, model: Model, faults: Iterable[Fault], unsay: Callable[[], None]) -> None:
        """`unsay` is called when the model's last reply does not reach the harness as it was given."""
        self.endpoint, self._model, self._unsay = endpoint, model, unsay
        self._waiting = [fault for fault in faults if fault.at_port == "request"]
        self.struck: Fault | None = None
        """The fault, if any, that struck the latest request."""

    def answer(self, exchange: Exchange, call: HttpRequest) -> tuple[Exchange, HttpResponse]:
        self.struck = None
        if exchange.rejection:
            return exchange, respond(exchange)
        if fault := self._take(exchange.number, outages.ERRORS):
            return outages.refused(exchange, fault, self.endpoint.annotator.catalog[exchange.request.model])
        exchange = self.endpoint.answer(exchange, call, self._twisted)
        kinds = [kind for kind in outages.BREAKAGES if exchange.request.stream or kind not in outages.STREAMS_ONLY]
        if not self.struck and (fault := self._take(exchange.number, kinds)):
            self.endpoint.take_back()
            if not exchange.aside:
                self._unsay()
            return outages.broken(exchange, fault)
        return exchange, respond(exchange)

    def _due(self, number: int, kinds: Iterable[str]) -> list[Fault]:
        return [fault for fault in self._waiting if fault.call <= number and fault.kind in kinds]

    def _take(self, number: int, kinds: Iterable[str]) -> Fault | None:
        for fault in self._due(number, kinds)[:1]:
            self._waiting.remove(fault)
            self.struck = fault
        return self.struck

    def _twisted(self, prompt: Prompt) -> Reply:
        reply = self._model(prompt)
        for fault in [] if prompt.aside else self._due(prompt.number, TWISTS):
            if twisted := TWISTS[fault.kind](reply, prompt):
                self._take(prompt.number, [fault.kind])
                if fault.kind not in HARMLESS:
                    self._unsay()
                return twisted
        return reply


def side_route(call: HttpRequest, serial: int) -> HttpResponse | None:
    """A new conversation, or the models, all of which exist. Their fields are those of all the vendors together."""
    if call.method == "POST" and call.path.endswith("/conversations"):
        conversation = {"id": f"conv_{serial:06d}", "object": "conversation", "created_at": EPOCH, "metadata": {}}
        return HttpResponse(200, msgspec.json.encode(conversation))
    if call.method != "GET" or not (route := _MODELS.search(call.path)):
        return None
    fixed = {"type": "model", "object": "model", "created": EPOCH, "created_at": "2027-01-01T09:00:00Z"}
    entries = [
        {
            "id": name,
            "name": f"models/{name}",
            "display_name": name,
            "lifecycle": "active",
            "owned_by": "simdesk",
            **fixed,
        }
        for name in (route[1], *_LISTED)
    ]
    listing = {
        "object": "list",
        "data": entries[1:],
        "models": entries[1:],
        "has_more": False,
        "first_id": _LISTED[0],
        "last_id": _LISTED[-1],
    }
    return HttpResponse(200, msgspec.json.encode(entries[0] if route[1] else listing))
