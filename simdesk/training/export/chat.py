"""Converts a conversation from any provider API to Chat Completions messages, in the form that trainers accept.

Arrow needs one schema for all rows. So every message has every key, and JSON whose shape the harness chooses (tool
definitions and arguments) stays a string.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Literal

from msgspec import Struct

from simdesk.core.llm.conversation import Block, Call, Image, Message, Reply, Request, Result, Text, Thinking, Tool
from simdesk.core.trace.history import count_kept
from simdesk.provider.apis import chat
from simdesk.provider.apis.api import is_compaction
from simdesk.provider.apis.fields import Json, dump_json, load_object

_MISSING_IMAGE_NOTE = "[an image that the log did not keep]"
_INLINE_THOUGHT = re.compile(r"\s*<think>(.*?)</think>", re.DOTALL)


class ContentPart(Struct, frozen=True):
    type: Literal["text", "image"]
    text: str | None = None


class ChatFunction(Struct, frozen=True):
    name: str
    arguments: str


class ChatToolCall(Struct, frozen=True, kw_only=True):
    id: str
    type: str = "function"
    function: ChatFunction


class ChatMessage(Struct, frozen=True):
    """One message of an exported row. The field names of this struct and its parts are the saved format."""

    role: str
    content: tuple[ContentPart, ...]
    reasoning_content: str | None = None
    tool_calls: tuple[ChatToolCall, ...] | None = None
    tool_call_id: str | None = None
    is_error: bool = False
    weight: int = 0
    """The loss mask: 1 if the message is trained on, and otherwise 0."""


class MessageWithImages(Struct, frozen=True):
    message: ChatMessage
    images: tuple[Image, ...] = ()
    """The image for each image part of the message, in order."""


class ChatConverter:
    """Converts the requests and replies of one episode. Requests share most messages, so conversions are cached."""

    def __init__(self, has_data: Callable[[Image], bool]) -> None:
        """`has_data` says whether the trace has an image's bytes. An image without them is replaced by a note."""
        self._has_data = has_data
        self._cache: dict[tuple[Message, ...], list[MessageWithImages]] = {}

    def convert_request(self, request: Request) -> list[MessageWithImages]:
        return self._convert_messages((Message("system", request.system), *request.messages), request.api)

    def convert_appended(self, earlier: Request, request: Request) -> list[MessageWithImages] | None:
        """Converts only what `request` appends to `earlier`. Returns None unless it appends, starting with a reply."""
        end = len(earlier.messages)
        if (request.api, request.system) != (earlier.api, earlier.system) or not 0 < end < len(request.messages):
            return None
        # Messages are converted in groups, so the appended ones must start a group.
        starts_reply = request.messages[end].role == "assistant" and request.messages[end - 1].role != "assistant"
        if not starts_reply or count_kept(earlier.messages, request.messages) < end:
            return None
        return self._convert_messages(request.messages[end:], request.api)

    def _convert_messages(self, messages: Iterable[Message], api: str) -> list[MessageWithImages]:
        context: list[MessageWithImages] = []
        for is_assistant, group in groupby(messages, lambda message: message.role == "assistant"):
            # Most APIs may spread a turn over several messages. In Chat Completions, each assistant message is a turn.
            turns = [tuple(group)]
            if is_assistant and api == chat.NAME:
                turns = [(message,) for message in turns[0]]
            convert = self._convert_assistant_turn if is_assistant else self._convert_input
            for turn_messages in turns:
                if turn_messages not in self._cache:
                    self._cache[turn_messages] = list(convert(turn_messages))
                context += self._cache[turn_messages]
        return context

    def convert_reply(self, reply: Reply, api: str) -> ChatMessage:
        blocks = [block for block in reply.blocks if not is_compaction(block)]
        if api == chat.NAME:
            # Chat Completions has one string for all the text of a reply.
            text = "\n".join(block.text for block in blocks if isinstance(block, Text))
            blocks = [Text(text), *(block for block in blocks if not isinstance(block, Text))]
        return self._convert_blocks("assistant", [block for block in blocks if not isinstance(block, Image)]).message

    def _convert_assistant_turn(self, turn_messages: Iterable[Message]) -> Iterator[MessageWithImages]:
        # A vendor's compaction summary stands in the assistant's turn, but it is input to the model.
        all_blocks = (block for message in turn_messages for block in message.blocks)
        for is_summary, blocks in groupby(all_blocks, is_compaction):
            yield self._convert_blocks("user" if is_summary else "assistant", list(blocks))

    def _convert_input(self, turn_messages: Iterable[Message]) -> Iterator[MessageWithImages]:
        """Converts consecutive system, user and tool messages.

        Neither Chat Completions nor TRL accepts an image in a tool message, so such images follow in a user message.
        """
        # Split each message into runs of tool results and runs of other blocks. A piece is a role and one run.
        pieces = [
            (message.role, list(blocks))
            for message in turn_messages
            for _, blocks in groupby(message.blocks, lambda block: isinstance(block, Result))
        ]
        # Adjacent runs of results are joined, even across messages, so that their images follow the last of them.
        for are_results, group in groupby(pieces, lambda piece: isinstance(piece[1][0], Result)):
            if not are_results:
                yield from (self._convert_blocks(role, blocks) for role, blocks in group)
                continue
            results = [block for _, blocks in group for block in blocks if isinstance(block, Result)]
            for result in results:
                parts = self._content_parts(block for block in result.content if isinstance(block, Text))
                yield MessageWithImages(
                    ChatMessage("tool", parts, tool_call_id=result.call_id, is_error=result.is_error)
                )
            images: list[Block] = [block for result in results for block in result.content if isinstance(block, Image)]
            if images:
                yield self._convert_blocks("user", images)

    def _convert_blocks(self, role: str, blocks: list[Block]) -> MessageWithImages:
        reasoning = "\n".join(block.text for block in blocks if isinstance(block, Thinking) and block.text)
        calls = (block for block in blocks if isinstance(block, Call))
        tool_calls = tuple(ChatToolCall(id=call.id, function=ChatFunction(call.name, call.arguments)) for call in calls)
        images = tuple(block for block in blocks if isinstance(block, Image) and self._has_data(block))
        return MessageWithImages(
            ChatMessage(role, self._content_parts(blocks), reasoning or None, tool_calls or None), images
        )

    def _content_parts(self, blocks: Iterable[Block]) -> tuple[ContentPart, ...]:
        parts = []
        for block in blocks:
            if isinstance(block, Text) and block.text:
                parts.append(ContentPart("text", block.text))
            elif isinstance(block, Image):
                parts.append(
                    ContentPart("image") if self._has_data(block) else ContentPart("text", _MISSING_IMAGE_NOTE)
                )
        return tuple(parts)


def comparable_form(message: ChatMessage) -> tuple[str, str, list[tuple[str, str]]]:
    """Returns a turn's reasoning, text and tool calls, for comparing a reply with its copy in a later request.

    Differences without meaning are removed: call ids, white space, and whether reasoning is in `<think>` tags.
    """
    reasoning = message.reasoning_content or ""
    text = "".join(part.text or "" for part in message.content)
    if not reasoning and (inline := _INLINE_THOUGHT.match(text)):
        reasoning, text = inline[1], text[inline.end() :]
    functions = (call.function for call in message.tool_calls or ())
    return (
        reasoning.strip(),
        text.strip(),
        [(function.name, _compact_json(function.arguments)) for function in functions],
    )


def _compact_json(arguments: str) -> str:
    return dump_json(parsed) if (parsed := load_object(arguments)) else arguments


def tool_definitions_json(tools: Iterable[Tool]) -> str:
    """Returns the tools as Chat Completions JSON. A vendor's built-in tool has no schema, and stays as declared."""
    return dump_json([_tool_definition(tool, load_object(tool.json)) for tool in tools])


def _tool_definition(tool: Tool, declared: Json) -> Json:
    # A definition with a "function" key is in the form of Chat Completions already.
    if tool.kind != "function" or "function" in declared:
        return {"type": tool.kind} | declared
    function = {
        "parameters" if key == "input_schema" else key: value for key, value in declared.items() if key != "type"
    }
    return {"type": "function", "function": function}
