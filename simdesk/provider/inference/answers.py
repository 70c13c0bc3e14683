"""Reads from a side call's prompt how it wants to be answered: with a point, with JSON, or with one of a few words."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from simdesk.provider.apis.fields import Json
from simdesk.provider.inference.conventions import Conventions
from simdesk.provider.inference.envelopes import propose_envelopes
from simdesk.provider.inference.lexicon import action_by_name
from simdesk.provider.inference.shown_calls import parse_call
from simdesk.provider.inference.shown_values import templates_of
from simdesk.provider.inference.signatures import kind_of
from simdesk.provider.inference.snippets import bracketed_spans, snippets_in
from simdesk.provider.inference.uses import uses_of

_USUAL_POINT = "({x},{y})"
_MEMBER = re.compile(
    r"""["']?(\w+)["']?\s*:\s*("(?:\\.|[^"\\])*"(?:\s*\|\s*"[^"]*")*|\[[^\[\]]*\]|\{[^{}]*\}|[^,}\n]+)"""
)
_WORD_CHOICE = re.compile(
    r"""[`"'*]*\b([A-Z][A-Z_]+|yes|no|true|false)\b[`"'*]*(?: (?:if|when) [^.\n]{0,100}?,?)?"""
    r"""(?:,? (?:or|otherwise|else|and) | ?[/|] ?)[`"'*]*([A-Z][A-Z_]+|yes|no|true|false)\b"""
)


@lru_cache(maxsize=32)
def point_template(conventions: Conventions) -> str:
    """Returns the template of a whole reply with which a grounder gives a point."""
    return min(_point_templates(conventions), default=(0, _USUAL_POINT))[1]


def _point_templates(conventions: Conventions) -> Iterator[tuple[float, str]]:
    for snippet in snippets_in(conventions.prompt):
        call = parse_call(snippet.text)
        has_verb = action_by_name(call.name) == "click"
        if len(call.names) > 1:
            continue
        for use in uses_of("click", call.parameters, call.text, "", conventions)[: bool(call.holes)]:
            template = min(templates_of(call, use))[1]
            if re.search(r"\{(x|left)\}", template) and len(call.holes) - len(use.values) < 3:
                envelope = propose_envelopes(conventions.prompt, [])[0] if has_verb else "{calls}"
                # The longest snippet has all of the answer's brackets and tags.
                yield snippet.penalty / 10 - len(snippet.text), envelope.replace("{calls}", template)


def example_schema(prompt: str) -> Json:
    """Returns a schema for the last JSON object that the prompt shows, if it asks for JSON. Otherwise it is empty."""
    spans = bracketed_spans(prompt) if "json" in prompt.lower() else []
    objects = [prompt[start:end] for start, end in spans if re.match(r'\{\s*"\w+"\s*:', prompt[start:end])]
    return _schema_of(objects[-1]) if objects else {}


def _schema_of(example: str) -> Json:
    if example.startswith("{"):
        properties = {name: _schema_of(value.strip()) for name, value in _MEMBER.findall(example[1:])}
        return {"type": "object", "properties": properties, "required": [*properties]}
    if example.startswith("["):
        return {"type": "array", "items": _schema_of(example[1:-1].strip())}
    choices: list[Any] = re.split(r'"? ?[|/] ?"?|"? or "?', example.strip('"<>'))
    if len(choices) > 1 and all(re.fullmatch(r"\w+", choice) for choice in choices) and "true" not in choices:
        return {"enum": choices}
    kind = "number" if re.match(r"[-\d]", example) else "boolean" if example.startswith("false") else kind_of(example)
    return {"type": kind if kind in ("number", "boolean") and not example.startswith('"') else "string"}


def word_choices(prompt: str) -> list[str]:
    """Returns the two words between which the prompt asks the model to choose, or none."""
    for sentence in re.split(r"(?<=[.?!])\s+(?=[A-Z])", prompt):
        if re.search(r"(?i)\b(answer|reply|respond|say|output|return|write|verdict)", sentence) and (
            found := _WORD_CHOICE.search(sentence)
        ):
            return [found[1], found[2]]
    return []
