"""Finds a computer call in a reply, and rewrites its source text or its arguments.

The source text is JSON, or in a dialect of programs Python code, which has no named arguments.
"""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from simdesk.core.llm.conversation import Call, Reply, Text
from simdesk.core.scenario.faults import Fault
from simdesk.provider.apis.fields import Json, dump_json, load_object
from simdesk.provider.dialects.json_tools import verbs_of
from simdesk.provider.dialects.verbs import Verb
from simdesk.provider.models.model import Prompt

ReplyFault = Callable[[Reply, Prompt, Fault], Reply | None]
"""Returns the altered reply, or None if the fault cannot apply to this reply."""


def call_indexes(reply: Reply, prompt: Prompt) -> list[int]:
    """Returns the indexes of the blocks that ask for a computer action."""
    return [
        index
        for index, block in enumerate(reply.blocks)
        if isinstance(block, Call | Text) and prompt.dialect and prompt.dialect.decode(Reply((block,)))
    ]


def target_index(reply: Reply, prompt: Prompt, position: int | None = None) -> int | None:
    """Returns the index of the block with the call at that position, counted from 1. By default that is the last."""
    indexes = call_indexes(reply, prompt)
    return indexes[min(position or len(indexes), len(indexes)) - 1] if indexes else None


def rewrite_source(reply: Reply, index: int | None, change: Callable[[str], str]) -> Reply | None:
    """Applies `change` to the source text of the call in that block. Returns None if that changes nothing."""
    if index is None:
        return None
    block = reply.blocks[index]
    assert isinstance(block, Call | Text)
    changed = replace(block, arguments=change(block.arguments)) if isinstance(block, Call) else Text(change(block.text))
    blocks = (*reply.blocks[:index], changed, *reply.blocks[index + 1 :])
    return None if changed == block else replace(reply, blocks=blocks)


def rewrite_arguments(
    reply: Reply, prompt: Prompt, index: int | None, change: Callable[[Json, Json, Verb], None]
) -> Reply | None:
    """Lets `change` edit the arguments of the call in that block. Returns None if that changes nothing.

    `change` gets all the arguments, those of the call's last action (which may be the same object), and its verb.
    """
    if index is None:
        return None
    if not isinstance(call := reply.blocks[index], Call):
        return None
    arguments = load_object(call.arguments)
    for verb in verbs_of(prompt.dialect):
        if verb.tool == call.name and (action := _action_arguments(arguments, verb)) is not None:
            before = dump_json(arguments)
            change(arguments, action, verb)
            if dump_json(arguments) == before:
                return None
            return rewrite_source(reply, index, lambda _: dump_json(arguments))
    return None


def _action_arguments(arguments: Json, verb: Verb) -> Json | None:
    """Returns the object that holds the arguments of the call's last action, if that action uses this verb."""
    action: Any = arguments.get(verb.container.name) if verb.container else arguments
    if isinstance(action, list) and action:
        action = action[-1]
    if isinstance(action, dict) and (
        not verb.selector or action.get(verb.selector) == (verb.declared_name or verb.name)
    ):
        return action
    return None
