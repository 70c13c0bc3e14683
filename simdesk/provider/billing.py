"""What an exchange reads from the cache, writes to it, and costs."""

from msgspec.structs import replace

from simdesk.core.conversation import Reply
from simdesk.core.exchange import Exchange, Usage
from simdesk.provider.cache import Cache
from simdesk.provider.catalog import Profile
from simdesk.provider.prefixes import Prefixes
from simdesk.provider.tokens import block_tokens


class Billing:
    def __init__(self) -> None:
        self._cache, self._ideal_cache = Cache(), Cache()

    def prompt(self, exchange: Exchange, prompt: Prefixes) -> Exchange:
        profile, usage = prompt.profile, self._cache.use(prompt, exchange.time)
        return replace(
            exchange,
            usage=usage,
            vendor=profile.vendor,
            needs_markers=profile.cache == "marked" and prompt.total >= profile.cache_minimum,
            missed=self._missed(prompt, usage, exchange.time) if profile.cache == "marked" else Usage(),
        )

    def reply(self, exchange: Exchange, reply: Reply, profile: Profile) -> Exchange:
        usage, output = exchange.usage, sum(block_tokens(block, profile) for block in reply.blocks)
        weighted = usage.uncached + usage.read * profile.read_factor + usage.written * profile.write_factor
        dollars = (weighted * profile.input_price + output * profile.output_price) / 1e6
        return replace(exchange, usage=replace(usage, output=output, dollars=dollars))

    def _missed(self, prompt: Prefixes, usage: Usage, now: float) -> Usage:
        tokens = max(0, self._ideal_cache.use_ideally(prompt, now) - usage.read)
        return Usage(read=tokens, dollars=tokens * prompt.profile.input_price * (1 - prompt.profile.read_factor) / 1e6)
