"""Learns from one call how any other is written, and writes templates for listed actions in that style."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simdesk.provider.inference.parameters import Assignment, Parameter, filler, quoted
from simdesk.provider.inference.shown_calls import Hole, ShownCall

VERB_PLACEHOLDER = re.compile(
    r"""[<{](?:function[-_ ]|action[-_ ]|tool[-_ ]|command[-_ ])?(?:name|verb|action|op|opcode|command|type|kind)[>}]"""
    r"|\b(?:VERB|OP|OPCODE|NAME|verb|ACTION_NAME|action_name|COMMAND|example_function_name)\b(?![\"']?\s*[:=] )"
)
_NAMED_PLACEHOLDERS = re.compile(
    r"""[<{]?\b(?:key|name|arg|param|field|attr)\w*[>}]?(["']?\s*[=:]\s*)["']?[<{]?val\w*[>}]?["']?""", re.IGNORECASE
)
_ARGUMENTS_PLACEHOLDER = re.compile(
    r"[<{]?\b(?:arg(?:ument)?s|param(?:eter)?s)\b(?![\"']?\s*[:=])[^<>{}\n]*[>}]|\{\s*\.\.\.\s*\}|\bARGS\b",
    re.IGNORECASE,
)
USUAL_EXAMPLES = (
    ("JSON", '{"action": "click", "x": 10, "y": 20}'),
    (r"\bdef \w+\(", "click(x=10, y=20)"),
    (r"\bdef \w+\(", "click(10, 20)"),
    ("", "click 10 20"),
    ("JSON", '{"click": {"x": 10, "y": 20}}'),
    ("TOML|INI", "[click]\nx = 10\ny = 20"),
    ("YAML", "click:\n  x: 10\n  y: 20"),
    ("XML", '<click x="10" y="20"/>'),
    ("[Qq]uery (string|param)", "click?x=10&y=20"),
)
"""The styles to try if the prompt shows none, each with a pattern of how a prompt names it."""


class Style(NamedTuple):
    """The text around a call's verb and values. In it, \\0 stands for the verb and \\1 for a parameter's name."""

    head: str
    """Up to the first parameter."""
    before_value: str
    after_value: str
    separator: str
    tail: str
    quote: str
    """The mark around text, or "" if the example does not show one."""
    quotes_numbers: bool
    bare: str
    """A whole call without parameters."""

    @property
    def is_python(self) -> bool:
        return self.head.endswith("\0(")

    def templates(self, name: str, parameters: Sequence[Parameter], values: Assignment) -> Iterator[str]:
        """Yields the call with text in quotes and without, if the example leaves that open."""
        used = [each for each in parameters if each in values or not each.is_optional]
        is_json = '"\1"' in self.before_value
        quotes = [self.quote or '"'] if self.quote or is_json or self.is_python else ["", '"']
        # A name may already have the prefix that the example shows.
        head = re.sub(r"[\w.]*\0", "\0", self.head) if "." in name else self.head
        for quote in quotes:
            parts = []
            for index, parameter in enumerate(used):
                value = values.get(parameter) or filler(parameter)
                mark = quote if value.is_string or self.quotes_numbers else ""
                is_out_of_place = self.is_python and parameters[index] is not parameter
                before = "\1=" if is_out_of_place else "" if parameter.joiner == "arguments" else self.before_value
                parts.append(f"{before}{mark}{value.text}{mark}{self.after_value}".replace("\1", parameter.name))
            call = head + self.separator.join(parts) + self.tail if parts else self.bare
            yield call.replace("\0", name)


def style_of(call: ShownCall, name: str) -> Style | None:
    """Returns the style of a call to `name`, if its values after that name either all have labels or all have none."""
    text, name_pattern = call.text, rf"(?<![\w{{]){re.escape(name.rpartition('.')[2])}(?!\w)"
    if not (verb := re.search(name_pattern, text)):
        return None
    holes = [hole for hole in call.holes if hole.start >= verb.end() and hole.parameter.role != "thought"]
    groups = _value_groups(holes, text, verb.end())
    if not groups or len({label is None for label, _, _ in groups}) > 1:
        return None

    def general(start: int, end: int) -> str:
        """Returns a part of the call, with any thought as a slot and the verb as \\0."""
        part = text[start:end]
        for hole in reversed(call.holes):
            if start <= hole.start and hole.end <= end and hole.parameter.role == "thought":
                part = (
                    part[: hole.start - start] + quoted(filler(hole.parameter), hole.quote) + part[hole.end - start :]
                )
        return re.sub(name_pattern, "\0", part, count=1)

    first_label, first_start, first_end = groups[0]
    item_start = first_label[0] if first_label else first_start
    label_name = text[slice(*first_label)].strip("\"'<>") if first_label else ""
    closing_tag = f"</{label_name}>" if text.startswith(f"</{label_name}>", first_end) else ""
    before_value = text[item_start:first_start].replace(label_name, "\1", 1) if first_label else ""
    head, tail = general(0, item_start), general(groups[-1][2], len(text))
    tail = re.sub(r"^</[\w-]+>", "", tail) if closing_tag else tail
    lead = re.search(r"[^\w\0\"'>]*$", head)
    separator = lead[0].replace("?", "&").replace("(", ", ") if lead else " "
    if groups[1:]:
        separator = text[first_end + len(closing_tag) : groups[1][0][0] if groups[1][0] else groups[1][1]]
    elif separator.rstrip().endswith("{"):
        separator = ", "
    if re.search(r"[A-Za-z]{2}", separator + re.sub(r"</.*|\"\w+\":.*", "", tail, flags=re.DOTALL).partition("\n")[0]):
        return None
    is_opened = head.rstrip().endswith(("(", "{", "[", ">"))
    bare = head + tail if is_opened else re.sub(r"[^\w\0\"'\]]*$", "", head) + tail
    quote = next((hole.quote for hole in holes if hole.quote), "") or ('"' if '"\0"' in head else "")
    quotes_numbers = any(hole.quote and hole.parameter.kind == "number" for hole in holes)
    return Style(head, before_value, "</\1>" if closing_tag else "", separator, tail, quote, quotes_numbers, bare)


def _value_groups(holes: Sequence[Hole], text: str, verb_end: int) -> list[tuple[tuple[int, int] | None, int, int]]:
    """Returns the span of each label, with the start and the end of its value, which may be a pair of numbers."""
    groups: list[tuple[tuple[int, int] | None, int, int]] = []
    for hole in holes:
        label = (hole.label.start, hole.label.end) if hole.label and hole.label.start >= verb_end else None
        if not (label and groups and groups[-1][0] == label):
            groups.append((label, hole.start, hole.end))
            continue
        start, end = groups[-1][1], hole.end
        while text[start - 1] + text[end : end + 1] in ("[]", "()", '""', "''"):
            start, end = start - 1, end + 1
        # On a line of its own, a pair may end in a word, as in `412 across, 96 down`.
        if text[label[0] - 1] == "\n" and (word := re.match(r"(?m) \w+$", text[end:])):
            end += word.end()
        groups[-1] = (label, start, end)
    return groups


def examples_for_outline(text: str) -> Iterator[str]:
    """Yields clicks that follow an outline of any call, such as `VERB key=value ...`."""
    # In `POST /path?name=value`, all before the first parameter stands for the action's name.
    before_named = re.match(r"[^=]*?[\w>}](?=[?\s]\W?\w+\W?=\W?val)", text)
    if not (verb := before_named if before_named and "?" in text else VERB_PLACEHOLDER.search(text)):
        return
    is_json = text.startswith("{") and '"' in text
    name = '"click"' if is_json and text[verb.start() - 1] != '"' else "click"
    head, rest = text[: verb.start()] + name, re.sub(r"[ ,;|&]*(\.\.\.|…)(?!\s*\})", "", text[verb.end() :])
    rest = rest if is_json else rest.replace("[", "").replace("]", "")
    if _NAMED_PLACEHOLDERS.search(rest):
        axes = iter("xyzzzzzzzz")
        yield head + _NAMED_PLACEHOLDERS.sub(lambda found: f"{next(axes)}{found[1]}10", rest, count=8)
    elif _ARGUMENTS_PLACEHOLDER.search(rest):
        forms = ['{"x": 10, "y": 20}'] + ([] if is_json else ["10 20", "x=10 y=20", "10, 20", "x=10, y=20"])
        yield from (head + _ARGUMENTS_PLACEHOLDER.sub(form, rest, count=1) for form in forms)
    elif re.search(r"(?i)\b(arg|param|field|operand)", rest):
        yield head + re.sub(r"(?i)[<{]?\b(arg|param|field|operand)\w*[>}]?", "10", rest)
