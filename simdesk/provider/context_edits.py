"""Simulates the vendors' server-side context management, which edits a request before the model sees it.

A harness opts in through request options. The edits are clearing old tool results or thinking, compaction (replacing
the history with a summary), and truncation.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache

from msgspec.structs import replace

from simdesk.core.llm.conversation import (
    MESSAGE_CACHE_SIZE,
    Block,
    CacheMarker,
    Call,
    Message,
    Request,
    Result,
    Text,
    Thinking,
)
from simdesk.core.llm.exchange import ContextEdit
from simdesk.provider.apis.api import is_compaction
from simdesk.provider.apis.fields import Field
from simdesk.provider.catalog import ModelSpec
from simdesk.provider.tokens import message_tokens

_CLEARED_CONTENT = (Text("[This result was cleared to save context.]"),)
_DEFAULT_CLEARING_TRIGGER, _DEFAULT_KEPT_USES = 100_000, 3
_DEFAULT_COMPACTION_TRIGGER, _MIN_COMPACTION_TRIGGER = 150_000, 50_000

BlockEdit = Callable[[int, int, Block], Block | None]
"""Takes a message's index, a block's position in it and the block. Returns the replacement, or None to drop it."""


def prompt_tokens(request: Request, model_spec: ModelSpec) -> int:
    return sum(message_tokens(message, model_spec) for message in request.sections())


def apply_edits(
    request: Request, model_spec: ModelSpec, unbound: tuple[ContextEdit, ...] = ()
) -> tuple[Request, tuple[ContextEdit, ...]]:
    """Return the request as the model gets it, and the edits that were applied.

    `unbound` lists the thinking blocks to drop because their signatures no longer match the conversation. Raises
    `Malformed` if a context management setting is invalid.
    """
    edits = list(unbound)
    if paths := {edit.path for edit in unbound}:
        request = _map_blocks(
            request, lambda index, position, block: None if f"messages.{index}.content.{position}" in paths else block
        )
    request = _drop_before_compaction(request)
    for setting in _edit_settings(request):
        if clear := _CLEARING_EDITS.get(setting["type"].text()):
            tokens_before = prompt_tokens(request, model_spec)
            smaller, edit = clear(request, setting, tokens_before)
            saved = tokens_before - prompt_tokens(smaller, model_spec)
            if edit.count and saved >= setting["clear_at_least"]["value"].count():
                request = smaller
                edits.append(replace(edit, tokens=saved))
    if request.options.get("truncation") == "auto":
        request, edit = _truncate(request, model_spec)
        if edit.count:
            edits.append(edit)
    return request, tuple(edits)


def plan_compaction(request: Request, model_spec: ModelSpec) -> tuple[bool, bool]:
    """Return whether the provider now summarises the conversation, and whether the reply is only that summary.

    Raises `Malformed` if the compaction setting is invalid.
    """
    triggered = any(
        getattr(block, "kind", "") == "compaction_trigger" for last in request.messages[-1:] for block in last.blocks
    )
    # A harness can ask for only a summary, now: with an item in its last message, with the route /responses/compact
    # (which sets `compact_only`), or with Anthropic's `compaction` option.
    if triggered or request.options.get("compact_only") or request.options.get("compaction"):
        return True, True
    for setting in _edit_settings(request):
        if setting["type"].text() in ("compact_20260112", "compaction"):
            # The number of tokens, under OpenAI's name or Anthropic's.
            trigger = setting["compact_threshold"] or setting["trigger"]["value"]
            if request.api == "anthropic" and trigger and trigger.count() < _MIN_COMPACTION_TRIGGER:
                raise trigger.error(f"must be at least {_MIN_COMPACTION_TRIGGER}")
            is_due = prompt_tokens(request, model_spec) > trigger.expect(int, _DEFAULT_COMPACTION_TRIGGER)
            return is_due, setting["pause_after_compaction"].expect(bool, False)
    return False, False


def _edit_settings(request: Request) -> Iterator[Field]:
    """Iterate over the requested edits. OpenAI takes a bare list, and Anthropic an object with a list of edits."""
    management = Field(request.options)["context_management"]
    return iter(
        management if request.api != "anthropic" and isinstance(management.value, list) else management["edits"]
    )


def _map_blocks(request: Request, change: BlockEdit) -> Request:
    """Apply `change` to each block of each message. Empty messages are dropped, and markers follow their blocks."""
    old_position = new_position = len(request.tools) + len(request.system)
    new_positions = {index: index for index in range(old_position)}
    messages = []
    for index, message in enumerate(request.messages):
        blocks = []
        for position, block in enumerate(message.blocks):
            if replacement := change(index, position, block):
                blocks.append(replacement)
                new_positions[old_position] = new_position
                new_position += 1
            old_position += 1
        if blocks:
            messages.append(Message(message.role, tuple(blocks)))
    markers = tuple(
        CacheMarker(new_positions[marker.position], marker.seconds)
        for marker in request.markers
        if marker.position in new_positions
    )
    return replace(request, messages=tuple(messages), markers=markers)


@lru_cache(maxsize=MESSAGE_CACHE_SIZE)
def _has_compaction(message: Message) -> bool:
    return any(map(is_compaction, message.blocks))


def _drop_before_compaction(request: Request) -> Request:
    """Drop every block of the messages that comes before the last compaction block."""
    if not any(map(_has_compaction, request.messages)):
        return request
    compactions = [
        (index, position)
        for index, message in enumerate(request.messages)
        for position, block in enumerate(message.blocks)
        if is_compaction(block)
    ]
    return _map_blocks(request, lambda index, position, block: block if (index, position) >= compactions[-1] else None)


def _clear_tool_uses(request: Request, setting: Field, tokens: int) -> tuple[Request, ContextEdit]:
    """Once the trigger is passed, clear the results of all but the newest calls, and their arguments if asked.

    `tokens` is the size of the prompt. The edit that is returned has a count of 0 if nothing was cleared.
    """
    calls = [block for message in request.messages for block in message.blocks if isinstance(block, Call)]
    measure = len(calls) if setting["trigger"]["type"].value == "tool_uses" else tokens
    if measure <= setting["trigger"]["value"].expect(int, _DEFAULT_CLEARING_TRIGGER):
        return request, ContextEdit("tool_uses")
    excluded_tools = setting["exclude_tools"].expect(list, [])
    clear_inputs = setting["clear_tool_inputs"].value  # A boolean, or a list of tool names.
    old_calls = calls[: max(0, len(calls) - setting["keep"]["value"].expect(int, _DEFAULT_KEPT_USES))]
    cleared_ids = {call.id for call in old_calls if call.name not in excluded_tools}

    def change(index: int, position: int, block: Block) -> Block:
        if isinstance(block, Result) and block.call_id in cleared_ids:
            return replace(block, content=_CLEARED_CONTENT)
        if (
            isinstance(block, Call)
            and block.id in cleared_ids
            and (block.name in clear_inputs if isinstance(clear_inputs, list) else clear_inputs)
        ):
            return replace(block, arguments="{}")
        return block

    return _map_blocks(request, change), ContextEdit("tool_uses", len(cleared_ids))


def _clear_thinking(request: Request, setting: Field, tokens: int) -> tuple[Request, ContextEdit]:
    """Drop the thinking blocks of all but the newest turns that have any."""
    keep = setting["keep"]
    if keep.value == "all" or keep["type"].value == "all":
        return request, ContextEdit("thinking")
    turns = [
        index
        for index, message in enumerate(request.messages)
        if any(isinstance(block, Thinking) for block in message.blocks)
    ]
    kept_turns = keep["value"].expect(int, 1)
    old_turns = set(turns[: max(0, len(turns) - kept_turns)])
    smaller = _map_blocks(
        request, lambda index, position, block: None if index in old_turns and isinstance(block, Thinking) else block
    )
    return smaller, ContextEdit("thinking", len(old_turns))


def _truncate(request: Request, model_spec: ModelSpec) -> tuple[Request, ContextEdit]:
    """Drop the oldest messages, except the first and the last, until the prompt fits the context window."""
    excess = prompt_tokens(request, model_spec) - model_spec.context_window
    count = saved = 0
    # OpenAI's reference says that the oldest items are dropped. simdesk keeps the first one, because otherwise
    # every long run would lose its task on the strength of a guess about the vendor.
    droppable_count = len(request.messages) - 2  # All but the first and the last.
    while saved < excess and count < droppable_count:
        count += 1
        saved += message_tokens(request.messages[count], model_spec)
    smaller = request
    if count:
        smaller = _map_blocks(request, lambda index, position, block: None if 0 < index <= count else block)
    return smaller, ContextEdit("truncation", count, saved)


_CLEARING_EDITS = {"clear_tool_uses_20250919": _clear_tool_uses, "clear_thinking_20251015": _clear_thinking}
