"""Converts the types with which a prompt describes its JSON into a JSON Schema.

They may be TypeScript's or BAML's, or JSON with the name of a type in place of each value.
"""

import re
from collections import deque
from contextlib import suppress

from simdesk.provider.apis.fields import Json

_DECLARATION = re.compile(
    r"^[ \t]*(?:export )?(?:type (\w+)\s*=|interface (\w+))"
    r"""|\b(schema|keys|format):\s*(?=\{\s*(?://|\w+\??:|"\w+": (?:str|bool|int|float)\b))""",
    re.MULTILINE,
)
_TOKEN = re.compile(r"""(?:\n[ \t]*)?//[^\n]*|/\*.*?\*/|"[^"\n]*"|'[^'\n]*'|\w+|\S""", re.DOTALL)
_PLAIN_TYPES = {
    "string": "string",
    "number": "number",
    "boolean": "boolean",
    "null": "null",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "str": "string",
}
_MAY_BE_NULL = re.compile(r"(?i)\bnull (if|otherwise)|\bto null\b|\brequired for\b|\b(action|for \w+) only\b")
_MAX_LENGTH = 20_000


def schema_in_types(prompt: str) -> Json:
    """Returns the schema of the declared type that no other refers to, or an empty one if the prompt declares none."""
    types: Json = {}
    for found in _DECLARATION.finditer(prompt):
        with suppress(IndexError, RecursionError):
            types[found[1] or found[2] or found[3]] = _Parser(
                prompt[found.end() : found.end() + _MAX_LENGTH]
            ).declaration()
    roots = [name for name in types if f"#/$defs/{name}'" not in str(types)]
    return types[max(roots, key=lambda name: str(types[name]).count("$ref"))] | {"$defs": types} if roots else {}


class _Parser:
    def __init__(self, source: str) -> None:
        self._tokens = deque(_TOKEN.findall(source))
        self._last: Json = {}
        """The schema that was read last, which a comment after it describes."""
        self._heading = ""
        """The comments on lines of their own, which describe the next schema."""

    def _peek(self) -> str:
        while self._tokens and self._tokens[0].startswith(("//", "/*", "\n")):
            comment = self._tokens.popleft()
            if comment.startswith("\n"):
                self._heading += comment.strip("/* \t\n") + " "
            else:
                self._last["description"] = f"{self._last.get('description', '')} {comment.strip('/* ')}".strip()
        return self._tokens[0] if self._tokens else ""

    def _accept(self, *marks: str) -> bool:
        return self._peek() in marks and bool(self._tokens.popleft())

    def declaration(self) -> Json:
        """Comments on the lines below a declaration are about it, too."""
        schema = self.union()
        return schema | {"description": f"{schema.get('description', '')} {self._heading}".strip()}

    def union(self) -> Json:
        self._accept("|")
        options = [self._single()]
        while self._accept("|", "or"):
            options.append(self._single())
        if all("enum" in option for option in options):
            self._last = options[0] | {"enum": [value for option in options for value in option["enum"]]}
        elif "properties" not in options[-1]:
            self._last = options[0] if len(options) == 1 else {"anyOf": options}
        schema = self._last if "properties" not in options[-1] or len(options) == 1 else {"anyOf": options}
        self._accept(";", ",")
        self._peek()
        return schema

    def _single(self) -> Json:
        self._peek()
        self._accept("array")  # The items follow.
        self._peek()
        token, heading, self._heading = self._tokens.popleft(), self._heading.strip(), ""
        schema: Json
        if token == "{":
            schema = self._object()
        elif token in "[(":
            items = []
            while not self._accept("]", ")"):
                if len(self._tokens) > 1 and self._tokens[1] == ":":
                    del self._tokens[0], self._tokens[0]
                items.append(self.union())
            schema = items[0] if token == "(" else {"type": "array", "items": items[0], "minItems": len(items)}
        elif token[0] in "\"'":
            schema = {"type": "string", "enum": [token[1:-1]]}
        else:
            schema = {"type": _PLAIN_TYPES[token]} if token in _PLAIN_TYPES else {"$ref": f"#/$defs/{token}"}
        if heading:
            schema["description"] = heading
        self._last = schema
        if self._tokens and self._tokens[0] == "[" and self._accept("[") and self._accept("]"):
            self._last = schema = {"type": "array", "items": schema}
        return schema

    def _object(self) -> Json:
        properties: Json = {}
        required: list[str] = []
        self._last = schema = {"type": "object", "properties": properties, "required": required}
        while not self._accept("}"):
            name = self._tokens.popleft().strip("\"'")
            is_optional = self._accept("?")
            self._accept(":")
            properties[name] = self.union()
            if not is_optional and not _MAY_BE_NULL.search(properties[name].get("description", "")):
                required.append(name)
        return schema
