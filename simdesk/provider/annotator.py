"""The one step that writes the provider's knowledge into an exchange, be it live or from a log."""

from msgspec.structs import replace

from simdesk.core.conversation import Reply, Request, images
from simdesk.core.exchange import Exchange, Usage
from simdesk.core.geometry import Size
from simdesk.provider.asides import Asides
from simdesk.provider.cache import Cache
from simdesk.provider.catalog import profile_of
from simdesk.provider.prefixes import Prefixes
from simdesk.provider.rules import doubts, objections
from simdesk.provider.threads import Threads
from simdesk.provider.tokens import block_tokens, presented
from simdesk.wire.dialects import dialect_of


class Annotator:
    def __init__(self) -> None:
        self._cache, self._ideal_cache = Cache(), Cache()
        self._asides, self._threads = Asides(), Threads()

    def admit(self, exchange: Exchange, account: str = "", enforce: bool = True) -> Exchange:
        """Reject a request, or account for it. Without `enforce` it is taken to have been accepted."""
        request = exchange.request
        if enforce and (objection := next(objections(request), None)):
            return replace(exchange, rejection=objection)
        profile, dialect = profile_of(request.model), dialect_of(request)
        prompt = Prefixes(request, profile, account)
        aside = self._asides.admit(request)
        conversation, rewrite = self._threads.join(prompt, exchange.number, aside)
        usage = self._cache.use(prompt, exchange.time)
        return replace(
            exchange,
            doubts=tuple(doubts(request)) if enforce else (),
            conversation=conversation,
            aside=aside,
            dialect=dialect.name if dialect else "",
            space=(dialect.grid or _newest_size(request) or dialect.display) if dialect else _newest_size(request),
            usage=usage,
            rewrite=rewrite,
            needs_markers=profile.cache == "marked" and prompt.total >= profile.cache_minimum,
            missed=self._missed(prompt, usage, exchange.time) if profile.cache == "marked" else Usage(),
        )

    def _missed(self, prompt: Prefixes, usage: Usage, now: float) -> Usage:
        tokens = max(0, self._ideal_cache.use_ideally(prompt, now) - usage.read)
        return Usage(read=tokens, dollars=tokens * prompt.profile.input_price * (1 - prompt.profile.read_factor) / 1e6)

    def complete(self, exchange: Exchange, reply: Reply) -> Exchange:
        profile, dialect, usage = (profile_of(exchange.request.model), dialect_of(exchange.request), exchange.usage)
        output = sum(block_tokens(block, profile) for block in reply.blocks)
        weighted = usage.uncached + usage.read * profile.read_factor + usage.written * profile.write_factor
        dollars = (weighted * profile.input_price + output * profile.output_price) / 1e6
        asked = dialect.read(reply) if dialect else ()
        return replace(exchange, reply=reply, asked=asked, usage=replace(usage, output=output, dollars=dollars))


def _newest_size(request: Request) -> Size | None:
    sizes = [image.size for image in images(request.messages) if min(image.size) > 0]
    return presented(sizes[-1], profile_of(request.model)) if sizes else None
