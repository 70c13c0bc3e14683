"""Implements the dialect of any computer tool that takes JSON arguments, given the tool's verbs.

This module deals with whole calls: tool names, selectors, batches and schema validation. The arguments of a single
action are left to the `encode` and `decode` modules.

A verb is one action as a particular tool offers it. Its `selector` is the parameter that names the action, and its
`container` is the parameter in which the action is nested, if it has either.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from simdesk.core.computer.actions import Action, Clear, Click, Scroll, Type, Unknown
from simdesk.core.computer.geometry import Size
from simdesk.core.llm.conversation import Call, Reply, Tool
from simdesk.core.llm.exchange import Asked
from simdesk.core.llm.tool_schema import schema_error
from simdesk.provider.apis.fields import Json, dump_json, load_object
from simdesk.provider.dialects.conventions import stated_units_per_notch
from simdesk.provider.dialects.decode import DOWNWARDS, decode_arguments
from simdesk.provider.dialects.dialect import Dialect, UnsupportedAction
from simdesk.provider.dialects.encode import VerbCall, encode_action, filler_value
from simdesk.provider.dialects.name_mapping import TOOLS_SETTING
from simdesk.provider.dialects.verbs import ACTION_TEMPLATES, TYPE_TEXT_AT, Verb

_ENTER, _CLEAR = "press_enter", "clear_before_typing"


def decode_type_text_at(verb: Verb, arguments: Json) -> tuple[Action, ...]:
    """Decode Gemini's `type_text_at`, which clicks, may clear the field, types, and may press Enter."""
    point = {name: value for name, value in arguments.items() if name != "text"}
    click = decode_arguments(verb._replace(name="click"), point)
    text = arguments.get("text")
    # Both flags are on unless they are explicitly false.
    clears, enters = arguments.get(_CLEAR) is not False, arguments.get(_ENTER) is not False
    if not isinstance(click, Click) or not click.at or not isinstance(text, str):
        return (Unknown(f"{verb.name} has a missing or unusable argument"),)
    if not clears and arguments.get(_ENTER) is None:
        return (Unknown(f"{verb.name} is unclear: Google's documents and its agent differ on pressing Enter unasked"),)
    typing = Type(text + "\n" if enters else text)
    return (click, Clear(), typing) if clears else (click, typing)


def _encode_type_text_at(actions: Sequence[Action], verbs: Sequence[Verb]) -> Iterator[tuple[VerbCall, int]]:
    """Encode a leading click, optional clear and typing as one `type_text_at`, for each verb that offers that.

    Yields the verb with its arguments and the number of actions that it covers.
    """
    match actions:
        case [Click(at) as click, Type(text), *_] | [Click(at) as click, Clear(), Type(text), *_] if (
            at and click == Click(at)
        ):
            clears = isinstance(actions[1], Clear)
            text_arguments = {"text": text.removesuffix("\n"), _ENTER: text.endswith("\n"), _CLEAR: clears}
            for verb in verbs:
                if verb.name == TYPE_TEXT_AT and text_arguments.keys() <= verb.parameters.keys():
                    required = tuple(name for name in verb.required if name not in text_arguments)
                    # Encode a plain click to get the arguments for the point. The caller validates the whole call.
                    ((_, point),) = encode_action(
                        click, [verb._replace(name="click", required=required)], validate=lambda *_: None
                    )
                    yield (verb, point | text_arguments), 3 if clears else 2


_MAX_ERROR_LENGTH = 200


@dataclass(frozen=True)
class JsonToolDialect:
    """A dialect in which each action is a tool call, or an item of one, with JSON arguments."""

    name: str
    verbs: Sequence[Verb]
    call_prefix: str
    """The prefix of the call ids, such as "toolu"."""
    display: Size | None = None
    grid: Size | None = None
    tools: tuple[Tool, ...] = ()
    """The request's tools. Every encoded call is validated against its tool's schema."""

    def decode(self, reply: Reply) -> tuple[Asked, ...]:
        calls = [block for block in reply.blocks if isinstance(block, Call)]
        return tuple(Asked(call.id, actions) for call in calls if (actions := self._decode_cached(call)))

    @cached_property
    def _decode_cached(self) -> Callable[[Call], tuple[Action, ...]]:
        """`_decode_call` with a cache, since the latest calls are decoded several times for each request."""
        return lru_cache(maxsize=1024)(self._decode_call)

    @cached_property
    def has_scroll_unit(self) -> bool:
        """Whether every verb that scrolls takes a length, and says in which unit."""
        scrolling = (verb for verb in self.verbs if isinstance(ACTION_TEMPLATES.get(verb.name), Scroll))
        return all(
            any(stated_units_per_notch(verb, name) for name in DOWNWARDS if name in verb.parameters)
            for verb in scrolling
        )

    def verbs_for(self, call: Call) -> list[Verb]:
        """Return the verbs of the tool that `call` invokes."""
        toolset = _toolset_name(call)
        return [verb for verb in self.verbs if verb.toolset == toolset and verb.tool == call.name]

    def _decode_call(self, call: Call) -> tuple[Action, ...]:
        """Return the actions of one call, or none if it is not a call to a computer tool."""
        if not (verbs := self.verbs_for(call)):
            is_member = (toolset := _toolset_name(call)) and any(verb.toolset == toolset for verb in self.verbs)
            return (Unknown(f"the toolset offers no {call.name}"),) if is_member else ()
        arguments = load_object(call.arguments)
        # `load_object` also gives an empty dict for invalid JSON, so the text tells that from having no arguments.
        if not arguments and "".join(call.arguments.split()) not in ("", "{}"):
            return (Unknown(f"the arguments of {call.name} are no JSON object"),)
        used_containers = (verb.container for verb in verbs if verb.container and arguments.get(verb.container.name))
        if not (container := next(used_containers, None)):
            return _decode_item(call.name, [verb for verb in verbs if not verb.container], arguments)
        contents, nested_verbs = arguments[container.name], [verb for verb in verbs if verb.container == container]
        items = contents if container.is_list and isinstance(contents, list) else [contents]
        return tuple(action for item in items for action in _decode_item(call.name, nested_verbs, item))

    def encode(self, actions: Sequence[Action], turn: int) -> tuple[Call, ...]:
        """Return the calls for `actions`. Consecutive actions share a call if the tool takes a list of them."""
        calls: list[tuple[Verb, Json]] = []
        for verb, verb_arguments in self._verb_calls(actions):
            arguments, container = _call_arguments(verb, verb_arguments), verb.container
            if container and container.is_list and calls:
                last_verb, last_arguments = calls[-1]
                if (last_verb.tool, last_verb.container) == (verb.tool, container):
                    batch = arguments | {container.name: last_arguments[container.name] + arguments[container.name]}
                    if not self._schema_error(verb, batch):
                        calls[-1] = verb, batch
                        continue
            calls.append((verb, arguments))
        return tuple(
            Call(f"{self.call_prefix}_{turn:04d}_{index}", verb.tool, dump_json(arguments), _toolset_extra(verb))
            for index, (verb, arguments) in enumerate(calls)
        )

    def _verb_calls(self, actions: Sequence[Action]) -> Iterator[VerbCall]:
        while actions:
            verb_calls, count = self._leading_calls(actions)
            yield from verb_calls
            actions = actions[count:]

    def _leading_calls(self, actions: Sequence[Action]) -> tuple[list[VerbCall], int]:
        """Return the calls for the first actions, and how many actions they cover."""
        for verb_call, count in _encode_type_text_at(actions, self.verbs):
            with suppress(UnsupportedAction):
                self._validate(*verb_call)
                return [verb_call], count
        return encode_action(actions[0], self.verbs, self._validate), 1

    def _validate(self, verb: Verb, verb_arguments: Json) -> None:
        if error := self._schema_error(verb, _call_arguments(verb, verb_arguments)):
            raise UnsupportedAction(
                f"the call would break the schema of {verb.tool} ({error[:_MAX_ERROR_LENGTH]})",
                f"have the schema allow that call, or map the tool's parameters to the standard names "
                f"under {TOOLS_SETTING}",
            )

    def _schema_error(self, verb: Verb, arguments: Json) -> str:
        return schema_error(Call("", verb.tool, dump_json(arguments)), self.tools)


def _call_arguments(verb: Verb, verb_arguments: Json) -> Json:
    """Return the arguments of a whole call in the tool's own names, given one verb's arguments in standard names."""
    item = {verb.selector: verb.declared_name or verb.name} if verb.selector else {}
    item |= {verb.declared_parameter_names.get(name, name): value for name, value in verb_arguments.items()}
    if not (container := verb.container):
        return item
    other_arguments = {
        name: filler_value(Verb("", container.other_required, tool=verb.tool), name)
        for name in container.other_required
    }
    return other_arguments | {container.name: [item] if container.is_list else item}


def declared_size(width: object, height: object) -> Size | None:
    """Return the size that a tool or prompt declares, or None unless both sides are sensible positive integers."""
    if isinstance(width, int) and isinstance(height, int) and all(0 < side < 2**31 for side in (width, height)):
        return Size(width, height)
    return None


def _decode_item(tool: str, verbs: Sequence[Verb], item: Any) -> tuple[Action, ...]:
    """Decode one action object with the verb that it names."""
    for verb in verbs if isinstance(item, dict) else ():
        if verb.name in ACTION_TEMPLATES and (
            not verb.selector or item.get(verb.selector) == (verb.declared_name or verb.name)
        ):
            standard_names = {declared: name for name, declared in verb.declared_parameter_names.items()}
            arguments = {standard_names.get(name, name): value for name, value in item.items() if name != verb.selector}
            if unexpected := [
                name for name, value in arguments.items() if name not in verb.parameters and value is not None
            ]:
                return (Unknown(f"{verb.name} takes no {unexpected[0]}"),)
            return (
                decode_type_text_at(verb, arguments)
                if verb.name == TYPE_TEXT_AT
                else (decode_arguments(verb, arguments),)
            )
    return (Unknown(f"{tool} was given no action that simdesk knows it to offer"),)


def _toolset_name(call: Call) -> object:
    return load_object(call.extra).get("toolset_name") or ""


def _toolset_extra(verb: Verb) -> str:
    return dump_json({"toolset_name": verb.toolset}) if verb.toolset else ""


def verbs_of(dialect: Dialect | None) -> Sequence[Verb]:
    """Return the dialect's verbs. A dialect of programs has none."""
    return dialect.verbs if isinstance(dialect, JsonToolDialect) else ()


def with_verbs(dialect: Dialect | None, verbs: Sequence[Verb]) -> Dialect | None:
    """Return a copy of the dialect that offers only these verbs, or None if it is of a kind without verbs."""
    return replace(dialect, verbs=verbs) if isinstance(dialect, JsonToolDialect) else None
