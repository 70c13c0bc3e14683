"""Computes the digest of a run: a short hash that is equal for two runs that behaved the same.

The digest covers the order and content of the events, and the ending. It ignores times, and hashes images by their
pixels and not by their encoded bytes.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import msgspec
import xxhash
from msgspec.structs import astuple, fields, replace

from simdesk.core.computer.actions import (
    ButtonDown,
    ButtonUp,
    Clear,
    Click,
    Drag,
    Finish,
    KeyDown,
    KeyUp,
    Locate,
    Move,
    Press,
    Program,
    Screenshot,
    Scroll,
    Type,
    Unknown,
    Wait,
)
from simdesk.core.computer.driver import Node, Operate, Receipt, Tree
from simdesk.core.images.store import ImageStore
from simdesk.core.llm.conversation import Block, CacheMarker, Call, Image, Message, Opaque, Result, Text, Thinking, Tool
from simdesk.core.llm.exchange import ApiError, Exchange
from simdesk.core.scenario.faults import Fault
from simdesk.core.trace.events import (
    ClipboardEvent,
    Consent,
    Divergence,
    Event,
    FaultInjected,
    InputEvent,
    ScreenshotEvent,
    Trace,
    TreeEvent,
    Unsupported,
    UserMessage,
    UserStop,
)
from simdesk.core.trace.history import History, histories

BLOCKED_CONNECTION = "simdesk blocked the harness's connection"
"""The start of the reason in an `Unsupported` event for a blocked network connection.

The digest ignores these events, because a harness may send telemetry at any moment.
"""

_LOOPBACK_PORT = re.compile(rb"(?<=127\.0\.0\.1):\d+")
_TYPE_NAMES: dict[type, str] = {
    ButtonDown: "ButtonDown",
    ButtonUp: "ButtonUp",
    Clear: "Clear",
    Click: "Click",
    Drag: "Drag",
    Finish: "Finish",
    KeyDown: "KeyDown",
    KeyUp: "KeyUp",
    Locate: "Locate",
    Move: "Move",
    Press: "Press",
    Program: "Program",
    Screenshot: "Screenshot",
    Scroll: "Scroll",
    Type: "Type",
    Unknown: "Unknown",
    Wait: "Wait",
    Call: "Call",
    CacheMarker: "Marker",
    Opaque: "Opaque",
    Result: "Result",
    Text: "Text",
    Tool: "Tool",
    Node: "Node",
    Operate: "Operate",
    Receipt: "Receipt",
    Tree: "Tree",
    ApiError: "Objection",
    Fault: "Fault",
    Consent: "Consent",
    ClipboardEvent: "Copy",
    InputEvent: "Dispatch",
    Divergence: "Divergence",
    TreeEvent: "Inspection",
    Unsupported: "Limitation",
    FaultInjected: "Mishap",
    UserMessage: "Said",
    UserStop: "Stop",
}
"""The name that is hashed for each type. These are fixed, so that renaming a class changes no digest."""
_PLAIN_TYPES = {str, int, bool, type(None)}


def digest(trace: Trace) -> str:
    """Returns the digest of a trace, as 16 hex digits."""
    images = trace.images

    @cache
    def message_hash(message: Message) -> int:
        content = _encode([message.role, *_contents(message.blocks, images)])
        # A harness may tell its model the address of the page, whose port differs from run to run.
        return xxhash.xxh3_64_intdigest(_LOOPBACK_PORT.sub(b"", content) if trace.face == "browser" else content)

    hashes_by_kind = {False: _MessageHashes(), True: _MessageHashes()}

    def exchange_chunks(history: History) -> Iterator[bytes | bytearray]:
        """Yields the JSON of `[api, model, cache markers, [the hash of each message], outcome]`."""
        exchange = history.exchange
        request, reply = exchange.request, exchange.reply
        opening = message_hash(Message("tools", request.tools)), message_hash(Message("system", request.system))
        yield b"[%b,%b,%b,[%d,%d" % (_encode(request.api), _encode(request.model), _encode(request.markers), *opening)
        hashes = hashes_by_kind[exchange.aside]
        hashes.replace_from(history.kept, map(message_hash, history.new_messages))
        yield hashes.text
        errors = exchange.rejection, exchange.injected
        yield b"],%b]" % _encode((_contents(reply.blocks, images), reply.stop) if reply else errors)

    hasher = hashlib.sha256()
    remaining_histories = iter(histories(trace))
    for event in trace.events:
        if isinstance(event, Exchange):
            for chunk in exchange_chunks(next(remaining_histories)):
                hasher.update(chunk)
        elif isinstance(event, ScreenshotEvent):
            hasher.update(_encode((_content(event.image, images), event.area)))
        elif isinstance(event, InputEvent):
            hasher.update(_encode(replace(event, time=0, source="", library_source="", caller="", element=None)))
        elif not _is_blocked_connection(event):
            hasher.update(_encode(replace(event, time=0)))
    hasher.update(_encode(trace.ending.kind) + _encode(trace.ending.score))
    return hasher.hexdigest()[:16]


def _contents(blocks: Iterable[Block], images: ImageStore) -> list[object]:
    return [_content(block, images) for block in blocks]


def _content(block: Block, images: ImageStore) -> object:
    """Returns the part of a block that is hashed."""
    match block:
        case Image():
            identity = images.identify(block)
            # An image that cannot be decoded has no pixel hash, so its key stands in.
            return block.size, identity.pixels if identity else block.key
        case Result():
            return replace(block, content=()), _contents(block.content, images)
        case Thinking():
            # The signature is left out. It covers the bytes of earlier images, which may hold the time of day.
            return block.text
    return block


class _MessageHashes:
    """The hashes of a request's messages as text, with a comma before each. The later ones can be replaced."""

    def __init__(self) -> None:
        self.text = bytearray()
        self._ends = [0]
        """Item n is the length of the text of the first n hashes."""

    def replace_from(self, kept: int, hashes: Iterable[int]) -> None:
        del self._ends[kept + 1 :]
        del self.text[self._ends[-1] :]
        for message_hash in hashes:
            self.text += b",%d" % message_hash
            self._ends.append(len(self.text))


def _is_blocked_connection(event: Event) -> bool:
    return isinstance(event, Unsupported) and event.reason.startswith(BLOCKED_CONNECTION)


def _encode(value: object) -> bytes:
    return msgspec.json.encode(_normalise(value))


def _normalise(value: object) -> object:
    """Converts structs to plain data without the fields that equal their defaults, and whole floats to ints.

    msgspec's own `omit_defaults` is not enough. It omits a value only if that is the very same object as the default,
    which is not the case in a copy or in a loaded trace.
    """
    if type(value) in _PLAIN_TYPES:
        return value
    if isinstance(value, (list, tuple)):
        return [*map(_normalise, value)]
    if isinstance(value, msgspec.Struct):
        non_defaults = {}
        for (name, default), field_value in zip(_field_defaults(type(value)), astuple(value), strict=True):
            if field_value != default:
                non_defaults[name] = _normalise(field_value)
        return _TYPE_NAMES[type(value)], non_defaults
    return int(value) if isinstance(value, float) and value.is_integer() else value


@cache
def _field_defaults(struct_type: type[msgspec.Struct]) -> list[tuple[str, Any]]:
    """Returns the saved name and the default of each field."""
    return [(field.encode_name, field.default) for field in fields(struct_type)]
