"""YAML into typed structs, with the line of every mistake.

Scalars are read as text and converted by the type that the struct expects, so `No`, `007` and `42.50`
stay what their author typed. Keys may be in any letter case, and one item may stand for a list of one.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import inspect

from simdesk.core.errors import InputError, suggestion
from simdesk.core.files import MEGABYTE, read_text

MAX_BYTES = 5 * MEGABYTE
MAX_DEPTH = 64
MAX_VALUES = 1_000_000
"""Counted after aliases are expanded."""

Place = tuple[str | int, ...]
T = TypeVar("T")


@dataclass
class _Value:
    content: "str | list[_Value]"
    line: int
    is_mapping: bool = False
    size: int = 1
    depth: int = 0


@dataclass
class YamlFile:
    path: Path
    lines: dict[Place, int] = field(default_factory=dict)

    def load(self, kind: type[T]) -> T:
        plain = self._conform(self._parse(), inspect.type_info(kind), ())
        try:
            return msgspec.convert(plain, kind, strict=False)
        except msgspec.ValidationError as error:
            cause, _, where = str(error).partition(" - at `$")
            place = tuple(key or int(index) for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", where))
            raise self.error(place, _in_plain_words(cause, place)) from None

    def error(self, place: Place, cause: str) -> InputError:
        while place not in self.lines:
            place = place[:-1]
        return InputError(cause, self.path, self.lines[place])

    def _parse(self) -> _Value:
        try:
            documents = self._assemble(read_text(self.path, MAX_BYTES))
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else ""
            start = f", {error.context} that starts on line {error.context_mark.line + 1}" if error.context_mark else ""
            raise InputError(f"broken YAML: {error.problem}{start}", self.path, line) from None
        except yaml.YAMLError as error:
            raise InputError(f"broken YAML: {str(error).splitlines()[0]}", self.path) from None
        documents = [document for document in documents if document.content]
        if not documents:
            raise InputError("is empty", self.path)
        if len(documents) > 1:
            raise InputError("a second document begins; keep one to a file", self.path, documents[1].line)
        return documents[0]

    def _assemble(self, text: str) -> list[_Value]:
        """Built from events, not by `yaml.compose`, so that the limits apply before any recursion."""
        documents: list[_Value] = []
        stack: list[tuple[_Value, list[_Value], str | None]] = [(_Value(documents, 0), documents, None)]
        anchors: dict[str | None, _Value] = {}
        for event in yaml.parse(text, yaml.CBaseLoader):
            line = event.start_mark.line + 1 if event.start_mark else 0
            value, anchor = None, None
            if isinstance(event, yaml.CollectionStartEvent):
                members: list[_Value] = []
                stack.append((_Value(members, line, isinstance(event, yaml.MappingStartEvent)), members, event.anchor))
            elif isinstance(event, yaml.CollectionEndEvent):
                value, _, anchor = stack.pop()
            elif isinstance(event, yaml.ScalarEvent):
                value, anchor = _Value(event.value, line), event.anchor
            elif isinstance(event, yaml.AliasEvent) and not (value := anchors.get(event.anchor)):
                raise InputError(f"*{event.anchor} names no earlier anchor; if it is text, quote it", self.path, line)
            parent, siblings, _ = stack[-1]
            if value:
                anchors[anchor] = value
                siblings.append(value)
                parent.size += value.size
                parent.depth = max(parent.depth, value.depth + 1)
            if len(stack) + parent.depth > MAX_DEPTH + 2:
                raise InputError(f"is nested more than {MAX_DEPTH} deep", self.path, line)
            if parent.size > MAX_VALUES:
                raise InputError(f"holds more than {MAX_VALUES:,} values", self.path, line)
        return documents

    def _conform(self, value: _Value, expected: inspect.Type, place: Place) -> Any:
        self.lines.setdefault(place, value.line)
        content = value.content
        if isinstance(expected, inspect.UnionType):
            expected = expected.types[0]
        if isinstance(expected, inspect.VarTupleType):
            is_list = isinstance(content, list) and not value.is_mapping
            items = content if is_list and isinstance(content, list) else [value] if content else []
            return [self._conform(item, expected.item_type, (*place, index)) for index, item in enumerate(items)]
        if isinstance(content, str):
            return _TRUTHS.get(content.lower(), content) if isinstance(expected, inspect.BoolType) else content
        if value.is_mapping and isinstance(expected, inspect.StructType):
            return self._fields(content, expected, place)
        # Whatever is nested any deeper is a mistake, which the conversion reports.
        return {} if value.is_mapping else [item.content if isinstance(item.content, str) else [] for item in content]

    def _fields(self, members: list[_Value], expected: inspect.StructType, place: Place) -> dict[str, Any]:
        types = {field.encode_name: field.type for field in expected.fields}
        fields: dict[str, Any] = {}
        for key, value in zip(members[::2], members[1::2], strict=True):
            name = key.content.strip().lower() if isinstance(key.content, str) else "?"
            if name not in types:
                raise InputError(f"unknown key {name!r}{suggestion(name, types)}", self.path, key.line)
            if name in fields:
                raise InputError(f"{name!r} is given twice", self.path, key.line)
            self.lines[*place, name] = key.line
            fields[name] = self._conform(value, types[name], (*place, name))
        return fields


_TRUTHS = {"yes": True, "on": True, "no": False, "off": False}
_PLAIN_WORDS = {
    "Object missing required field": "missing key",
    "Expected": "expected",
    "Invalid enum value": "unknown choice",
    " | null`": "`",
    "`object`": "keys and values",
    "`array`": "a list",
    "`str`": "text",
    "`int`": "a whole number",
    "`float`": "a number",
    "`bool`": "true or false",
}


def _in_plain_words(cause: str, place: Place) -> str:
    for jargon, words in _PLAIN_WORDS.items():
        cause = cause.replace(jargon, words)
    keys = [part for part in place if isinstance(part, str)]
    return f"{keys[-1]}: {cause}" if keys else cause
