"""Works out how much of each request's history an earlier request had already sent.

Every request may repeat the whole history, so code that reads every message of every request takes time that grows with
the square of the run's length. With a `History`, it needs to read only the messages that are new.
"""

from collections.abc import Sequence
from typing import NamedTuple

from simdesk.core.llm.conversation import (
    Image,
    Message,
    Request,
    RequestEntry,
    any_text_contains,
    common_prefix_length,
    images_in,
    texts_in,
)
from simdesk.core.llm.exchange import Exchange
from simdesk.core.trace.events import Trace

_CHUNK_LENGTH = 128


class History(NamedTuple):
    """The messages of one request, compared with those of the previous request of its kind.

    Side calls (`Exchange.aside`) are one kind, and all other requests are the other.
    """

    exchange: Exchange
    kept: int
    """The number of messages that both requests start with."""
    block_count: int
    """The number of blocks in all the messages."""
    image_count: int
    images_end: int
    """The number of messages up to and including the last one that has an image."""

    @property
    def new_messages(self) -> tuple[Message, ...]:
        return self.exchange.request.messages[self.kept :]

    @property
    def opening_count(self) -> int:
        """The number of blocks before the messages: the tools and the system prompt."""
        return len(self.exchange.request.tools) + len(self.exchange.request.system)

    @property
    def entry_count(self) -> int:
        """The length of `Request.entries()`."""
        return self.opening_count + self.block_count

    def last_image(self) -> list[Image]:
        """Returns the last image in the messages, as a list of at most one."""
        return images_in([self.exchange.request.messages[self.images_end - 1]])[-1:] if self.images_end else []

    def entries_from(self, first_message: int) -> dict[int, RequestEntry]:
        """Returns `Request.entries()` by position, without those of the messages before `first_message`."""
        request = self.exchange.request
        opening = Request(request.api, request.model, (), request.tools, request.system).entries()
        later = [
            RequestEntry(f"messages[{index}]", message.role, block)
            for index, message in enumerate(request.messages[first_message:], first_message)
            for block in message.blocks
        ]
        return dict(enumerate(opening)) | dict(enumerate(later, self.entry_count - len(later)))

    def entry_at(self, position: int) -> RequestEntry | None:
        """Returns `Request.entries()[position]`, or None if there are fewer. It searches from the last message."""
        request = self.exchange.request
        if position >= self.entry_count:
            return None
        if position < self.opening_count:
            return self.entries_from(len(request.messages))[position]
        index, start = len(request.messages), self.entry_count
        while start > position:
            index -= 1
            start -= len(request.messages[index].blocks)
        message = request.messages[index]
        return RequestEntry(f"messages[{index}]", message.role, message.blocks[position - start])


def histories(trace: Trace) -> Sequence[History]:
    """Returns the history of each request, in order."""
    if (key := ("histories", len(trace.events))) not in trace.memo:
        trace.memo[key] = _build_histories(trace)
    built: list[History] = trace.memo[key]
    return built


def history_of(number: int, trace: Trace) -> History:
    """Returns the history of the request with that number."""
    if (key := ("histories by number", len(trace.events))) not in trace.memo:
        trace.memo[key] = {history.exchange.number: history for history in histories(trace)}
    by_number: dict[int, History] = trace.memo[key]
    return by_number[number]


def _build_histories(trace: Trace) -> list[History]:
    built = []
    previous_messages: dict[bool, tuple[Message, ...]] = {False: (), True: ()}
    # For each kind of request, item n has the last three fields of `History` for the first n messages.
    totals_by_kind = {False: [(0, 0, 0)], True: [(0, 0, 0)]}
    for exchange in trace.exchanges:
        messages, totals = exchange.request.messages, totals_by_kind[exchange.aside]
        kept = count_kept(previous_messages[exchange.aside], messages)
        previous_messages[exchange.aside] = messages
        del totals[kept + 1 :]
        block_count, image_count, images_end = totals[-1]
        for end, message in enumerate(messages[kept:], kept + 1):
            block_count += len(message.blocks)
            if images := images_in([message]):
                image_count += len(images)
                images_end = end
            totals.append((block_count, image_count, images_end))
        built.append(History(exchange, kept, *totals[-1]))
    return built


def count_kept(earlier: tuple[Message, ...], later: tuple[Message, ...]) -> int:
    """Returns the number of messages that both histories start with."""
    # Comparing tuples is several times as fast as comparing their items one by one.
    start, end = 0, _CHUNK_LENGTH
    while end <= len(earlier) and earlier[start:end] == later[start:end]:
        start, end = end, end + _CHUNK_LENGTH
    return start + common_prefix_length(earlier[start:end], later[start:end])


def requests_containing(phrase: str, trace: Trace) -> set[int]:
    """Returns the numbers of the requests for which `request_contains` is true."""

    def has_phrase(message: Message) -> bool:
        return any_text_contains(texts_in([message]), phrase)

    numbers = set()
    # For each kind of request, the index of the first message that has the phrase.
    found_at: dict[bool, int | None] = {False: None, True: None}
    for history in histories(trace):
        exchange = history.exchange
        index = found_at[exchange.aside]
        if index is None or index >= history.kept:
            indices = (at for at, message in enumerate(history.new_messages, history.kept) if has_phrase(message))
            index = found_at[exchange.aside] = next(indices, None)
        if index is not None or has_phrase(Message("system", exchange.request.system)):
            numbers.add(exchange.number)
    return numbers
