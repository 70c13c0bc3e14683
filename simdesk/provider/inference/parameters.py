"""Describes the parameters of a call that a prompt shows or lists, and the values to write for them."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from simdesk.provider.dialects import decode
from simdesk.provider.inference.lexicon import role_by_name, vertical_choices

Kind = Literal["number", "string", "list", "boolean", ""]
_LISTED_REFERENCE = re.compile(r"(?i)element (ref(erence)?|uid|index)\b")
_HARMLESS_CHOICE = re.compile(r"(?i)none|no|off|false|left|primary|single|once|normal|default")


@dataclass(frozen=True, eq=False)
class Parameter:
    """A place for a value: a declared parameter, a placeholder, or a value in an example."""

    name: str = ""
    hint: str = ""
    """The text of the placeholder, if there is one."""
    kind: Kind = ""
    choices: tuple[str, ...] = ()
    example: str = ""
    """The text that the prompt shows, without quotation marks, if a call may keep it."""
    description: str = ""
    is_optional: bool = False
    joiner: str = ""
    """The option for writing a chord, if the prompt shows how this parameter takes one."""
    item_name: str = ""
    """For a list of objects that each hold one value, the name of that member."""

    @cached_property
    def role(self) -> str:
        if vertical_choices(self.choices) and role_by_name(self.name) != "keys":
            return "direction"
        if "left" in map(str.lower, self.choices or [self.example]) and not self.hint:
            return "button"
        if _LISTED_REFERENCE.search(self.description[:80]):
            return "id"
        roles = [role for text in (self.name, self.hint) if (role := role_by_name(text))]
        # In `at: [x, y]` the placeholders are more precise than the name.
        if len(roles) == 2 and (roles[0] in ("point", "box") or roles[1] == "box"):
            return roles[1]
        axis = re.search(r"(?i)\b(from the (left|top)|(left|top) edge|horizontal|vertical)", self.description[:60])
        described = role_by_name(
            f"it is a {axis[0] if axis and 'scroll' not in self.description else self.description[:80]}"
        )
        if described in ("x", "y") and self.may_be_number and roles[:1] in ([], ["amount"]):
            return "point" if self.kind != "number" and re.search(r"\bx\W+y\b", self.description) else described
        return roles[0] if roles else "point" if described in ("x", "y") else described

    @property
    def may_be_number(self) -> bool:
        return self.kind in ("number", "") and not self.choices

    @property
    def may_be_text(self) -> bool:
        return self.kind in ("string", "") and not self.choices

    @property
    def is_bare_word(self) -> bool:
        """Whether this is a word that may be a placeholder, or may be meant literally."""
        return bool(self.hint) and self.hint == self.example


class Value(NamedTuple):
    """What to write for a parameter."""

    text: str
    is_string: bool = False
    """Whether a syntax with quotation marks needs them."""


Assignment = dict[Parameter, Value]


def filler(parameter: Parameter) -> Value:
    """Returns a value that asks for nothing, for a parameter that the action does not use."""
    if parameter.choices:
        successes = (choice for choice in parameter.choices if choice.lower() in decode.SUCCEEDED)
        choice = next(filter(_HARMLESS_CHOICE.fullmatch, parameter.choices), next(successes, parameter.choices[0]))
        return Value(choice, not choice.isdecimal())
    if parameter.kind == "boolean":
        return Value("False" if parameter.example[:1].isupper() else "false")
    if parameter.kind == "list":
        return Value("[]")
    if parameter.example and (parameter.role != "thought" or " " not in parameter.example.strip(". ") != ""):
        return Value(parameter.example, parameter.kind == "string")
    is_number = parameter.kind == "number" or parameter.role in ("x", "y", "amount", "seconds")
    return Value("1") if is_number else Value("{thought}", True)


def quoted(value: Value, quote: str) -> str:
    return f"{quote}{value.text}{quote}"
