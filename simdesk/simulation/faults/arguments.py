"""Implements the faults that change the arguments of a call, or the way in which they are written.

A variant names an argument as the harness's tool does. Without one, a fault changes the call's point. The `amount` of
a fault that spoils a call is that call's position in the reply, and by default it is the last.
"""

import dataclasses
import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from simdesk.core.computer.actions import points_of
from simdesk.core.llm.conversation import Call, Reply
from simdesk.core.scenario.faults import ALL_ARGUMENTS, Fault
from simdesk.provider.apis.fields import Json, dump_json, load_object
from simdesk.provider.dialects import decode, key_names
from simdesk.provider.dialects.conventions import enum_choices
from simdesk.provider.dialects.json_tools import verbs_of, with_verbs
from simdesk.provider.dialects.verbs import NO_SUCH_ACTION, Verb
from simdesk.provider.models.gui_calls import NOT_A_NUMBER
from simdesk.provider.models.model import Prompt, UnsupportedRequest, encode_actions
from simdesk.simulation.faults.call_source import call_indexes, rewrite_arguments, rewrite_source, target_index

_ACTION_NAME = r'(?<="action":")\w+|(?<="type":")\w+|pyautogui\.\w+|ui\.vision\.\w+'
_JSON_POINT = r'"(\w+)":\s*(\[[\d.,\s]+\]|[\d.]+)'
"""Matches a call's first numeric argument. In a call that has a point, that is the point, whatever its name."""
_CODE_POINT = r"(\.\w+\()\d+, \d+"
_CHOICES = (*decode.DIRECTION, "button")
"""The arguments whose text is one of a few words."""
_NO_SUCH_CHOICE = "sideways"
_KEY_SPELLERS = {
    "keysyms": key_names.keysym_name,
    "browser": key_names.browser_key_name,
    "capitals": key_names.openai_key_name,
    "plain": key_names.plain_key_name,
}
_JSON_WRITERS: dict[str, Callable[[Json], str]] = {
    "spaced": partial(json.dumps, ensure_ascii=False),
    "indented": partial(json.dumps, ensure_ascii=False, indent=2),
    "escaped": lambda arguments: json.dumps(arguments).replace("/", "\\/"),
    "reversed": lambda arguments: dump_json(dict(reversed(arguments.items()))),
}


def unknown_action(reply: Reply, prompt: Prompt, fault: Fault) -> Reply | None:
    """Replaces the action's name with one that does not exist. If the arguments name no action, renames the tool."""
    index = target_index(reply, prompt, fault.amount)
    if altered := rewrite_source(reply, index, lambda source: re.sub(_ACTION_NAME, NO_SUCH_ACTION, source, count=1)):
        return altered
    if index is None or not isinstance(call := reply.blocks[index], Call):
        return None
    blocks = (replace(call, name=NO_SUCH_ACTION) if block is call else block for block in reply.blocks)
    return Reply(tuple(blocks), reply.stop)


def _rewrite_point(reply: Reply, prompt: Prompt, fault: Fault, change: Callable[[str], str]) -> Reply | None:
    index = target_index(reply, prompt, fault.amount)
    if index is None or not prompt.dialect:
        return None
    actions = prompt.dialect.decode(Reply((reply.blocks[index],)))[-1].actions
    return rewrite_source(reply, index, change) if any(map(points_of, actions)) else None


def _without_point(source: str) -> str:
    if "<code>" in source:
        return re.sub(_CODE_POINT, r"\1,", source, count=1)
    return re.sub(rf",\s*{_JSON_POINT}|{_JSON_POINT},?", "", source, count=1)


def _with_point_as_text(source: str) -> str:
    if "<code>" in source:
        return re.sub(_CODE_POINT, rf"\1{NOT_A_NUMBER!r}, {NOT_A_NUMBER!r}", source, count=1)
    return re.sub(_JSON_POINT, rf'"\1":"{NOT_A_NUMBER}"', source, count=1)


def _find_argument(wanted: str, arguments: Json, action: Json) -> tuple[Json, str] | None:
    """Returns the object that has the argument, and its name there. A fault's notation is in lower case."""
    found = ((holder, name) for holder in (action, arguments) for name in holder if name.lower() == wanted.lower())
    return next(found, None)


def _standard_name(name: str, verb: Verb) -> str:
    return next((standard for standard, own in verb.declared_parameter_names.items() if own == name), name)


def _has_default(name: str, verb: Verb) -> bool:
    """Whether the tool says what it does without this argument, so that leaving it out would be no mistake."""
    schema = verb.parameters.get(_standard_name(name, verb), {})
    return schema.get("default") is not None or "default" in str(schema.get("description")).lower()


def missing_argument(reply: Reply, prompt: Prompt, fault: Fault) -> Reply | None:
    def remove(arguments: Json, action: Json, verb: Verb) -> None:
        if fault.variant == ALL_ARGUMENTS:
            arguments.clear()
        elif (found := _find_argument(fault.variant, arguments, action)) and not _has_default(found[1], verb):
            del found[0][found[1]]

    if not fault.variant:
        return _rewrite_point(reply, prompt, fault, _without_point)
    altered = rewrite_arguments(reply, prompt, target_index(reply, prompt, fault.amount), remove)
    return altered if altered and _can_be_sent(altered, prompt) else None


def _can_be_sent(reply: Reply, prompt: Prompt) -> bool:
    """OpenAI's `computer_call` is no function call, so its actions are always objects."""
    calls = (block for block in reply.blocks if isinstance(block, Call) and block.name == "computer_call")
    contents = [next(iter(load_object(call.arguments).values()), None) for call in calls]
    actions = [item for each in contents for item in (each if isinstance(each, list) and each else [each])]
    return prompt.request.api != "responses" or all(isinstance(action, dict) and action for action in actions)


def mistyped_argument(reply: Reply, prompt: Prompt, fault: Fault) -> Reply | None:
    wanted, _, kind = fault.variant.partition(":")

    def mistype(arguments: Json, action: Json, verb: Verb) -> None:
        if found := _find_argument(wanted, arguments, action):
            holder, name = found
            if kind != "null" or not _has_default(name, verb):
                holder[name] = _wrong_value(holder[name], kind, _standard_name(name, verb) in _CHOICES)

    if not fault.variant:
        return _rewrite_point(reply, prompt, fault, _with_point_as_text)
    altered = rewrite_arguments(reply, prompt, target_index(reply, prompt, fault.amount), mistype)
    return altered if altered and _can_be_sent(altered, prompt) else None


def _wrong_value(value: Any, kind: str, is_choice: bool) -> Any:
    """Returns a wrong value of this kind for an argument, or its right `value` if no such would be wrong."""
    match kind, value:
        case "null", _:
            return None
        case "word", str():
            return _NO_SUCH_CHOICE if is_choice else value
        case "word", _:
            return NOT_A_NUMBER
        case "quoted", int() | float() | list() | dict():
            return json.dumps(value)
        case "fraction", int() if type(value) is int:
            return value + 0.25
        case "fraction", [*items]:
            return [_wrong_value(item, kind, is_choice) for item in items]
        case "number", str() | list() | dict():
            return 7
        case "short", [int() | float() | list() | dict(), _, *_]:
            return value[:-1]
        case "empty", str() | list() | dict():
            return type(value)()
        case "list", str() | int() | float():
            return [value]
        case "object", str() | int() | float() | list():
            return {"value": value}
        case "boolean", _ if not isinstance(value, bool):
            return True
    return value


def extra_argument(reply: Reply, prompt: Prompt, fault: Fault) -> Reply | None:
    """Adds an argument that the tool does not declare."""

    def add(arguments: Json, action: Json, verb: Verb) -> None:
        if "confidence" not in verb.parameters:
            action["confidence"] = 1

    return rewrite_arguments(reply, prompt, target_index(reply, prompt, fault.amount), add)


def optional_argument(reply: Reply, prompt: Prompt, fault: Fault) -> Reply | None:
    """Gives a declared argument that the model would leave out its lowest or its highest value."""
    wanted, _, end = fault.variant.partition(":")

    def add(arguments: Json, action: Json, verb: Verb) -> None:
        for name, schema in unused_parameters(verb).items():
            if wanted.lower() in ("", name.lower()) and (values := boundary_values(schema)):
                action[name] = values[0 if end == "low" else -1]
                return

    return rewrite_arguments(reply, prompt, target_index(reply, prompt), add)


def unused_parameters(verb: Verb) -> dict[str, Json]:
    """Returns the schemas, by the tool's own names, of the parameters that no action of simdesk's varies."""
    return {
        verb.declared_parameter_names.get(name, name): schema
        for name, schema in verb.parameters.items()
        if name != verb.selector and (name in decode.ENTER or name not in decode.KNOWN_PARAMETERS)
    }


def boundary_values(schema: Json) -> list[Any]:
    """Returns the values at both ends of what a parameter allows. There are none for free text, which might be run."""
    match schema.get("type"):
        case "boolean":
            return [False, True]
        case "integer" | "number" if not schema.get("enum"):
            bounds = [bound for key in ("minimum", "maximum") if isinstance(bound := schema.get(key), int | float)]
            return bounds or [1]
        case "string":
            return enum_choices(schema)
    return []


def reformatted_call(reply: Reply, prompt: Prompt, fault: Fault) -> Reply | None:
    """Writes the same calls in another way. The fault's amount is for the stream: the length of its chunks."""

    def lengthen_path(arguments: Json, action: Json, verb: Verb) -> None:
        if isinstance(path := action.get("path"), list) and len(path) == 2:
            start, end = path
            corner = {"x": start.get("x"), "y": end.get("y")} if isinstance(start, dict) else [start[0], end[1]]
            if None not in (corner.values() if isinstance(corner, dict) else corner):
                path.insert(1, corner)

    if fault.variant == "long-path":
        return rewrite_arguments(reply, prompt, target_index(reply, prompt), lengthen_path)
    write = _JSON_WRITERS[fault.variant or "spaced"]
    calls = {reply.blocks[index] for index in call_indexes(reply, prompt)}
    blocks = tuple(
        replace(block, arguments=write(arguments))
        if block in calls and isinstance(block, Call) and (arguments := load_object(block.arguments))
        else block
        for block in reply.blocks
    )
    return replace(reply, blocks=blocks) if calls and (blocks != reply.blocks or fault.amount) else None


def key_spelling(reply: Reply, prompt: Prompt, fault: Fault) -> Reply | None:
    """Spells the names of keys as another family of models does."""
    verbs = [verb._replace(spell_key=_KEY_SPELLERS[fault.variant or "browser"]) for verb in verbs_of(prompt.dialect)]
    if not prompt.dialect or not (indexes := call_indexes(reply, prompt)):
        return None
    actions = [action for asked in prompt.dialect.decode(reply) for action in asked.actions]
    try:
        usual = encode_actions(prompt, actions)
        respelt = encode_actions(dataclasses.replace(prompt, dialect=with_verbs(prompt.dialect, verbs)), actions)
    except UnsupportedRequest:
        return None
    return replace(reply, blocks=(*reply.blocks[: indexes[0]], *respelt)) if respelt != usual else None
