"""Defines requests to a model and its replies in a form that is the same for all vendors, and searches them.

A request holds messages, and a message holds blocks, such as text, images, tool calls and tool results. Messages and
blocks are frozen and hashable, so that equal blocks are stored once and prefixes compare with `==`.

Cache markers are stored on the request and not in the blocks, because harnesses move them on every turn. JSON is kept
as text, because a truncated or reordered object must stay exactly as it was sent.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import compress, count
from operator import ne
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from simdesk.core.computer.geometry import Size

_UNICODE_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_NOT_ALPHANUMERIC = re.compile(r"\\[nrt]|[\W_]")
"""Also matches an escaped line break or tab as a whole, so that its letter does not stay behind."""


class _Block(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """The base of all content blocks.

    Where a block has an `extra` field, that holds a JSON object of the fields that only the block's own API
    understands, or is empty.
    """


class Text(_Block, frozen=True, tag="text"):
    text: str
    extra: str = ""


class Image(_Block, frozen=True, tag="image"):
    """A reference to an image.

    An `ImageStore` has the bytes under `key`, unless the request held only a link or a log left the bytes out.
    """

    key: str
    size: Size
    media_type: str = ""
    """The media type that the sender declared."""
    real_type: str = ""
    """The media type that the bytes really have. Empty if the bytes are missing or are not an image."""
    length: int = 0
    """The size of the image file, in bytes."""
    unshrinkable: bool = False
    """True if the sender wants an error, and no downscaling, when the image is too large for the model."""


class Thinking(_Block, frozen=True, tag="thinking"):
    """The model's reasoning. The vendor uses `signature` to verify the block when a harness sends it back."""

    text: str
    signature: str = ""
    extra: str = ""


class Call(_Block, frozen=True, tag="call"):
    """A tool call by the model."""

    id: str
    name: str
    arguments: str
    """The arguments as JSON text, which may be incomplete or invalid."""
    extra: str = ""


class Opaque(_Block, frozen=True, tag="opaque"):
    """A block that simdesk passes on and counts tokens for, but does not interpret."""

    kind: str
    """The vendor's name for the type of the block."""
    json: str


class Result(_Block, frozen=True, tag="result"):
    """The result that the harness sends back for the tool call with the id `call_id`."""

    call_id: str
    content: tuple[Text | Image | Opaque, ...]
    is_error: bool = False
    extra: str = ""


class Tool(_Block, frozen=True, tag="tool"):
    """A tool that the request offers to the model."""

    name: str
    kind: str
    """Either "function", or the vendor's own tool type, such as "computer_20250124"."""
    json: str
    """The tool's definition in its API's format, as JSON text."""


Block = Text | Image | Thinking | Call | Result | Opaque | Tool
Role = Literal["tools", "system", "user", "assistant", "tool"]
"""The sender of a message. The role "tools" is simdesk's own, for treating the tool definitions as a message."""


class Message(Struct, frozen=True, cache_hash=True):
    role: Role
    blocks: tuple[Block, ...]


class CacheMarker(Struct, frozen=True):
    """A cache breakpoint at the end of `Request.entries()[position]`."""

    position: int
    seconds: int
    """How long the cache entry is to be kept."""


class RequestEntry(NamedTuple):
    """A block together with its position in a request."""

    section: str
    """One of "tools", "system" or "messages[N]"."""
    role: Role
    block: Block


class Request(Struct, frozen=True, omit_defaults=True):
    """One request to a model."""

    api: str
    """The name of the API whose format the request was sent in, such as "anthropic"."""
    model: str
    messages: tuple[Message, ...] = ()
    """One entry for each message in the HTTP body, so that an index means the same in both."""
    tools: tuple[Tool, ...] = ()
    system: tuple[Block, ...] = ()
    markers: tuple[CacheMarker, ...] = ()
    stream: bool = False
    options: dict[str, Any] = {}
    """The other fields of the HTTP body, as they were sent."""
    headers: dict[str, str] = {}
    """Only the HTTP headers that change what the vendor accepts. API keys are never included."""
    size: int = 0
    """The size of the HTTP body, in bytes."""

    def entries(self) -> list[RequestEntry]:
        """Returns every block, in the order in which a vendor reads and caches them."""
        entries = [RequestEntry("tools", "tools", tool) for tool in self.tools]
        entries += [RequestEntry("system", "system", block) for block in self.system]
        for index, message in enumerate(self.messages):
            section = f"messages[{index}]"
            entries += [RequestEntry(section, message.role, block) for block in message.blocks]
        return entries

    def sections(self) -> tuple[Message, ...]:
        """Returns the tools and the system prompt as one message each, followed by the messages."""
        return Message("tools", self.tools), Message("system", self.system), *self.messages

    def messages_since_reply(self) -> tuple[Message, ...]:
        """Returns the messages after the last assistant message, which are new to the model."""
        start = len(self.messages)
        while start and self.messages[start - 1].role != "assistant":
            start -= 1
        return self.messages[start:]


StopReason = Literal["end", "call", "length", "refusal", "pause", "compaction"]
"""Why the model stopped generating.

- "end": it has finished its turn.
- "call": it waits for the results of its tool calls.
- "length": it was cut short, by the token limit or for another reason that the reply's `extra` names.
- "refusal": it refused, or a content filter stopped it.
- "pause": the vendor paused the turn. The harness sends the reply back to continue.
- "compaction": the vendor paused after summarising the history.
"""


class Reply(Struct, frozen=True, omit_defaults=True):
    """The model's reply to one request."""

    blocks: tuple[Block, ...]
    stop: StopReason = "end"
    extra: str = ""
    """A JSON object of what the reply's own API said about the stop, where `stop` alone does not convey that."""


def leaf_blocks(messages: Iterable[Message]) -> Iterator[Block]:
    """Yields the blocks of `messages`, with each tool result replaced by its content."""
    for message in messages:
        for block in message.blocks:
            if isinstance(block, Result):
                yield from block.content
            else:
                yield block


BlockType = TypeVar("BlockType", bound=Block)

MESSAGE_CACHE_SIZE = 16384
"""The size of a cache of something that is computed from one message. Every request repeats the earlier messages."""


def find_blocks(messages: Iterable[Message], *types: type[BlockType]) -> list[tuple[int, BlockType]]:
    """Returns each block of these types with the index of its message. The blocks inside a tool result follow it."""
    wanted: Any = types  # mypy does not know that these are hashable.
    return [(index, block) for index, message in enumerate(messages) for block in _blocks_of_types(message, wanted)]


@lru_cache(maxsize=4 * MESSAGE_CACHE_SIZE)
def _blocks_of_types(message: Message, types: tuple[type, ...]) -> tuple[Any, ...]:
    return tuple(block for block in blocks_and_contents(message) if isinstance(block, types))


def blocks_and_contents(message: Message) -> Iterator[Block]:
    """Yields a message's blocks, with each tool result followed by the blocks inside it."""
    for block in message.blocks:
        yield block
        if isinstance(block, Result):
            yield from block.content


def images_in(messages: Iterable[Message]) -> list[Image]:
    """Returns the images in `messages`, including those inside tool results."""
    return [block for block in leaf_blocks(messages) if isinstance(block, Image)]


def map_images(request: Request, convert: Callable[[Image], Image]) -> Request:
    """Returns a copy of `request` with `convert` applied to every image in its messages."""

    def convert_block(block: Any) -> Any:
        if isinstance(block, Result):
            return replace(block, content=tuple(map(convert_block, block.content)))
        return convert(block) if isinstance(block, Image) else block

    messages = tuple(Message(message.role, tuple(map(convert_block, message.blocks))) for message in request.messages)
    return replace(request, messages=messages)


def texts_in(messages: Iterable[Message]) -> Iterator[str]:
    """Yields the text of each text block in `messages`, including those inside tool results."""
    return (block.text for block in leaf_blocks(messages) if isinstance(block, Text))


def request_contains(request: Request, phrase: str) -> bool:
    """Whether the system prompt or a message of any role contains `phrase`, however it is wrapped or escaped."""
    return any_text_contains(texts_in([Message("system", request.system), *request.messages]), phrase)


def any_text_contains(candidates: Iterable[str], phrase: str) -> bool:
    """Whether one of the texts contains `phrase`, ignoring case, punctuation, white space and escapes."""
    wanted = _letters_and_digits(phrase)
    return any(wanted in _letters_and_digits(text) for text in candidates)


@lru_cache(maxsize=1024)
def _letters_and_digits(text: str) -> str:
    """Normalises text for a search: decodes HTML and JSON escapes, keeps letters and digits, and folds case."""
    unescaped = _UNICODE_ESCAPE.sub(lambda match: chr(int(match[1], 16)), html.unescape(text))
    return _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFKC", unescaped)).casefold()


def common_prefix_length(first: Sequence[object], second: Sequence[object]) -> int:
    """Returns the length of the prefix that two sequences have in common."""
    # The indices i at which first[i] != second[i], found lazily and without a loop in Python.
    differing_indices = compress(count(), map(ne, first, second))
    return next(differing_indices, min(len(first), len(second)))
