"""A harness's own function tools, recognised by the words and parameters in their schemas."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from simdesk.core.actions import Click, Move
from simdesk.core.conversation import Tool
from simdesk.wire.dialects.conventions import grid_of
from simdesk.wire.dialects.reading import POINT
from simdesk.wire.dialects.toolbox import Toolbox
from simdesk.wire.dialects.verbs import FINISHING, MEANINGS, Verb
from simdesk.wire.fields import Json, load_object

_SELECTORS = ("action", "type", "action_type", "command")


def function_verbs(tools: Sequence[Tool]) -> list[Verb]:
    return [verb for tool in tools if tool.kind == "function" for verb in _verbs(tool)]


def function_dialect(verbs: Sequence[Verb], call_prefix: str) -> Toolbox | None:
    clicks = [verb for verb in verbs if MEANINGS.get(verb.word) == Click()]
    moves = [verb for verb in verbs if isinstance(MEANINGS.get(verb.word), Move)]
    for verb in clicks and clicks + moves:
        for names in POINT:
            if all(name in verb.parameters for name in names):
                grid = grid_of([verb.parameters[name] for name in names], verb.about)
                return Toolbox("functions", [each._replace(grid=grid) for each in verbs], call_prefix)
    # A tool that cannot click on a point is something else, such as a browser's that takes element ids.
    return None


def _verbs(tool: Tool) -> Iterator[Verb]:
    definition = load_object(tool.json)
    definition = _object(definition.get("function")) or definition
    root = _object(definition.get("input_schema") or definition.get("parameters"))
    parameters = {name: _plain(schema) for name, schema in _object(root.get("properties")).items()}
    required = tuple(name for name in parameters if name in _list(root.get("required")))
    about = str(definition.get("description", ""))
    for selector in _SELECTORS:
        if selector in parameters:
            schema = parameters[selector]
            words = _list(schema.get("enum")) or _words_in(f"{schema.get('description')} {about}")
            if any(isinstance(word, str) and word in MEANINGS.keys() - FINISHING for word in words):
                rest = tuple(name for name in required if name != selector)
                yield from (Verb(str(word), parameters, tool.name, selector, rest, about) for word in words)
                return
    if endings := [word for word in MEANINGS if _is_named(tool, word)]:
        yield Verb(max(endings, key=len), parameters, tool.name, required=required, about=about)


def _words_in(prose: str) -> list[str]:
    """Any description may say "when done", so a finishing word counts only in quotes."""
    plain, quoted = re.findall(r"\w+", prose), re.findall(r"[`'\"](\w+)[`'\"]", prose)
    return [word for word in MEANINGS if word in (quoted if word in FINISHING else plain)]


def _is_named(tool: Tool, word: str) -> bool:
    """`mouse_scroll` and `mcp__desktop__scroll` are both `scroll`, but `mark_todo_done` is not `done`."""
    prefix = r"__|\.|^computer_" if word in FINISHING else "[_.-]"
    return bool(re.search(rf"(^|{prefix}){word}$", tool.name.lower()))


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
