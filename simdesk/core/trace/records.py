"""Defines the records that make up the lines of a trace file, and encodes a trace as such lines.

A file has a header, then records that refer only to earlier ones, then the ending. Each image, block and message is
stored once, and each request is stored as its difference from the previous one. The file therefore grows linearly with
the run, although every request repeats the whole history.
"""

from collections.abc import Iterator

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from simdesk.core.computer.geometry import Size
from simdesk.core.images.store import ImageIdentity, ImageStore
from simdesk.core.llm.conversation import Block, Message, Role
from simdesk.core.llm.exchange import Exchange
from simdesk.core.scenario.case import Case
from simdesk.core.trace.events import Ending, Event, Evidence, Face, Trace
from simdesk.core.trace.history import count_kept

FORMAT = "simdesk-trace"
VERSION = 1


class TraceHeader(Struct, omit_defaults=True):
    """The first line of a trace file. The last four fields are those of `Trace`."""

    format: str
    version: int
    case: Case
    lacks: tuple[Evidence, ...]
    notices: tuple[str, ...]
    face: Face = ""


class Amendment(Struct, tag="amend"):
    """Updates the header with what a recorder has learnt since it wrote that.

    The `notices` are added to the earlier ones. The other fields replace the earlier values.
    """

    task: str
    screen: Size
    lacks: tuple[Evidence, ...]
    notices: tuple[str, ...] = ()


class ImageRecordHeader(Struct, tag="image"):
    """An image's line, decoded without its data so that loading a trace stays cheap."""

    key: str
    identity: ImageIdentity | None


class ImageRecord(ImageRecordHeader, tag="image"):
    """An image's line, including its data."""

    data: bytes


class StoredBlock(Struct, tag="block"):
    """Defines one block. Blocks are numbered from 0, in the order of their lines."""

    block: Block


class StoredMessage(Struct, tag="message"):
    """Defines one message by the numbers of its blocks. Messages are numbered in the same way."""

    role: Role
    blocks: list[int]


class PromptRecord(Struct, tag="prompt"):
    """Lists the tools, the system prompt and the messages of the next exchange, as stored messages.

    The list is the first `keep` entries of the previous prompt, followed by the messages whose numbers are in `add`.
    """

    keep: int
    add: list[int]


class EndRecord(Struct, tag="end"):
    """The last line of a complete trace file."""

    ending: Ending


Record = Amendment | ImageRecordHeader | StoredBlock | StoredMessage | PromptRecord | EndRecord | Event


def encode_line(record: TraceHeader | Record) -> bytes:
    return msgspec.json.encode(record) + b"\n"


class TraceWriter:
    """Produces the lines of one trace file. It remembers what it has produced, so that nothing is stored twice."""

    def __init__(self) -> None:
        self._image_keys: set[str] = set()
        self._block_numbers: dict[Block, int] = {}
        self._message_numbers: dict[Message, int] = {}
        self._previous_prompt: tuple[Message, ...] = ()

    def header_lines(self, trace: Trace) -> Iterator[bytes]:
        """Yields the header, and a line for each image that the trace has so far."""
        case = trace.case
        recorded_images = ImageStore()
        if case.recording:
            # A recording's images become image lines too, which keeps the header small.
            recorded_images.data.update(case.recording.images)
            recorded_images.identities = trace.images.identities
            case = replace(case, recording=replace(case.recording, images={}))
        yield encode_line(TraceHeader(FORMAT, VERSION, case, trace.lacks, trace.notices, trace.face))
        yield from self.image_lines(recorded_images)
        yield from self.image_lines(trace.images)

    def image_lines(self, images: ImageStore) -> Iterator[bytes]:
        """Yields a line for each image that is not in the file yet."""
        for key in images.data:
            if key not in self._image_keys:
                yield encode_line(ImageRecord(key, images.identity_of(key), images.data[key]))
                self._image_keys.add(key)

    def event_lines(self, event: Event) -> Iterator[bytes]:
        """Yields an event's line. An exchange's new blocks, new messages and prompt come before its own line."""
        if isinstance(event, Exchange):
            request = event.request
            prompt = (Message("tools", request.tools), Message("system", request.system), *request.messages)
            keep = count_kept(self._previous_prompt, prompt)
            for message in prompt[keep:]:
                if message not in self._message_numbers:
                    yield from self._message_lines(message)
            yield encode_line(PromptRecord(keep, [self._message_numbers[message] for message in prompt[keep:]]))
            self._previous_prompt = prompt
            # The prompt record holds these three fields, so the exchange's own line leaves them out.
            event = replace(event, request=replace(request, tools=(), system=(), messages=()))
        yield encode_line(event)

    def _message_lines(self, message: Message) -> Iterator[bytes]:
        for block in message.blocks:
            if block not in self._block_numbers:
                yield encode_line(StoredBlock(block))
                self._block_numbers[block] = len(self._block_numbers)
        yield encode_line(StoredMessage(message.role, [self._block_numbers[block] for block in message.blocks]))
        self._message_numbers[message] = len(self._message_numbers)
