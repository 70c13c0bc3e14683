"""The one step that writes the provider's knowledge into an exchange, be it live or from a log."""

from msgspec.structs import replace

from simdesk.core.conversation import Reply, Request, images
from simdesk.core.exchange import Exchange
from simdesk.core.geometry import Size
from simdesk.provider.asides import Asides
from simdesk.provider.billing import Billing
from simdesk.provider.catalog import Catalog, Profile
from simdesk.provider.prefixes import Prefixes
from simdesk.provider.threads import Threads
from simdesk.provider.tokens import presented
from simdesk.wire.dialects import Dialects


class Annotator:
    def __init__(self, catalog: Catalog | None = None, dialects: Dialects | None = None) -> None:
        self.catalog, self.dialect = catalog or Catalog(), dialects or Dialects()
        self._billing, self._asides, self._threads = Billing(), Asides(), Threads()

    def admit(self, exchange: Exchange, account: str = "", edited: Request | None = None) -> Exchange:
        """Account for a request that the vendor accepted. `edited` is what the model got, if that differs."""
        request = exchange.request
        profile, dialect = self.catalog[request.model], self.dialect(request)
        sent = Prefixes(request, profile, account)
        aside = self._asides.admit(request, dialect)
        conversation, rewrite = self._threads.join(sent, exchange.number, aside)
        newest = _newest_size(request, profile)
        exchange = replace(
            exchange,
            conversation=conversation,
            aside=aside,
            dialect=dialect.name if dialect else "",
            space=(dialect.grid or newest or dialect.display) if dialect else newest,
            rewrite=rewrite,
        )
        return self._billing.prompt(
            exchange, Prefixes(edited, profile, account) if edited and edited is not request else sent
        )

    def complete(self, exchange: Exchange, reply: Reply) -> Exchange:
        dialect = self.dialect(exchange.request)
        exchange = replace(exchange, reply=reply, asked=dialect.read(reply) if dialect else ())
        return self._billing.reply(exchange, reply, self.catalog[exchange.request.model])


def _newest_size(request: Request, profile: Profile) -> Size | None:
    sizes = [image.size for image in images(request.messages) if min(image.size) > 0]
    return presented(sizes[-1], profile) if sizes else None
