"""A provider whose model says what a test tells it to, for the official SDKs to talk to."""

import contextlib

from simdesk.core.conversation import Reply, Text
from simdesk.core.gallery import Gallery
from simdesk.provider.endpoint import Endpoint, respond
from simdesk.run.intercept import intercepting
from simdesk.serve.server import serving
from simdesk.wire.apis import api_at


class Bench:
    def __init__(self):
        self.endpoint, self.reply, self.now = Endpoint(Gallery()), Reply((Text("Hello."),)), 0

    def __call__(self, call):
        exchange = self.endpoint.receive(api_at(call.path), call, self.now)
        return respond(exchange if exchange.rejection else self.endpoint.complete(exchange, self.reply))


@contextlib.contextmanager
def reachable(handler, transport):
    if transport == "loopback":
        with serving(handler) as url:
            yield url
    else:
        with intercepting(handler):
            yield "http://127.0.0.1:9"
