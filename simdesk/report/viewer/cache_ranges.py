"""Works out which blocks of each request the cache read, wrote and missed, from the token totals that a trace has."""

from bisect import bisect_left
from collections.abc import Iterable

from simdesk.core.llm.conversation import Message, Result, Thinking
from simdesk.core.llm.exchange import Usage
from simdesk.core.trace.events import Trace
from simdesk.core.trace.history import histories
from simdesk.provider.catalog import Catalog, ModelSpec
from simdesk.provider.tokens import block_tokens
from simdesk.report.viewer.lines import Tone

CacheRanges = list[tuple[int, Tone]]
"""Ranges of a request's blocks, each as its end position and `read`, `write` or `miss`."""


def cache_ranges(trace: Trace) -> dict[int, CacheRanges]:
    """Returns the ranges of every request that has prompt tokens, by request number."""
    catalog = Catalog(trace.case.settings.models)
    ranges = {}
    counts_by_kind: dict[bool, _TokenCounts] = {}
    for history in histories(trace):
        exchange, request = history.exchange, history.exchange.request
        model_spec = catalog[request.model]
        counts = counts_by_kind.get(exchange.aside)
        if counts and counts.model_spec == model_spec:
            counts.replace_from(history.kept, history.new_messages)
        else:
            counts = counts_by_kind[exchange.aside] = _TokenCounts(model_spec)
            counts.replace_from(0, request.messages)
        if exchange.usage.prompt:
            opening = _TokenCounts(model_spec)
            opening.replace_from(0, [Message("tools", request.tools), Message("system", request.system)])
            ranges[exchange.number] = _split(exchange.usage, opening, counts)
    return ranges


class _TokenCounts:
    """The tokens that the model sees in every prefix of some messages. The later messages can be replaced."""

    def __init__(self, model_spec: ModelSpec) -> None:
        self.model_spec = model_spec
        self._message_ends = [0]
        """Item n is the number of blocks in the first n messages."""
        self._prefixes = [(0, 0, 0)]
        """Item n has, for the first n blocks: all tokens, those of thinking, and where the user's last turn is."""

    def replace_from(self, kept: int, messages: Iterable[Message]) -> None:
        del self._message_ends[kept + 1 :]
        del self._prefixes[self._message_ends[-1] + 1 :]
        total, thinking, turn_start = self._prefixes[-1]
        for message in messages:
            for block in message.blocks:
                tokens = block_tokens(block, self.model_spec)
                total += tokens
                if isinstance(block, Thinking):
                    thinking += tokens
                if message.role == "user" and not isinstance(block, Result):
                    turn_start = self.block_count
                self._prefixes.append((total, thinking, turn_start))
            self._message_ends.append(self.block_count)

    @property
    def block_count(self) -> int:
        return len(self._prefixes) - 1

    @property
    def total(self) -> int:
        return self._tokens_in_first(self.block_count)

    def blocks_within(self, tokens: float) -> int:
        """Counts the blocks whose midpoint lies before that many tokens."""

        def midpoint(position: int) -> float:
            return (self._tokens_in_first(position) + self._tokens_in_first(position + 1)) / 2

        return bisect_left(range(self.block_count), tokens, key=midpoint)

    def _tokens_in_first(self, block_count: int) -> int:
        total, _, _ = self._prefixes[block_count]
        if not self.model_spec.strips_thinking:
            return total
        # The vendor withholds the thinking that precedes the user's last turn.
        _, _, turn_start = self._prefixes[-1]
        _, withheld, _ = self._prefixes[min(block_count, turn_start)]
        return total - withheld


def _split(usage: Usage, opening: _TokenCounts, messages: _TokenCounts) -> CacheRanges:
    """`opening` has the tools and the system prompt. A block in which a cache ends is classed with its greater part."""
    # The scale is not 1 if the vendor has edited the request, or if the trace has another version's token estimates.
    scale = (opening.total + messages.total) / usage.prompt
    read_end, written_end = (
        opening.blocks_within(tokens * scale) + messages.blocks_within(tokens * scale - opening.total)
        for tokens in (usage.read, usage.read + usage.written)
    )
    return [(read_end, "read"), (written_end, "write"), (opening.block_count + messages.block_count, "miss")]
