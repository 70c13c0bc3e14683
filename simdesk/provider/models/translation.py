"""Translates a recorded reply into the dialect and coordinates of the harness that it is replayed to.

A `space` is the size of a model's coordinate system, or None if that is unknown. `recorded.asked` holds the actions
that the reply was decoded to when it was recorded.
"""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from simdesk.core.computer.actions import (
    Action,
    Clear,
    Click,
    Finish,
    Input,
    Press,
    Program,
    Screenshot,
    Type,
    Unknown,
    Wait,
    map_points,
    points_of,
)
from simdesk.core.computer.geometry import Point, project
from simdesk.core.llm.conversation import Block, Call, Reply, Text
from simdesk.core.llm.exchange import Asked
from simdesk.core.llm.reply_text import find_tagged_blocks
from simdesk.core.llm.tool_schema import schema_error
from simdesk.core.scenario.case import RecordedReply
from simdesk.provider.dialects import code
from simdesk.provider.models.model import (
    Prompt,
    UnsupportedRequest,
    asked_so_far,
    can_encode,
    encode_actions,
    final_reply,
    reply_of,
)
from simdesk.provider.models.prose import as_prose

_START_OF_CALLS = re.compile(r"```|[{\[<(]|^(?:Action|[A-Z_]{3,})\b|.*\Z", re.MULTILINE)


def initial_screenshot_reply(recorded: RecordedReply, prompt: Prompt) -> Reply | None:
    """Returns a request for a screenshot if the reply has points but the harness's coordinates are still unknown."""
    has_points = recorded.space and any(points_of(action) for asked in recorded.asked for action in asked.actions)
    if prompt.space or not has_points or asked_so_far(prompt) or not can_encode(prompt, Screenshot()):
        return None
    return reply_of(*encode_actions(prompt, [Screenshot()]))


def adapt_reply(recorded: RecordedReply, prompt: Prompt, is_last: bool) -> Reply | None:
    """Returns a recorded reply unchanged if this harness would decode it in the same way, and otherwise translated.

    Returns None if the reply is to be skipped, as when it only takes a screenshot, waits or pauses, and the harness has
    no way to do that. `is_last` says that the recording ends with this reply.
    """
    # If this API cannot pause, serve the reply as an ordinary one. Without a call it would end the turn, so skip it.
    if recorded.reply.stop == "pause" and not _can_pause(recorded.reply, prompt):
        recorded = replace(recorded, reply=reply_of(*recorded.reply.blocks))
        if not recorded.asked and not _has_tool_call(recorded.reply.blocks):
            return None
    # The recording ends in plain text. If this harness has a tool for finishing, call that.
    if is_last and recorded.reply.stop == "end" and not recorded.asked and not _has_tool_call(recorded.reply.blocks):
        final = final_reply(prompt, _text_of(recorded.reply.blocks))
        return final if _has_actions(final, prompt) else recorded.reply
    # A harness with a reply format of its own, such as one that OSWorld runs, parses the text itself.
    if not (prompt.dialect or prompt.request.tools or _has_tool_call(recorded.reply.blocks)):
        return recorded.reply
    same_space = None in (recorded.space, prompt.space) or recorded.space == prompt.space
    decoded = prompt.dialect.decode(recorded.reply) if prompt.dialect else ()
    if same_space and _comparable(decoded) == _comparable(recorded.asked) and not _breaks_schema(recorded, prompt):
        return recorded.reply
    return _translate(recorded, prompt)


def _comparable(calls: Sequence[Asked]) -> list[tuple[str, Action]]:
    """Returns the calls in a form for comparing. It omits whether a wait is timed, because a file may not say."""
    return [
        (call.call_id, Wait(action.seconds) if isinstance(action, Wait) else action)
        for call in calls
        for action in call.actions
    ]


def _breaks_schema(recorded: RecordedReply, prompt: Prompt) -> bool:
    """Whether a call that was valid when it was recorded violates the schema of this harness's tool."""
    calls = (block for block in recorded.reply.blocks if isinstance(block, Call))
    return recorded.valid and any(schema_error(call, prompt.request.tools) for call in calls)


def _can_pause(reply: Reply, prompt: Prompt) -> bool:
    """Only Anthropic's API pauses a turn, unless the log shows that a gateway passed the pause on."""
    return prompt.request.api == "anthropic" or (prompt.request.api == "chat" and "finish_reason" in reply.extra)


def _translate(recorded: RecordedReply, prompt: Prompt) -> Reply | None:
    """Encodes the reply's computer calls anew for this harness, and keeps its other blocks."""

    def convert(point: Point) -> Point:
        return project(point, recorded.space.rect, prompt.space.rect) if recorded.space and prompt.space else point

    if _was_rejected(recorded, prompt):
        return None
    actions_by_call = _decodable_calls(recorded, prompt)
    actions = [map_points(action, convert) for actions in actions_by_call.values() for action in actions]
    if not actions:
        return recorded.reply
    other_blocks = [
        block for block in recorded.reply.blocks if not (isinstance(block, Call) and block.id in actions_by_call)
    ]
    # Without tool calls, the recorded actions were written in the text. Remove them, since they are encoded anew.
    if not _has_tool_call(recorded.reply.blocks):
        other_blocks = [Text(_prose_of(block.text)) if isinstance(block, Text) else block for block in other_blocks]
        other_blocks = [block for block in other_blocks if block != Text("")]
    match actions:
        case [Finish(answer, success)] if not can_encode(prompt, actions[0]):
            return final_reply(prompt, answer or _text_of(other_blocks) or "I have finished.", success)
    reply = reply_of(*other_blocks, *encode_actions(prompt, list(_closest_actions(actions, prompt))))
    if not _has_actions(reply, prompt):
        return None
    return reply if recorded.reply.stop in ("call", "end") else replace(recorded.reply, blocks=reply.blocks)


def _prose_of(text: str) -> str:
    """Returns what a reply says before its calls, which are in tags, in a fence, in JSON or after a label."""
    outside = code.text_outside_code(find_tagged_blocks(text, "tool_call").outside)
    return outside if outside != text.strip() else _START_OF_CALLS.split(outside)[0].strip()


def _was_rejected(recorded: RecordedReply, prompt: Prompt) -> bool:
    """Whether the recorded harness rejected the reply as malformed, and this one would not even see a call in it."""
    malformed = any(isinstance(action, Unknown) for asked in recorded.asked for action in asked.actions)
    gave_no_input = recorded.then.done == ()  # None would mean that the log does not say.
    return malformed and gave_no_input and not (prompt.dialect and prompt.dialect.decode(recorded.reply))


def _decodable_calls(recorded: RecordedReply, prompt: Prompt) -> dict[str, tuple[Action, ...]]:
    """Returns the actions of each call that simdesk can decode, by call id.

    Any other call is served unchanged, so this raises `UnsupportedRequest` unless the harness has that call's tool.
    """
    offered_call_ids = {asked.call_id for asked in prompt.dialect.decode(recorded.reply)} if prompt.dialect else set()
    actions_by_call = {}
    for asked in recorded.asked:
        if not (unknown := [action for action in asked.actions if isinstance(action, Unknown)]):
            actions_by_call[asked.call_id] = asked.actions
        elif asked.call_id not in offered_call_ids:
            # The harness sees this reason, which may come from an untrusted file.
            reason = as_prose(unknown[0].reason)
            raise UnsupportedRequest(f"a recorded call has no translation into this harness's dialect: {reason}")
    return actions_by_call


def _closest_actions(actions: Sequence[Action], prompt: Prompt) -> Iterator[Action]:
    """Yields the closest actions that this harness's dialect can encode.

    Input is never replaced by other input or left out. Other actions change nothing on the desktop, so they may become
    a screenshot or a wait, or be dropped.
    """
    for index, action in enumerate(actions):
        if isinstance(action, Program):
            dialect = action.dialect if action.dialect in code.NAMES else "of another harness"
            raise UnsupportedRequest(f"a recorded program is in the dialect {dialect}, and has no translation")
        if not isinstance(action, Input | Clear):
            yield from [option for option in (action, Screenshot(), Wait()) if can_encode(prompt, option)][:1]
        # Typing after another action is passed on, because the two may be encoded as one `type_text_at`.
        elif can_encode(prompt, action) or (index and isinstance(action, Type)):
            yield action
        else:
            yield from _with_explicit_point(action, [*asked_so_far(prompt), *actions[:index]])


def _with_explicit_point(action: Action, earlier: Sequence[Action]) -> list[Action]:
    """Adds the point that the `earlier` actions imply, for a tool that needs explicit coordinates."""
    inputs = [previous for previous in earlier if isinstance(previous, Input)]
    match action, inputs:
        case Type(), [*_, Click(at) as click] if click == Click(at):
            return [click, action]
        case Type(), [*_, Click(at), Press(("ctrl", "a"))]:
            return [Click(at), Clear(), action]
    earlier_points = [point for previous in inputs for point in points_of(previous)]
    lacks_point = hasattr(action, "at") and action.at is None
    return [replace(action, at=earlier_points[-1]) if earlier_points and lacks_point else action]


def _has_actions(reply: Reply, prompt: Prompt) -> bool:
    """Whether the reply has a tool call, or an action written in its text."""
    return _has_tool_call(reply.blocks) or bool(prompt.dialect and prompt.dialect.decode(reply))


def _has_tool_call(blocks: Sequence[Block]) -> bool:
    return Call in map(type, blocks)


def _text_of(blocks: Sequence[Block]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, Text))
