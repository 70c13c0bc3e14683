"""Describes message blocks and actions in short phrases, which verdicts and reports quote."""

import json
from collections.abc import Sequence

from simdesk.core.computer.actions import (
    Action,
    ButtonDown,
    ButtonUp,
    Click,
    Drag,
    KeyDown,
    KeyUp,
    Locate,
    Move,
    Press,
    Program,
    Screenshot,
    Scroll,
    Type,
    Wait,
)
from simdesk.core.llm.conversation import Block, Call, Image, Opaque, Result, Text, Thinking, Tool, common_prefix_length
from simdesk.core.text import excerpt, quoted, tag_of

_MAX_LISTED_ACTIONS = 4

_POINTER = "the pointer"


def _block_content(block: Block | None) -> str:
    """Returns the content of a block as one string, without shortening the block's own text."""
    match block:
        case Text(text) | Thinking(text):
            return json.dumps(text, ensure_ascii=False)
        case Image(key, size):
            return f"{size} {key[:8]}"
        case Call(call_id, name, arguments):
            return f"{name} {arguments} ({call_id})"
        case Result(call_id, content):
            return f"[{', '.join(map(_describe_block, content))}] for {call_id}"
        case Tool(name, _, text) | Opaque(name, text):
            return f"{name} {text}"
    return ""


def _describe_block(block: Block | None, around: int = 0) -> str:
    """Returns the block's type, and an excerpt of its content that includes the position `around`."""
    return f"{tag_of(block)} {excerpt(_block_content(block), around)}" if block else "nothing"


def describe_difference(was: Block | None, now: Block | None) -> dict[str, str]:
    """Describes two versions of a block under the labels "was" and "now", each cut to where they first differ."""
    first_difference = common_prefix_length(_block_content(was), _block_content(now))
    return {"was": _describe_block(was, first_difference), "now": _describe_block(now, first_difference)}


def describe_actions(actions: Sequence[Action]) -> str:
    """Describes the first few actions, such as "left click at (10, 20), press enter"."""
    phrases = [_describe_action(action) for action in actions[:_MAX_LISTED_ACTIONS]]
    if len(actions) > _MAX_LISTED_ACTIONS:
        phrases.append("...")
    return ", ".join(phrases) or "nothing"


def action_name(action: Action) -> str:
    """Names an action's type, as finely as a tool may tell types apart. Baselines store these: never reword them."""
    match action:
        case Click(_, button, count):
            name = {2: "double click", 3: "triple click"}.get(count, f"{button} click")
        case Scroll(right=right):
            name = "sideways scroll" if right else "scroll"
        case Press(_, repeat, seconds):
            name = "key hold" if seconds else "repeated key press" if repeat > 1 else "key press"
        case Screenshot(region) if region:
            name = "zoom"
        case Locate():
            name = "pointer query"
        case _:
            name = tag_of(action).replace("_", " ")
    return f"{name} with a key held" if getattr(action, "holding", ()) else name


def _describe_action(action: Action) -> str:
    held = "".join(f"{key}+" for key in getattr(action, "holding", ()))
    match action:
        case Click(at, button, count):
            times = f", {count} times" if count > 1 else ""
            return f"{held}{button} click at {at or _POINTER}{times}"
        case Move(at):
            return f"move to {at}"
        case Drag(at, to):
            return f"{held}drag from {at or _POINTER} to {to}"
        case Scroll(at, right, down):
            vertical = "down" if down > 0 else "up"
            horizontal = "right" if right > 0 else "left"
            return f"{held}scroll {vertical if down else horizontal} at {at or _POINTER}"
        case Type(text):
            return f"type {quoted(text)}"
        case Press(keys, repeat, seconds) if repeat > 1 or seconds:
            times = f", {repeat} times" if repeat > 1 else ""
            duration = f" for {seconds:g} s" if seconds > 0 else ""
            return f"press {'+'.join(keys)}{times}{duration}"
        case Program(code):
            return f"run {quoted(code)}"
        case Wait(seconds, timed):
            return f"wait {seconds:g} s" if timed else "wait"
        case Screenshot(region) if region:
            return f"zoom on {region.size} at ({region.x}, {region.y})"
        case Press(keys) | KeyDown(keys) | KeyUp(keys):
            # The tag is the action's type in JSON. "key_down" becomes "key down".
            return f"{tag_of(action)} {'+'.join(keys)}".replace("_", " ", 1)
        case ButtonDown(at, button) | ButtonUp(at, button):
            return f"{button} button {'down' if isinstance(action, ButtonDown) else 'up'} at {at or _POINTER}"
    return tag_of(action)
