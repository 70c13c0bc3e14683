"""The vendors' HTTP endpoints: bytes in, an exchange and bytes out."""

import msgspec

from simdesk.core.conversation import Reply, Request
from simdesk.core.exchange import Exchange, Objection
from simdesk.core.gallery import Gallery
from simdesk.core.http import HttpRequest, HttpResponse
from simdesk.models.model import Prompt
from simdesk.provider.annotator import Annotator
from simdesk.wire.apis import APIS
from simdesk.wire.apis.api import Api
from simdesk.wire.dialects import dialect_of
from simdesk.wire.fields import Malformed, parse

_KEY_HEADERS = ("x-api-key", "x-goog-api-key", "api-key", "authorization")


class Endpoint:
    def __init__(self, gallery: Gallery) -> None:
        self.gallery, self.annotator = gallery, Annotator()
        self.count = 0

    def receive(self, api: Api, call: HttpRequest, now: float) -> Exchange:
        self.count += 1
        try:
            request = api.read_request(parse(call.body), self.gallery)
        except Malformed as error:
            return Exchange(now, self.count, Request(api.NAME, ""), rejection=Objection("shape", str(error)))
        key = next((call.headers[name] for name in _KEY_HEADERS if name in call.headers), "")
        return self.annotator.admit(Exchange(now, self.count, request), key.removeprefix("Bearer "))

    def complete(self, exchange: Exchange, reply: Reply) -> Exchange:
        return self.annotator.complete(exchange, reply)


def prompt_of(exchange: Exchange) -> Prompt:
    return Prompt(exchange.request, exchange.number, dialect_of(exchange.request), exchange.space, exchange.aside)


def respond(exchange: Exchange) -> HttpResponse:
    api = APIS[exchange.request.api]
    if exchange.rejection:
        return HttpResponse(exchange.rejection.status, msgspec.json.encode(api.write_error(exchange.rejection)))
    assert exchange.reply
    body = api.write_reply(exchange.reply, exchange)
    if exchange.request.stream:
        return HttpResponse(200, b"".join(api.write_stream(body, exchange.request)), "text/event-stream")
    return HttpResponse(200, msgspec.json.encode(body))
