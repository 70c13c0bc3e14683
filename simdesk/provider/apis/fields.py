"""Gives typed access to parsed JSON, with errors that name the path of the invalid field.

The API modules and the log importers read all of their input through `Field`.
"""

from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

Json = dict[str, Any]
T = TypeVar("T")

_TYPE_NAMES = {str: "string", int: "integer", bool: "boolean", list: "list", dict: "object"}


class Malformed(Exception):
    """A JSON body does not have the shape that its API requires."""


class Field:
    """A JSON value with its dotted path from the root. A missing or null value is falsy.

    Any other field is truthy, even if it holds `false`, 0 or "". Test `field.value` for the truth of the value itself.
    """

    __slots__ = ("path", "value")

    def __init__(self, value: Any, path: str = "") -> None:
        self.value, self.path = value, path

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Field":
        """Return a member of this object. The member is falsy if it, or this object, is missing or null."""
        # This runs several times for every block of every request, so the common case avoids calling `expect`.
        members = self.value if type(self.value) is dict else self.expect(dict, {})
        return Field(members.get(key), f"{self.path}.{key}" if self.path else key)

    def __iter__(self) -> Iterator["Field"]:
        return self.items_from(0)

    def items_from(self, start: int) -> Iterator["Field"]:
        """Iterate over the items of this list, from the index `start` on."""
        items = self.expect(list, [])
        return (Field(items[index], f"{self.path}.{index}") for index in range(start, len(items)))

    def expect(self, expected: type[T], default: T | None = None) -> T:
        """Return the value if it has the expected type, or `default` if it is null. Otherwise raise `Malformed`."""
        if isinstance(self.value, expected):
            return self.value
        if self.value is None and default is not None:
            return default
        raise self.error("field required" if self.value is None else f"input should be a valid {_TYPE_NAMES[expected]}")

    def text(self, default: str | None = None) -> str:
        """Return the value as a string. Without a `default`, the field is required."""
        return self.value if type(self.value) is str else self.expect(str, default)

    def count(self) -> int:
        """Return the value as an integer, or 0 if it is missing."""
        return self.expect(int, 0)

    def choice(self, options: tuple[str, ...]) -> Any:
        """Return the value, which must be one of `options`."""
        if self.text() not in options:
            raise self.error(f"{self.value!r} is not one of {', '.join(options)}")
        return self.value

    def without(self, *keys: str) -> Json:
        """Return this object's members, except those named."""
        return {key: value for key, value in self.expect(dict).items() if key not in keys}

    def extra(self, *keys: str) -> str:
        """Return the named members as JSON text for a block's `extra`, or "" if none of them is present."""
        members = {key: self.value[key] for key in keys if key in self.value}
        return dump_json(members) if members else ""

    def error(self, cause: str) -> Malformed:
        """Return an exception, for the caller to raise, that blames this field."""
        return Malformed(f"{self.path or 'body'}: {cause}")


def parse_json(body: bytes) -> Field:
    """Parse a JSON body. Raises `Malformed` if it is not valid JSON."""
    try:
        return Field(msgspec.json.decode(body))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Malformed(f"the body is not valid JSON: {error}") from None


def dump_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def load_object(text: str) -> Json:
    """Parse `text` as a JSON object. Returns an empty dict if the text is anything else, or is cut short."""
    try:
        return msgspec.json.decode(text, type=dict)
    except (msgspec.DecodeError, RecursionError):
        return {}
