"""Finds the actions that a prompt lists by name and parameters, without showing a call to each."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from simdesk.core.llm.reply_text import parse_python
from simdesk.provider.inference.lexicon import (
    FUNCTION_WORD,
    NUMBER_TYPE,
    SELECTOR,
    action_by_name,
    actions_by_description,
    role_by_name,
    vertical_choices,
)
from simdesk.provider.inference.parameters import Kind, Parameter
from simdesk.provider.inference.snippets import bracketed_spans, mentions_of

_ENTRY = re.compile(
    r"""^([ \t]*)(?:[-*•|]|\d{1,2}[.)]|\#+)?[ \t]*[`*"'\[]*"""
    r"""(?:(?i:action|op|type|verb|kind|cmd|do) ?[=:] ?(?=["\w]+\s+[-–—(]))?["']?"""
    r"""((?:[A-Z]+\ /|[/@!.:])?[A-Za-z_][\w.:/-]*?(?:,\ [\w-]+-[\w-]+)*)[`*"'\]]*"""
    r"""(?=\ *\||\ ?[({]|:(?!//)|\ +[-–—=→]|\ {2}|\t|$|\ (?:takes?|needs?|with|requires?)\b)(.*(?:\n\1[ \t]+\S.*)*)""",
    re.MULTILINE,
)
"""Matches a line that starts with a name, with any lines that are indented below it."""
_MARKED_NAME = re.compile(r"""[`"'<]([A-Za-z_]\w*)[`"'>]|\b([A-Za-z_]\w*)(?=(?:, \w+)?\??(?:\s?[:=]|\s?\())""")
_PLAIN_NAMES = r"x|y|x[12]|y[12]|d[xy]|text|keys?|direction|amount|seconds|ms|button|summary|answer|message"
_NOTE = r"(?: ?\([^()]*\))?"
_NAME = rf"`?\w+`?\??{_NOTE}"
_NAME_LIST = re.compile(
    rf"(?:[(|{{:]|^|\s{{2}}|\. |\b(?i:takes?|needs?|with|requires?) )\s*"
    rf"({_NAME}(?:(?:,? and (?:optionally )?|, ?){_NAME})*?)"
    r"\s*(?=[)|}.;]|\s{2}|$|\s[-–—]|, (?:an?|which) )"
)
"""Matches names with commas between them, each with any note, as in `x, y, count (optional)`."""
_LISTED_NAME = re.compile(r"\([^()]*\)|(?!and\b|optionally\b)\b(\w+)()")
_STARTS_WITH_TYPE = re.compile(r"\W{0,3}(required|optional|int|str|list|array|number)")
_HEADING = re.compile(r"(?i)args|examples?|notes?|task|rules|format")
_NO_PARAMETER = re.compile(
    r"(?i)optional|required|none|no|nothing|fields?|args|arguments|parameters|params|default|example"
)
_MAX_DESCRIPTION = 1500


class Signature(NamedTuple):
    name: str
    parameters: list[Parameter]
    description: str
    penalty: float = 0
    is_function: bool = False
    """Whether its parameters are certain to be complete and in order."""


def signatures_in(prompt: str) -> list[Signature]:
    found = [*_functions(prompt), *_dictionaries(prompt), *_list_entries(prompt)]
    return [each for each in found if action_by_name(each.name) or actions_by_description(each.description)]


def kind_of(type_text: str) -> Kind:
    """Returns the kind of value that the name of a type, or a description, states."""
    text = type_text.lower()
    if re.search(r"\b(list|array|tuple|sequence|pair)\b|\[\]|^\W*\[|\[x", text):
        return "list"
    if any(NUMBER_TYPE.fullmatch(word) for word in re.findall("[a-z]+", text)[:4]):
        return "number"
    return "boolean" if re.search(r"\bbool|\btrue\b", text) else "string" if re.search(r"\bstr(ing)?\b", text) else ""


def choices_in(text: str) -> tuple[str, ...]:
    """Returns the words to which a description limits a direction, a button or a status."""
    for words in (
        "up|down|left|right",
        "top|bottom",
        "north|south",
        "above|below",
        "left|right|middle",
        "success|failure|failed",
    ):
        found = tuple(dict.fromkeys(re.findall(rf"\b({words})\b(?! edge)", text, re.IGNORECASE)))
        is_choice = vertical_choices(found) or "middle" in words or "success" in words
        if len(found) > 1 and is_choice and not re.search("positive|negative", text):
            return found
    return ()


def _functions(prompt: str) -> Iterator[Signature]:
    """Yields what is written as the head of a function, with or without `def`."""
    for start, end in bracketed_spans(prompt):
        head = re.search(r"(def )?([A-Za-z_][\w.]*)\Z", prompt[max(0, start - 60) : start])
        if not head or prompt[start] != "(" or end - start > _MAX_DESCRIPTION:
            continue
        module = parse_python(f"def function{prompt[start:end]}: pass")
        if not isinstance(module, str) and isinstance(function := module.body[0], ast.FunctionDef):
            ending = r"\n\s*def |\n\s*\n" if head[1] else r"\n(?!\s+[^\s(]+ )"
            description = re.split(ending, prompt[end : end + _MAX_DESCRIPTION])[0]
            yield Signature(
                head[2],
                [*_function_parameters(function.args, description)],
                description,
                0 if head[1] or ":" in prompt[start:end] else 0.5,
                is_function=True,
            )


def _function_parameters(arguments: ast.arguments, description: str) -> Iterator[Parameter]:
    required_count = len(arguments.args) - len(arguments.defaults)
    for index, argument in enumerate(arguments.args):
        if argument.arg != "self":
            annotation = ast.unparse(argument.annotation) if argument.annotation else ""
            about = found[1] if (found := re.search(rf"\n\s*{argument.arg}\b(.*)", description)) else ""
            choices = choices_in(f"{annotation} {about}") if kind_of(annotation) != "number" else ()
            yield Parameter(argument.arg, "", kind_of(annotation), choices, "", about, index >= required_count)
    if arguments.vararg:
        yield Parameter(arguments.vararg.arg, joiner="arguments")


def _dictionaries(prompt: str) -> Iterator[Signature]:
    """Yields the objects that name an action and describe each of its parameters in an object."""
    for start, end in bracketed_spans(prompt):
        is_candidate = (
            prompt[start] == "{" and end - start < 4 * _MAX_DESCRIPTION and re.search("param|args", prompt[start:end])
        )
        if not is_candidate or isinstance(module := parse_python(prompt[start:end]), str):
            continue
        members = _members(module.body[0].value) if isinstance(module.body[0], ast.Expr) else {}
        names = [
            node.value for name, node in members.items() if SELECTOR.fullmatch(name) and isinstance(node, ast.Constant)
        ]
        nested = next((_members(node) for name, node in members.items() if re.match("param|arg", name)), {})
        if (
            names
            and nested
            and "properties" not in nested
            and all(isinstance(node, ast.Dict) for node in nested.values())
        ):
            texts = {name: ast.unparse(node) for name, node in nested.items()}
            parameters = [
                Parameter(name, "", kind_of(text.split(",")[0]), choices_in(text), "", "", "'optional': True" in text)
                for name, text in texts.items()
            ]
            notes = (str(node.value) for node in members.values() if isinstance(node, ast.Constant))
            yield Signature(str(names[0]), parameters, " ".join(notes))


def _members(node: ast.expr) -> dict[str, ast.expr]:
    pairs = zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else ()
    return {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}


def _list_entries(prompt: str) -> Iterator[Signature]:
    position = 0
    while entry := _ENTRY.search(prompt, position):
        position = entry.start(3) + len(entry[3].partition("\n")[0]) + 1
        name, description = entry[2], entry[3][:_MAX_DESCRIPTION]
        if FUNCTION_WORD.fullmatch(name.lower()) or _HEADING.fullmatch(name):
            continue
        marked = [
            found
            for found in _MARKED_NAME.finditer(description)
            if role_by_name(found[1] or found[2])
            or _STARTS_WITH_TYPE.match(description, found.end())
            or found[0][0] == "`"
            or (
                found[2]
                and found[2].islower()
                and description[found.end()] == ":"
                and re.search(r"[.,] \Z", description[: found.start()])
            )
            or (found[1] and found[1].istitle())
        ]
        groups = _NAME_LIST.finditer(description)
        listed = [found for group in groups for found in _LISTED_NAME.finditer(description, *group.span(1)) if found[1]]
        plain = [*re.finditer(rf"\b({_PLAIN_NAMES})\b()", description)]
        seen = []
        for rank, names in enumerate((listed, marked, [*marked, *listed], plain, [*marked, *plain])):
            parameters = _described_parameters(names, description, prompt)
            if (key := [each.name for each in parameters]) not in seen:
                seen.append(key)
                penalty = 0.3 + rank / 10 + (0 if parameters else 0.2)
                yield from (Signature(each, parameters, description, penalty) for each in name.split(", "))


def _described_parameters(names: list[re.Match[str]], description: str, prompt: str) -> list[Parameter]:
    """Returns a parameter for each name. What follows a name, up to the next, describes it."""
    first_mentions = {found[1] or found[2]: found for found in sorted(names, key=lambda found: -found.start())}
    ordered = sorted(first_mentions.items(), key=lambda pair: pair[1].start())
    ordered = [(name, found) for name, found in ordered if not _NO_PARAMETER.fullmatch(name)]
    # As in `browse: scrolls. Needs x and y`.
    ordered = [(name, found) for name, found in ordered if name not in ("scrolls", "types", "presses")]
    parameters = []
    for index, (name, found) in enumerate(ordered):
        about = description[found.end() : ordered[index + 1][1].start() if ordered[index + 1 :] else None]
        about = re.split(r" \| |(?<=\))[.,]|^[.,]", about)[0]
        is_optional = re.match(r"\?|[^.]{0,30}(optional|default)", about) or re.search(
            r"(?i)optional(ly)?:?[^.;|)]*\Z", description[: found.start()]
        )
        role = role_by_name(name)
        choices = choices_in(about) if role in ("direction", "button", "status", "") else ()
        about = about if role or len(about) > 8 else next(iter(mentions_of(name, prompt)), about)
        parameters.append(Parameter(name, "", kind_of(about[:40]), choices, "", about, bool(is_optional)))
    return parameters
