"""A harness's own function tools, recognised by the words and parameters in their schemas."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from simdesk.core.actions import Click
from simdesk.core.conversation import Tool
from simdesk.core.geometry import Point
from simdesk.wire.dialects.dialect import Unspeakable
from simdesk.wire.dialects.speaking import phrase
from simdesk.wire.dialects.toolbox import Toolbox
from simdesk.wire.dialects.verbs import MEANINGS, Verb
from simdesk.wire.fields import Json, load_object

_SELECTORS = ("action", "type", "action_type", "command")


def function_dialect(tools: Sequence[Tool], call_prefix: str) -> Toolbox | None:
    verbs = [verb for tool in tools if tool.kind == "function" for verb in _verbs(tool)]
    try:
        # A tool that cannot click on a point is something else, such as a browser's that takes element ids.
        phrase(Click(Point(1, 1)), verbs)
    except Unspeakable:
        return None
    return Toolbox("functions", verbs, call_prefix)


def _verbs(tool: Tool) -> Iterator[Verb]:
    definition = load_object(tool.json)
    definition = _object(definition.get("function")) or definition
    root = _object(definition.get("input_schema") or definition.get("parameters"))
    parameters = {name: _plain(schema) for name, schema in _object(root.get("properties")).items()}
    required = tuple(name for name in parameters if name in _list(root.get("required")))
    for selector in _SELECTORS:
        if selector in parameters:
            schema = parameters[selector]
            prose = f"{schema.get('description')} {definition.get('description')}"
            words = _list(schema.get("enum")) or [word for word in MEANINGS if word in re.findall(r"\w+", prose)]
            if any(isinstance(word, str) and word in MEANINGS for word in words):
                rest = tuple(name for name in required if name != selector)
                yield from (Verb(str(word), parameters, tool.name, selector, rest) for word in words)
                return
    # `computer_click` and `mcp__desktop__click` are both `click`.
    endings = [word for word in MEANINGS if re.search(rf"(^|[_.-]){word}$", tool.name.lower())]
    if endings:
        yield Verb(max(endings, key=len), parameters, tool.name, required=required)


def _plain(given: Any) -> Json:
    """A schema with "or null" set aside as `nullable`."""
    schema = _object(given)
    options = [_object(option) for option in _list(schema.get("anyOf"))]
    options += [{"type": kind} for kind in _list(schema.get("type"))]
    solid = [option for option in options if option.get("type") != "null"]
    return schema | solid[0] | {"nullable": len(solid) < len(options)} if solid else schema


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
