"""Splits an episode into slices, so that no reply is trained on a context that the model never saw.

A slice is a run of turns in which each request only appends to the previous request and its reply. When the harness
rewrites the history, for example by pruning images or summarising, a new slice begins.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from simdesk.core.llm.conversation import Image, Request
from simdesk.core.llm.exchange import Exchange
from simdesk.training.export.chat import ChatConverter, ChatMessage, MessageWithImages, comparable_form

_Context = list[MessageWithImages]


@dataclass
class Slice:
    """A run of turns. `request`, `context` and `reply` are the last turn's, whose context holds the earlier ones."""

    request: Request
    context: _Context
    reply: ChatMessage
    reply_indices: dict[int, int] = field(default_factory=dict)
    """Maps the request number of each turn in the slice to the index of its reply in `messages`."""

    def convert_next(self, request: Request, converter: ChatConverter) -> tuple[_Context, _Context]:
        """Returns a later request's context in two parts, which meet where this slice's context ends."""
        if (appended := converter.convert_appended(self.request, request)) is not None:
            return self.context, appended
        context, end = converter.convert_request(request), len(self.context)
        return context[:end], context[end:]

    def is_continued_by(self, request: Request, start: _Context, rest: _Context) -> bool:
        """Whether a request has the same model and tools, and starts with this slice's context and then its reply.

        `start` and `rest` are the result of `convert_next`.
        """
        if (request.model, request.tools) != (self.request.model, self.request.tools) or not rest:
            return False
        resent_reply = rest[0].message
        return (
            (start is self.context or start == self.context)
            and resent_reply.role == "assistant"
            and comparable_form(resent_reply) == comparable_form(self.reply)
        )

    @property
    def messages(self) -> list[ChatMessage]:
        """The whole conversation, with a loss weight of 1 on the replies of this slice's turns."""
        messages = [*(entry.message for entry in self.context), self.reply]
        for index in self.reply_indices.values():
            messages[index] = replace(messages[index], weight=1)
        return messages

    @property
    def images(self) -> list[Image]:
        return [image for entry in self.context for image in entry.images]


def split_into_slices(turns: Iterable[Exchange], converter: ChatConverter) -> Iterator[Slice]:
    """Yields the slices of an episode's turns.

    Conversations may interleave, as those of an agent and its subagent do, so each has its own open slice.
    """
    open_slices: dict[int, Slice] = {}
    for turn in turns:
        assert turn.reply
        request, reply = turn.request, converter.convert_reply(turn.reply, turn.request.api)
        if current := open_slices.pop(turn.conversation, None):
            start, rest = current.convert_next(request, converter)
            if current.is_continued_by(request, start, rest):
                current.request, current.reply = request, reply
                current.context += rest
            else:
                yield current
                current = Slice(request, start + rest, reply)
        else:
            current = Slice(request, converter.convert_request(request), reply)
        current.reply_indices[turn.number] = len(current.context)
        open_slices[turn.conversation] = current
    yield from open_slices.values()
