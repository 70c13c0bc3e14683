"""Works out which blocks of each request the cache read, wrote and missed, from the token totals that a trace has."""

from bisect import bisect_left
from collections.abc import Iterable
from operator import itemgetter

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
        self._midpoints: list[tuple[float, float]] = []
        """For each block, the tokens before its middle: all of them, and those that are not of thinking."""

    def replace_from(self, kept: int, messages: Iterable[Message]) -> None:
        del self._message_ends[kept + 1 :]
        del self._prefixes[self._message_ends[-1] + 1 :]
        del self._midpoints[self.block_count :]
        total, thinking, turn_start = self._prefixes[-1]
        for message in messages:
            for block in message.blocks:
                tokens = block_tokens(block, self.model_spec)
                thought = tokens if isinstance(block, Thinking) else 0
                self._midpoints.append((total + tokens / 2, total - thinking + (tokens - thought) / 2))
                total, thinking = total + tokens, thinking + thought
                if message.role == "user" and not isinstance(block, Result):
                    turn_start = self.block_count
                self._prefixes.append((total, thinking, turn_start))
            self._message_ends.append(self.block_count)

    @property
    def block_count(self) -> int:
        return len(self._prefixes) - 1

    @property
    def total(self) -> int:
        return self._prefixes[-1][0] - self._prefixes[self._thinking_start][1]

    @property
    def _thinking_start(self) -> int:
        """The first block whose thinking the model sees. A vendor may withhold what precedes the user's last turn."""
        return self._prefixes[-1][2] if self.model_spec.strips_thinking else 0

    def blocks_within(self, tokens: float) -> int:
        """Counts the blocks whose midpoint lies before that many tokens."""
        start = self._thinking_start
        if (count := bisect_left(self._midpoints, tokens, hi=start, key=itemgetter(1))) < start:
            return count
        _, withheld, _ = self._prefixes[start]
        return bisect_left(self._midpoints, tokens + withheld, lo=start, key=itemgetter(0))


def _split(usage: Usage, opening: _TokenCounts, messages: _TokenCounts) -> CacheRanges:
    """`opening` has the tools and the system prompt. A block in which a cache ends is classed with its greater part."""
    # The scale is not 1 if the vendor has edited the request, or if the trace has another version's token estimates.
    scale = (opening.total + messages.total) / usage.prompt
    read_end, written_end = (
        opening.blocks_within(tokens * scale) + messages.blocks_within(tokens * scale - opening.total)
        for tokens in (usage.read, usage.read + usage.written)
    )
    return [(read_end, "read"), (written_end, "write"), (opening.block_count + messages.block_count, "miss")]
