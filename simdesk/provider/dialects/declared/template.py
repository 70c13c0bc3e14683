"""Implements a template, which writes one call from the values of its slots, and reads those values from a call.

A template that is JSON, a Python call or an XML element is read by its structure. Any other is read as a pattern.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from simdesk.provider.apis.fields import Json
from simdesk.provider.dialects.declared.slots import Slot, split_template
from simdesk.provider.dialects.declared.syntaxes import CALLEE, CONTENT, PARSERS, TAG
from simdesk.provider.dialects.encode import is_comment_parameter

_MARKER = re.compile("\ue000(\\d+)\ue001")
"""Stands for a slot, by its index, while a template is parsed. Its characters are from a private use area."""
_ORDINARY_PUNCTUATION = set(" .,:-_'!?/@")
"""Sentences need these, so text may hold them even if the template does too, provided that it reads back the same."""
_NAMED_VALUE = (
    r"<(?P<tag>[\w:-]+)[^<>]*>\s*[\[(]?\0[^<>]*</(?P=tag)>\n?",
    r"""(?:,\s*|\s+|&)LABEL(?P<mark>["']?)\0(?P=mark)""",
    r"""LABEL(?P<mark>["']?)\0(?P=mark)(?:,\s*|\s+|&)?""",
    r"""(?:,\s*| +)(?P<mark>["']?)\0(?P=mark)""",
    r"""(?P<mark>["']?)\0(?P=mark)(?:,\s*)?""",
)
"""The patterns of a missing value, written as a null character, together with its name and the separator beside it."""
_LABEL = r"""(?:["']?[\w-]+["']?\ ?[:=]\ ?|--[\w-]+\ )"""


class Reading(NamedTuple):
    """What a template has read in a call."""

    values: Json
    """By the names of the slots."""
    end: int
    """The position after the call."""
    mismatches: int
    """How many of the template's parts the call lacks or gives another value, and how many it adds."""
    unexpected: list[str]
    """The names of the arguments that the template does not have."""


@dataclass
class _Comparison:
    """Compares the tree of a template with that of a call."""

    slots: Sequence[Slot]
    is_element: bool
    values: Json = field(default_factory=dict)
    mismatches: int = 0
    unexpected: list[str] = field(default_factory=list)
    matching_words: int = 0
    is_other_call: bool = False

    def compare(self, expected: Any, actual: Any) -> None:
        if isinstance(expected, dict) and isinstance(actual, dict):
            self._compare_members(expected, actual)
        elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
            for pair in zip(expected, actual, strict=True):
                self.compare(*pair)
        elif isinstance(expected, str) and _MARKER.search(expected):
            self._read_slots(expected, actual)
        elif isinstance(expected, str) and expected.strip().lower() == str(actual).strip().lower():
            self.matching_words += 1
        elif expected != actual:
            self.mismatches += 1
            self.is_other_call |= isinstance(expected, str) and isinstance(actual, str) and bool(expected.strip())

    def _compare_members(self, expected: Json, actual: Json) -> None:
        if CONTENT in expected and any(isinstance(member, dict) for member in expected.values()):
            expected = {name: member for name, member in expected.items() if name != CONTENT}
        if CALLEE in expected and any("arguments" in slot.options for slot in self.slots):
            positional = [value for name, value in actual.items() if name.isdecimal()]
            actual = {name: value for name, value in actual.items() if not name.isdecimal()} | {"0": positional}
        for name, member in expected.items():
            if name in actual:
                # In `{"click": {...}}` the name of the member is what names the action.
                if isinstance(member, dict) and not self.is_element and len(expected) == 1:
                    self.matching_words += 1
                self.compare(member, actual[name])
            else:
                self.mismatches += 1
                self.is_other_call |= _has_words(member) or (isinstance(member, dict) and len(expected) == 1)
        # The elements inside a text are no arguments.
        for name, value in {} if CONTENT in expected else actual.items():
            if name not in (*expected, CONTENT) and value is not None and not is_comment_parameter(name, {}):
                self.unexpected.append(name.rpartition("=")[2])

    def _read_slots(self, expected: str, actual: Any) -> None:
        parts = _MARKER.split(expected)
        slots = [self.slots[int(index)] for index in parts[1::2]]
        if _MARKER.fullmatch(expected):
            (slot,) = slots
            is_text = isinstance(actual, str) and (self.is_element or slot.quote)
            self.values[slot.name] = slot.read(actual, not self.is_element) if is_text else actual
        elif found := re.fullmatch(_pattern(parts[::2], slots, in_string=True), str(actual), re.DOTALL):
            self.values |= {
                slot.name: slot.read(text, not self.is_element)
                for slot, text in zip(slots, found.groups(), strict=True)
            }
        else:
            self.mismatches += 1


def _has_words(tree: Any) -> bool:
    """Whether a part of a template holds literal text, such as the name of an action."""
    if isinstance(tree, dict):
        return any(map(_has_words, tree.values()))
    return isinstance(tree, str) and bool(tree.strip()) and not _MARKER.search(tree)


def flexible(literal: str) -> str:
    """Returns a pattern for literal text that allows other white space."""
    tokens = re.findall(r"\w+|\s+|\S", literal)
    return "".join(
        (r"\s*" if "\n" in token else r"[ \t]*") if token.isspace() else re.escape(token) for token in tokens
    )


def _pattern(literals: Sequence[str], slots: Sequence[Slot], in_string: bool = False) -> str:
    groups = [f"({'.*?' if in_string and slot.is_string else slot.pattern})" for slot in slots]
    parts = []
    for index, literal in enumerate(literals):
        # A space that is all there is between a value and its neighbour cannot be left out.
        before = (
            r"[ \t]+" if index and re.match(r" +(\w|$)", literal) and (literal.strip() or index < len(slots)) else ""
        )
        after = r"[ \t]+" if index < len(slots) and re.search(r"\w +$", literal) else ""
        middle = literal.lstrip(" ") if before else literal
        spaced = flexible(middle.rstrip(" ") if after else middle).replace(",", r",[ \t]*")
        parts += [before, spaced, after, *groups[index : index + 1]]
    return "".join(parts)


def without_missing_values(call: str) -> str:
    """Removes each value that is written as a null character, with its name."""
    for pattern in _NAMED_VALUE if "\0" in call else ():
        call = re.sub(pattern.replace("LABEL", _LABEL), "", call)
    return call


class Template:
    def __init__(self, text: str, around: str = "") -> None:
        """`around` is the literal text of the envelope and the separator, whose punctuation a value must avoid too."""
        self.text = text
        self.literals, self.slots = split_template(text)
        self.syntax, self._tree = self._parse()
        punctuation = re.sub(r"\w", "", "".join(self.literals) + around)
        self._delimiters = "".join(set(punctuation) - _ORDINARY_PUNCTUATION) + ("&" if "<" in punctuation else "")

    def _parse(self) -> tuple[str, Any]:
        """Returns the name of the template's syntax with its tree, or "line" if it has no structure."""
        for syntax, parse in PARSERS.items():
            has_literals = syntax != "element"
            if has_literals and any(slot.is_string and not slot.quote and slot.name != "calls" for slot in self.slots):
                continue
            # Only a call's arguments can be spread.
            if syntax == "json" and any("arguments" in slot.options for slot in self.slots):
                continue
            markers = [f"\ue000{index}\ue001" for index in range(len(self.slots))]
            if has_literals:
                markers = [text if slot.quote else f'"{text}"' for text, slot in zip(markers, self.slots, strict=True)]
            source = self._join(markers).strip()
            if (parsed := parse(source, 0)) and parsed[1] == len(source):
                return syntax, parsed[0]
        return "line", None

    def _join(self, values: Sequence[str]) -> str:
        return "".join(literal + value for literal, value in zip(self.literals, [*values, ""], strict=True))

    @cached_property
    def words(self) -> list[str]:
        return re.findall(r"[^\W\d]\w*", " ".join(self.literals))

    def write(self, values: Json) -> str:
        """Returns the call. A slot without a value is left out with its name. Raises `UnsupportedAction`."""
        texts = [self._write_slot(slot, values[slot.name]) if slot.name in values else "\0" for slot in self.slots]
        # The values are put in last, so that nothing in them is taken for a part of the template.
        call = self._join([text if text == "\0" else f"\ue000{index}\ue001" for index, text in enumerate(texts)])
        return _MARKER.sub(lambda marker: texts[int(marker[1])], without_missing_values(call))

    def _write_slot(self, slot: Slot, value: Any) -> str:
        if slot.name == "calls" and not slot.quote:
            return str(value)
        # An envelope may hold JSON without being JSON, as when that is in a fence.
        is_in_json = self.syntax == "line" and slot.quote == '"' and bool(re.search(r'\{\s*"\w+":', self.text))
        return slot.write(value, "json" if is_in_json else self.syntax, self._delimiters)

    def read(self, text: str, position: int, followers: str) -> Reading | None:
        """Reads the call that starts at `position`. `followers` is a pattern of what may end a call within a line."""
        if self.syntax == "line":
            pattern = rf"{self._line_pattern}(?=[ \t]*(?:\r?\n|\Z{f'|{followers}' if followers else ''}))"
            if not (found := re.compile(pattern, re.IGNORECASE).match(text, position)):
                return None
            pairs = zip(self.slots, found.groups(), strict=False)
            return Reading({slot.name: slot.read(value, False) for slot, value in pairs}, found.end(), 0, [])
        if not (parsed := _parse_cached(self.syntax, text, position)):
            return None
        comparison = _Comparison(self.slots, self.syntax == "element")
        comparison.compare(self._tree, parsed[0])
        is_recognised = comparison.matching_words or not comparison.mismatches
        if comparison.is_other_call or not is_recognised:
            return None
        mismatches = comparison.mismatches + len(comparison.unexpected)
        return Reading(comparison.values, parsed[1], mismatches, comparison.unexpected)

    def skip(self, text: str, position: int) -> int | None:
        """Returns the end of a call in this template's syntax, whatever it asks for. None if none starts here."""
        parsed = _parse_cached(self.syntax, text, position) if self.syntax != "line" else None
        is_same_kind = parsed and (self.syntax != "element" or parsed[0][TAG] == self._tree[TAG])
        return parsed[1] if parsed and is_same_kind else None

    @cached_property
    def _line_pattern(self) -> str:
        literals = [*self.literals]
        literals[0] = literals[0].lstrip()
        literals[-1] = literals[-1].rstrip()
        return _pattern(literals, self.slots)


@lru_cache(maxsize=64)
def _parse_cached(syntax: str, text: str, position: int) -> tuple[Any, int] | None:
    """Every template of a format tries the same call."""
    return PARSERS[syntax](text, position)
