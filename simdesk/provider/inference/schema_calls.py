"""Proposes templates and envelopes from a JSON Schema: that of a structured reply, or of a tool's arguments."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from simdesk.provider.apis.fields import Json
from simdesk.provider.dialects.conventions import enum_choices
from simdesk.provider.dialects.schemas import as_list, as_object, schema_alternatives, simplify_schema
from simdesk.provider.inference.conventions import Conventions
from simdesk.provider.inference.lexicon import (
    SELECTOR,
    action_by_name,
    actions_by_description,
    likely_actions,
    words_of,
)
from simdesk.provider.inference.parameters import Assignment, Kind, Parameter, filler
from simdesk.provider.inference.ranking import DECLARED_FAMILY, CallCandidate
from simdesk.provider.inference.snippets import mentions_of
from simdesk.provider.inference.uses import uses_of
from simdesk.provider.schema_values import valid_value

_KINDS: dict[str, Kind] = {
    "integer": "number",
    "number": "number",
    "string": "string",
    "array": "list",
    "list": "list",
    "boolean": "boolean",
}
_CODE_PARAMETER = re.compile(r"code|script|program|python|source|snippet|command|cmd|actions?|input", re.IGNORECASE)
_GOES_ON = re.compile(r"\b(still|working|continue|more|keep going|unfinished|in progress)\b")
_ELEMENT_CALL = re.compile(r"""<(?P<call>\w+)(?P<open> name="|=)\w+(?P<close>"?)>\s*<(?P<argument>\w+)(?P=open)""")
_MAX_DEPTH = 4
_CALLS, _THOUGHT = "\ue000{calls}\ue000", "{thought}"
"""A string between two of these private characters is written without its quotation marks."""


class SchemaCall(NamedTuple):
    action: str
    candidate: CallCandidate
    envelope: str
    """The JSON around the call."""


def dump_template(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return re.sub('"\ue000(.*?)\ue000"', lambda raw: raw[1].replace('\\"', '"'), text)


def _as_elements(tool: str, arguments: Json, tags: re.Match[str]) -> str:
    def element(tag: str, name: str, content: str) -> str:
        return f"<{tag}{tags['open']}{name}{tags['close']}>{content}</{tag}>"

    texts = {name: value if isinstance(value, str) else dump_template(value) for name, value in arguments.items()}
    children = "".join(element(tags["argument"], name, text.strip("\ue000")) + "\n" for name, text in texts.items())
    return element(tags["call"], tool, f"\n{children}")


def _is_for_other_actions(parameter: Parameter, path: tuple[str, ...], action: str) -> bool:
    """Whether a shared parameter is a confidence, a detail of a context, or is described as only for other actions."""
    owners = re.findall(r"\b[Ff]or ((?:[A-Z_]{4,}(?: or |, )?)+) (?:actions? )?only", parameter.description)
    is_aside = "confidence" in parameter.name or any(re.search("context|option", name) for name in path[:-1])
    return is_aside or (bool(owners) and action not in " ".join(owners))


def _list_item(name: str, *texts: str) -> list[str]:
    """Returns what follows a name in a list, as in "* `left_click`: Click the left button"."""
    return re.findall(rf"\b{re.escape(name)}\b[`'\"*]* ?[:(–—=-] ?([^\n;]*)", "\n".join(texts))[:1]


class SchemaReader:
    def __init__(
        self, root: Json, conventions: Conventions, tool: str = "", description: str = "", is_in_prompt: bool = False
    ) -> None:
        """With a `tool`, the schema is that of its arguments, and a call is an object with `name` and `arguments`.

        A prompt that defines tools may show its calls as XML elements instead.
        """
        self._root, self._conventions, self._tool, self._description = root, conventions, tool, description
        self._tags = _ELEMENT_CALL.search(conventions.prompt) if is_in_prompt else None

    def calls(self) -> list[SchemaCall]:
        found = [*self._calls_in(self._root, _CALLS, 0)]
        if (
            self._tool
            and sum(call.candidate.penalty < 1 and call.action not in ("finish", "fail") for call in found) < 2
        ):
            for shape in schema_alternatives(self._root, self._root)[:1]:
                found += self._calls_to(self._tool, self._description, shape, {}, _CALLS)
        return found

    def point_template(self) -> str:
        """Returns the JSON with which a grounder gives a point, or "" if the schema has no place for one."""
        calls = (
            call
            for shape in schema_alternatives(self._root, self._root)
            for call in self._calls_to("click", "", shape, {}, _CALLS)
        )
        return next((call.candidate.template for call in calls), "")

    def code_envelopes(self) -> Iterator[str]:
        """Yields an envelope for each text parameter that may take a program."""
        for shape in schema_alternatives(self._root, self._root)[:1]:
            for name, schema in self._properties(shape).items():
                if schema.get("type") == "string" and not schema.get("enum") and _CODE_PARAMETER.fullmatch(name):
                    yield self._wrap(self._filled(shape) | {name: "{calls}"})

    def _wrap(self, value: Any) -> str:
        if self._tool and self._tags and isinstance(value, dict):
            return _as_elements(self._tool, value, self._tags)
        return dump_template({"name": self._tool, "arguments": value} if self._tool else value)

    def _properties(self, shape: Json) -> dict[str, Json]:
        return {
            name: simplify_schema(schema, self._root) for name, schema in as_object(shape.get("properties")).items()
        }

    def _filled(self, shape: Json) -> Json:
        """Returns an object with every required member, and values that ask for nothing."""
        filled = as_object(valid_value(shape | {"type": "object"}, self._root, _THOUGHT))
        defaults = {name: schema.get("default") for name, schema in self._properties(shape).items() if name in filled}
        filled |= {name: value for name, value in defaults.items() if type(value) in (int, float)}
        return filled | {
            name: True for name, value in filled.items() if value is False and _GOES_ON.search(words_of(name))
        }

    def _calls_in(self, schema: Any, around: Any, depth: int) -> Iterator[SchemaCall]:
        """Yields the calls that a value of this schema can hold. `around` is the JSON that holds that value."""
        shapes = schema_alternatives(schema, self._root) if depth <= _MAX_DEPTH else []
        for shape in shapes:
            if "items" in shape:
                yield from self._calls_in(shape["items"], _put(around, [_CALLS]), depth + 1)
            is_one_of_many = sum("properties" in other for other in shapes) > 2
            if selected := [*self._selected_calls(shape, around, is_one_of_many)]:
                yield from selected
            elif is_one_of_many:
                # Only its members tell one kind of call from another.
                names = " ".join(as_list(shape.get("required"))[:1])
                abouts = [shape, *self._properties(shape).values()]
                yield from self._calls_to(
                    names, " ".join(str(each.get("description", "")) for each in abouts), shape, {}, around
                )
            else:
                yield from self._calls_in_members(shape, around, depth)

    def _calls_in_members(self, shape: Json, around: Any, depth: int) -> Iterator[SchemaCall]:
        properties = self._properties(shape)
        abouts = {name: str(member.get("description", "")) for name, member in properties.items()}
        # In {"click": {"x": 1, "y": 2}} the member's name is the action.
        if len(properties) == 1 and depth:
            abouts = {
                name: f"{about} {shape.get('description', '')}" if "properties" in properties[name] else about
                for name, about in abouts.items()
            }
        known = sum(bool(action_by_name(name) or actions_by_description(abouts[name])) for name in properties)
        is_keyed = known > 2 or (known == len(properties) == 1 and depth > 0)
        # The parameters of a tool that is one action only mention others.
        is_keyed &= depth > 0 or action_by_name(self._tool) is None or "click" in map(action_by_name, properties)
        for name, member in properties.items():
            inner = _put(around, self._filled(shape) | {name: _CALLS})
            nested = [*self._calls_in(shape["properties"][name], inner, depth + 1)]
            likely = {call.action for call in nested if call.candidate.penalty < 1}
            if "click" in likely or (len(likely) > 2 and any(call.action == "click" for call in nested)):
                yield from nested
                if member.get("nullable") or member.get("type") == "array":
                    penalty = 0.5 if "finish" in actions_by_description(abouts[name]) else 3
                    yield self._finish(
                        _put(around, self._filled(shape) | {name: None if member.get("nullable") else []}), penalty
                    )
            elif member.get("type") == "boolean" and (
                action_by_name(name) == "finish" or _GOES_ON.search(words_of(name))
            ):
                yield self._finish(_put(around, self._filled(shape) | {name: not self._filled(shape).get(name)}), 0.2)
            elif finishing := [
                choice
                for choice in enum_choices(member)
                if "finish" in (action_by_name(choice), *actions_by_description(choice))
            ]:
                yield self._finish(_put(around, self._filled(shape) | {name: finishing[0]}), 1)
            elif is_keyed:
                alone = shape | {"properties": {name: member}, "required": [name]}
                yield from self._calls_to(name, abouts[name], alone, {}, around, self._filled(shape))

    def _finish(self, reply: Any, penalty: float) -> SchemaCall:
        return SchemaCall(
            "finish", CallCandidate(self._wrap(reply), penalty, DECLARED_FAMILY, is_whole_reply=True), "{calls}"
        )

    def _selected_calls(self, shape: Json, around: Any, is_one_of_many: bool) -> Iterator[SchemaCall]:
        """Yields the calls of an object in which one member's value names the action."""
        for selector, schema in self._properties(shape).items():
            own = f"{schema.get('description', '')}\n{shape.get('description', '')}"
            names = enum_choices(schema) if schema.get("type") != "array" else []
            if SELECTOR.fullmatch(selector) and not names and schema.get("type") == "string":
                about = str(schema.get("description", ""))
                words = re.findall(r'"(\w+)"', about) or re.findall(r"\w+", about)
                names = [*dict.fromkeys(filter(action_by_name, words))]
            abouts = {
                name: mentions_of(name, f"{own}\n{self._conventions.prompt}") + _list_item(name, own, self._description)
                for name in names
            }
            kinds = {
                action_by_name(name) or next(iter(actions_by_description(" ".join(abouts[name]))), "") for name in names
            }
            if names and (
                SELECTOR.fullmatch(selector) or {"click", "type"} <= kinds or (is_one_of_many and len(names) == 1)
            ):
                for name in names:
                    description = own.strip() if len(names) == 1 else "\n".join(abouts[name])
                    yield from self._calls_to(
                        name, description, shape, {selector: name}, around, is_shared=len(names) > 1
                    )
                return

    def _calls_to(
        self,
        name: str,
        description: str,
        shape: Json,
        fixed: Json,
        around: Any,
        others: Json | None = None,
        is_shared: bool = False,
    ) -> Iterator[SchemaCall]:
        """`fixed` are the members that name the action. `others` are in the same object, but are not the call's."""
        paths = {parameter: path for parameter, path in self._parameters(shape, (), is_shared) if path[0] not in fixed}
        # Where actions share their parameters, those whose description names this action come first.
        parameters = sorted(
            paths, key=lambda each: is_shared and not re.search(rf"\b{re.escape(name)}\b", each.description)
        )
        parameters = [each for each in parameters if not (is_shared and _is_for_other_actions(each, paths[each], name))]
        for guess in likely_actions(name, [description]):
            for use in (
                uses_of(guess.action, parameters, name, description, self._conventions)
                if parameters or "click" not in guess.action
                else ()
            ):
                call = fixed | (others or {}) | self._with_values(shape, use.values, paths, ()) | fixed
                unused = sum(
                    each not in use.values
                    and not each.is_optional
                    and each.kind != "boolean"
                    and each.role not in ("thought", "label")
                    and not each.choices
                    for each in parameters
                )
                if any(each.role == "id" and not each.is_optional and each not in use.values for each in parameters):
                    unused += 4
                text, envelope = (
                    (self._wrap(call), "{calls}") if around == _CALLS else (dump_template(call), self._wrap(around))
                )
                for action, template in use.written_as(text):
                    penalty = guess.penalty + use.penalty + unused / 2
                    yield SchemaCall(
                        action,
                        CallCandidate(
                            template, penalty, DECLARED_FAMILY, guess.is_named and penalty < 0.5, use.is_sign_guessed
                        ),
                        envelope,
                    )

    def _parameters(
        self, shape: Json, path: tuple[str, ...], is_optional: bool
    ) -> Iterator[tuple[Parameter, tuple[str, ...]]]:
        for name, schema in self._properties(shape).items():
            may_be_left_out = is_optional or name not in as_list(shape.get("required")) or bool(schema.get("nullable"))
            if "properties" in schema and len(path) < _MAX_DEPTH:
                yield from self._parameters(schema, (*path, name), may_be_left_out)
                continue
            description = str(schema.get("description", ""))
            is_box = schema.get("minItems") == 4 or schema.get("maxItems") == 4
            full_name = " ".join([*path[-1:], name]) if name in ("x", "y") else name
            kind = _KINDS.get(str(schema.get("type")).lower(), "")
            choices = tuple(enum_choices(schema)) if kind != "list" else ()
            members = [*as_object(as_object(schema.get("items")).get("properties"))]
            item_name = members[0] if len(members) == 1 else ""
            parameter = Parameter(
                full_name, "box" if is_box else "", kind, choices, "", description, may_be_left_out, item_name=item_name
            )
            yield parameter, (*path, name)

    def _with_values(
        self, shape: Json, values: Assignment, paths: dict[Parameter, tuple[str, ...]], path: tuple[str, ...]
    ) -> Json:
        filled = self._filled(shape)
        filled |= {
            paths[each][-1]: filler(each).text
            for each in paths
            if each.choices and paths[each][:-1] == path and filled.get(paths[each][-1])
        }
        for name, schema in self._properties(shape).items():
            inside = {
                parameter: value
                for parameter, value in values.items()
                if paths[parameter][: len(path) + 1] == (*path, name)
            }
            if inside and "properties" in schema:
                filled[name] = self._with_values(schema, inside, paths, (*path, name))
            for parameter, value in inside.items() if "properties" not in schema else ():
                is_string = parameter.kind == "string" or (value.is_string and not parameter.kind)
                filled[name] = value.text if is_string else f"\ue000{value.text}\ue000"
        return filled


def _put(around: Any, value: Any) -> Any:
    """Returns `around` with `value` in the place of the calls."""
    if isinstance(around, dict):
        return {name: _put(member, value) for name, member in around.items()}
    if isinstance(around, list):
        return [_put(item, value) for item in around]
    return value if around == _CALLS else around
