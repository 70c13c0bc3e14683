"""Parses one call that is written in JSON, as a Python call or as an XML element into a tree of JSON values.

A template and a reply are compared as such trees, so that the order of arguments and the white space do not matter.
"""

import ast
import json
import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from simdesk.core.llm.reply_text import parse_python

Parsed = tuple[Any, int] | None
"""A tree and the position after its text, or None if no call in that syntax starts at the given position."""

CALLEE, TAG, CONTENT = "()", "<>", "#text"
"""The members that hold a Python function's name, an element's tag, and all the text inside an element."""
_MAX_CLOSERS = 200
"""At most this many closing parentheses are tried as the end of one Python call."""
_MAX_DEPTH = 20
_JSON = json.JSONDecoder(strict=False)
_CALLEE = re.compile(r"(?:await +)?[A-Za-z_][\w.]*\(")
_ATTRIBUTE = re.compile(r"""([\w:-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_OPENING_TAG = re.compile(rf"<([A-Za-z][\w:-]*)(?:=([^>]*)|((?:\s+{_ATTRIBUTE.pattern})*))\s*(?P<empty>/?)>")


def parse_json(text: str, position: int) -> Parsed:
    try:
        return _JSON.raw_decode(text, position) if text.startswith(("{", "["), position) else None
    except (ValueError, RecursionError):
        return None


def parse_python_call(text: str, position: int) -> Parsed:
    """The tree has a member for each keyword argument, and one for each positional argument, named by its index."""
    if not _CALLEE.match(text, position):
        return None
    for closer in islice(re.compile(r"\)").finditer(text, position), _MAX_CLOSERS):
        if not isinstance(module := parse_python(text[position : closer.end()]), str):
            match module.body:
                case [ast.Expr(ast.Call() as call) | ast.Expr(ast.Await(ast.Call() as call))]:
                    return _call_tree(call, closer.end())
            return None
    return None


def _call_tree(call: ast.Call, end: int) -> Parsed:
    arguments = [*enumerate(call.args), *((keyword.arg, keyword.value) for keyword in call.keywords)]
    try:
        values = {str(name): ast.literal_eval(node) for name, node in arguments}
        # The round trip makes lists of tuples, and refuses what JSON lacks.
        return {CALLEE: ast.unparse(call.func), **json.loads(json.dumps(values))}, end
    except (ValueError, TypeError, RecursionError):
        return None


def parse_element(text: str, position: int, depth: int = 0) -> Parsed:
    """The tree has a member for each attribute and each child.

    A child is named by its tag, with the value after `=` or that of its attribute `name`, as in "parameter=text".
    """
    if depth > _MAX_DEPTH or not (opening := _OPENING_TAG.match(text, position)):
        return None
    tree: dict[str, Any] = {TAG: opening[1].lower()}
    tree |= {name: double or single for name, double, single in _ATTRIBUTE.findall(opening[3] or "")}
    if opening[2]:
        tree["name"] = opening[2].strip().lower()
    if opening["empty"]:
        return tree, opening.end()
    if not (closing := re.compile(f"</{re.escape(opening[1])}\\s*>", re.IGNORECASE).search(text, opening.end())):
        return None
    content = text[opening.end() : closing.start()]
    tree[CONTENT] = content.removeprefix("\n").removesuffix("\n")
    return _children(content, depth) | tree, closing.end()


def _children(content: str, depth: int) -> dict[str, Any]:
    """Returns the child elements by name, or none if there is any text beside them."""
    children: dict[str, Any] = {}
    position = skip_space(content, 0)
    while parsed := parse_element(content, position, depth + 1):
        child, end = parsed
        name = child.pop(TAG) + (f"={child.pop('name')}" if "name" in child else "")
        children[name if name not in children else f"{name} {len(children)}"] = child
        position = skip_space(content, end)
    return children if position == len(content) else {}


_SPACE = re.compile(r"\s*")


def skip_space(text: str, position: int) -> int:
    return space.end() if (space := _SPACE.match(text, position)) else position


PARSERS: dict[str, Callable[[str, int], Parsed]] = {
    "json": parse_json,
    "python": parse_python_call,
    "element": parse_element,
}
