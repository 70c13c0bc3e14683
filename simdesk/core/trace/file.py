"""Saves and loads trace files (.simtrace), which are JSON Lines. `records` defines the lines.

Images stay in the file until they are needed. A file whose end is missing, for example after a crash, still loads.
"""

import gc
import os
import weakref
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

from msgspec.structs import replace

from simdesk.core.errors import InputError
from simdesk.core.io.files import MEGABYTE, decode_json, require_version, without_bom
from simdesk.core.io.output_kinds import TRACE
from simdesk.core.io.outputs import write_output
from simdesk.core.llm.conversation import Block, Message, Tool
from simdesk.core.llm.exchange import Exchange
from simdesk.core.scenario.case import MAX_BYTES, validate_case
from simdesk.core.trace import records
from simdesk.core.trace.events import Trace

FORMAT, VERSION = records.FORMAT, records.VERSION
_OPENING_LENGTH = 2
"""A stored prompt starts with one message for the tools and one for the system prompt."""
_MANY_EVENTS = 1000


def save_trace(trace: Trace, path: Path) -> None:
    write_output(path, TRACE, _trace_lines(trace))


def _trace_lines(trace: Trace) -> Iterator[bytes]:
    writer = records.TraceWriter()
    yield from writer.header_lines(trace)
    for event in trace.events:
        yield from writer.event_lines(event)
    yield records.encode_line(records.EndRecord(trace.ending))


def load_trace(path: Path) -> Trace:
    """Loads a trace file. Raises `InputError` if the file is unreadable, damaged or from a newer simdesk."""
    try:
        trace = _read_without_garbage_collection(_OpenTraceFile(path))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None
    if recording := trace.case.recording:
        # The recording's images are saved as image lines, and not inside the case in the header.
        # `opening` is the first screenshot, and `takes` are the recorded replies.
        keys = [recording.opening, *(key for reply in recording.takes for key in reply.screenshots)]
        recording.images.update({key: trace.images.data[key] for key in keys if key in trace.images.data})
    validate_case(trace.case, path)
    return trace


class _LineLocation(NamedTuple):
    """The line number of a line, and its offset and length in bytes."""

    number: int
    offset: int
    length: int


class _OpenTraceFile:
    """A trace file that stays open for as long as its images may be needed.

    The images can therefore still be read after the path has been replaced or removed.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, path.open("rb")
        weakref.finalize(self, self._file.close)

    def lines(self) -> Iterator[tuple[_LineLocation, bytes]]:
        """Yields each line that is not blank, with its location."""
        offset = 0
        for number, line in enumerate(iter(partial(self._file.readline, MAX_BYTES), b""), 1):
            if len(line) == MAX_BYTES:
                raise InputError(f"is too long; the limit is {MAX_BYTES // MEGABYTE:,} MB", self.path, number)
            text = without_bom(line) if offset == 0 else line
            if text and not text.isspace():
                yield _LineLocation(number, offset, len(line)), text
            offset += len(line)

    def read_image(self, key: str, location: _LineLocation) -> bytes:
        line = os.pread(self._file.fileno(), location.length, location.offset)
        record = decode_json(line, records.ImageRecord, self.path, location.number)
        if record.key != key:
            raise InputError("has changed since it was opened", self.path)
        return record.data


def _read_without_garbage_collection(file: _OpenTraceFile) -> Trace:
    """A trace has no reference cycles, but each collection would visit every message of every request."""
    if not gc.isenabled():
        return _read_trace(file)
    gc.disable()
    try:
        trace = _read_trace(file)
        # Objects that other code has frozen must stay frozen.
        if len(trace.events) >= _MANY_EVENTS and not gc.get_freeze_count():
            # This moves every object to the oldest generation, without the visits that it takes to get there.
            gc.freeze()
            gc.unfreeze()
        return trace
    finally:
        gc.enable()


def _read_trace(file: _OpenTraceFile) -> Trace:
    path = file.path
    lines = file.lines()
    # An empty file gets an empty first line, which the version check rejects.
    location, line = next(lines, (_LineLocation(1, 0, 0), b""))
    require_version(line, FORMAT, VERSION, path)
    header = decode_json(line, records.TraceHeader, path, location.number)
    reader = _TraceReader(Trace(header.case, lacks=header.lacks, notices=header.notices, face=header.face), file)
    for location, line in lines:
        try:
            record = decode_json(line, cast(type[records.Record], records.Record), path, location.number)
            reader.add_record(record, location)
        except (IndexError, ValueError):
            # Either a block or message number is out of range, or an exchange has no prompt before it.
            raise InputError("refers to a record that is not there", path, location.number) from None
        except InputError:
            # Only the last line can lack its newline. That means that writing was interrupted, which is tolerated.
            if line.endswith(b"\n"):
                raise
            reader.trace.notices += (f"line {location.number} is cut short and was left out",)
    return reader.trace


class _TraceReader:
    """Rebuilds a trace from its records, and resolves their references to earlier blocks and messages."""

    def __init__(self, trace: Trace, file: _OpenTraceFile) -> None:
        self.trace, self.file = trace, file
        self.blocks: list[Block] = []
        self.messages: list[Message] = []
        self.opening: list[Message] = []
        """The tools and the system prompt of the next exchange."""
        self.history: list[Message] = []
        """The messages of the next exchange."""

    def add_record(self, record: records.Record, location: _LineLocation) -> None:
        trace = self.trace
        match record:
            case records.Amendment(task, screen, lacks, notices):
                trace.case = replace(trace.case, scenario=replace(trace.case.scenario, task=task, screen=screen))
                trace.lacks = lacks
                trace.notices += notices
            case records.ImageRecordHeader(key, identity):
                trace.images.data.set_lazy(key, partial(self.file.read_image, key, location))
                if identity:
                    trace.images.identities[key] = identity
            case records.StoredBlock(block):
                self.blocks.append(block)
            case records.StoredMessage(role, blocks):
                self.messages.append(Message(role, tuple(self.blocks[index] for index in blocks)))
            case records.PromptRecord(keep, add):
                self._change_prompt(keep, [self.messages[index] for index in add])
            case records.EndRecord(ending):
                trace.ending = ending
            case Exchange():
                tool_message, system = self.opening
                tools = tuple(block for block in tool_message.blocks if isinstance(block, Tool))
                request = replace(record.request, tools=tools, system=system.blocks, messages=tuple(self.history))
                trace.events.append(replace(record, request=request))
            case _:
                trace.events.append(record)

    def _change_prompt(self, keep: int, added: list[Message]) -> None:
        if keep >= len(self.opening) == _OPENING_LENGTH:
            self.history[keep - _OPENING_LENGTH :] = added
        else:
            prompt = self.opening[:keep] + added
            self.opening, self.history = prompt[:_OPENING_LENGTH], prompt[_OPENING_LENGTH:]
