"""Turns a shown call into templates: finds the text or the keys that it shows without quotes, and puts slots in."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from simdesk.provider.dialects.declared.template import without_missing_values
from simdesk.provider.inference.lexicon import KEY_NAME, MODIFIER, role_by_name
from simdesk.provider.inference.parameters import Parameter, filler, quoted
from simdesk.provider.inference.shown_calls import Hole, ShownCall, Token, tokens_of
from simdesk.provider.inference.uses import Use

_JOINERS = {
    "arguments": r"""^(")[^"]*"\s*,\s*("|\.\.\.)|^\*|^key,\.\.\.""",
    "arguments:single_quoted": r"^'[^']*'\s*,\s*('|\.\.\.)",
    "strings": r'^"[^"]*" +"|^(?i:string)(\+| \.\.\.)',
    "plus": r"\w[>}\]]?\[? ?\+ ?[\w<{.\[]",
    "dash": r"(?i)\b(ctrl|control|alt|cmd)-\w",
    "dot": r"(?i)\b(ctrl|control|alt|cmd)\.\w",
    "bar": r"(?i)\b(ctrl|control|alt|cmd)\|\w",
    "comma": r"(?i)\b(ctrl|control|alt|cmd|key\d?|k)[>}]?,",
    "space": r"(?i)\b(ctrl|control|alt|cmd) \w|[>}] +\[?[<{.]|key\d? +\[?(key|\.\.\.)",
}
_ENDING = re.compile(r"(\s*(</[\w:-]+>|\[/\w+\]|[)\]}>;|@#!]))*\s*\Z")


def with_parameters(call: ShownCall, parameters: Sequence[Parameter]) -> ShownCall:
    """Gives the positional values of an example the names that the function's signature has for them."""
    holes = [*call.holes]
    for index, (hole, declared) in enumerate(zip(call.holes, parameters, strict=False)):
        if hole.label or declared.joiner or declared.kind not in ("", hole.parameter.kind):
            break
        holes[index] = hole._replace(
            parameter=replace(hole.parameter, name=declared.name, description=declared.description)
        )
    return replace(call, holes=tuple(holes))


def with_selector(call: ShownCall, action_names: Container[str]) -> ShownCall:
    """Takes a value for the call's name if the prompt lists an action of that name."""
    hole = next((hole for hole in call.holes if hole.label and hole.parameter.example in action_names), None)
    if not hole:
        return call
    name = Token("word", hole.parameter.example, hole.start, hole.end)
    return ShownCall(call.text, tuple(each for each in call.holes if each != hole), (name,))


def readings_for(action: str, call: ShownCall) -> Iterator[tuple[ShownCall, float]]:
    """Yields the call with a hole wherever it may show the action's text or keys, each time with a penalty."""
    if action.startswith("key"):
        yield from _key_readings(call)
    elif action in ("type", "finish", "fail"):
        yield from _text_readings(call, is_text_needed=action == "type")
    else:
        yield call, 0
        # As in `[[Label]]`.
        yield from ((reading, 0.2) for reading, _ in _text_readings(call, True) if not call.holes)


def _with_hole(call: ShownCall, parameter: Parameter, start: int, end: int, quote: str = "") -> ShownCall:
    label = next((hole.label for hole in call.holes if hole.start == start), None)
    others = [hole for hole in call.holes if hole.end <= start or end <= hole.start]
    return replace(
        call, holes=tuple(sorted([*others, Hole(parameter, start, end, quote, label)], key=lambda hole: hole.start))
    )


def _text_readings(call: ShownCall, is_text_needed: bool) -> Iterator[tuple[ShownCall, float]]:
    text = call.text
    marked = [
        each
        for each in call.parameters
        if each.may_be_text and not each.is_bare_word and each.role not in ("x", "y", "thought")
    ]
    if marked or not is_text_needed:
        yield call, 0
    if marked or "\n" in text:
        return
    for rank, (start, end, is_delimited) in enumerate(dict.fromkeys(_places_for_text(call))):
        shown = text[start:end]
        is_placeholder = role_by_name(shown) in ("text", "keys") and len(shown.split()) <= 3
        if re.fullmatch(r"[^\[\]()<>]*[A-Za-z][^\[\]()<>]*", shown) and (
            is_text_needed or is_placeholder or is_delimited
        ):
            penalty = (
                -0.1 if is_placeholder and "/" not in shown else 0.3 + rank / 4 + max(0, len(shown.split()) - 3) / 2
            )
            yield _with_hole(call, Parameter(hint="text" if is_text_needed else "summary"), start, end), penalty


def _places_for_text(call: ShownCall) -> Iterator[tuple[int, int, bool]]:
    """Yields where a call may have text without quotation marks, and whether marks set that place off."""
    text = call.text
    for enclosed in re.finditer(r"(?<=[\[{«])(?<!^.)(?<!^..)[^\[\]{}«»:]+(?=[\]}»])", text):
        yield *enclosed.span(), True
    if text.count("|") > 2:
        yield from ((*cell.span(), False) for cell in [*re.finditer(r"[^|\s][^|]*?(?=\s*\|)", text)][1:])
    end = ending.start() if (ending := _ENDING.search(text)) else len(text)
    for delimiter in [*re.finditer(r"[>\[:|=(~^@]+ *|\](?=.)|^[^\w\s/]+(?=\w+$)", text[:end])][-1:]:
        yield delimiter.end(), end, True
    after_point = [
        hole.end + 1 for hole in call.holes if hole.parameter.role == "y" or hole.parameter.kind == "number"
    ][-1:]
    for start in after_point + [token.end + 1 for token in call.names[:2] if text[token.end : token.end + 1] != "/"]:
        yield start, end, False


def _key_readings(call: ShownCall) -> Iterator[tuple[ShownCall, float]]:
    text = call.text
    if any(each.kind == "list" for each in call.parameters):
        yield call, 0
        return
    items = _key_tokens(call)
    breaks = [
        index
        for index in range(1, len(items))
        if re.search(r"[A-Za-z]{2}|\n", text[items[index - 1].end : items[index].start])
    ]
    runs = [items[start:end] for start, end in zip([0, *breaks], [*breaks, len(items)], strict=True)] if items else []
    held = [
        run
        for run in runs
        if all(
            all(map(MODIFIER.fullmatch, re.split(r"[ ,+]+", token.word))) or role_by_name(token.word) == "modifiers"
            for token in run
        )
    ]
    if len(runs) == 2 and len(held) == 1:
        for run in runs:
            joiner = _joiner(text[run[0].start : run[-1].end])
            parameter = Parameter("modifiers" if run in held else "key", joiner=joiner, is_optional=run in held)
            call = _with_hole(
                call, parameter, run[0].start, run[-1].end, run[0].text[0] if run[0].kind == "string" else ""
            )
        yield call, -0.5
    elif runs:
        # A word such as "Shift" may be a part of the action's name, and so may one in a comment after the call.
        runs.sort(key=lambda run: len(call.text[run[0].start : run[-1].end]) if "|" in text else 0)
        start, end = runs[-1][0].start, runs[-1][-1].end
        if text[start - 1 : start] == "*":
            start -= 1
        if text[start - 1 : start] + text[end : end + 1] == "[]" and runs[-1][0].kind == "string":
            yield _with_hole(call, Parameter("keys", kind="list"), start - 1, end + 1), 0
        else:
            quote = text[start] if len(runs[-1]) == 1 and runs[-1][0].kind == "string" else ""
            parameter = Parameter("keys", kind="string" if quote else "", joiner=_joiner(text[start:end]))
            yield _with_hole(call, parameter, start, end, quote), 0
    else:
        yield from ((reading, penalty + 0.3) for reading, penalty in _text_readings(call, is_text_needed=True))


def _key_tokens(call: ShownCall) -> list[Token]:
    """Returns the tokens that are names of keys, or placeholders for them."""
    labels = {hole.label for hole in call.holes}
    tokens = [token for token in tokens_of(call.text)[1 if call.names else 0 :] if token not in labels]
    has_modifier = any(MODIFIER.fullmatch(token.word.partition(" ")[0]) for token in tokens)

    def is_key(token: Token) -> bool:
        first = re.split(r"[-+,. ]", token.word)[0]
        return bool(KEY_NAME.fullmatch(first)) or (has_modifier and len(token.word) == 1 and token.word != "I")

    def is_placeholder(token: Token) -> bool:
        stands_out = token.text.isupper() and re.search(r"^[^<]*\b[a-z]{2}", call.text[: token.start])
        is_marked = token.kind in ("placeholder", "string") or stands_out or re.fullmatch(r"key\d", token.text)
        if token.text in ("k", "key") and re.match(r",? ?(\.\.\.|…)", call.text[token.end :]):
            return True
        return bool(is_marked) and (
            role_by_name(token.word) in ("keys", "modifiers") or token.word.startswith("STRING")
        )

    found = [token for token in tokens if is_key(token) or (is_placeholder(token) and token not in call.names[:1])]
    return found + [token for token in tokens if token.kind == "ellipsis" and found and token.start > found[-1].start]


def _joiner(shown: str) -> str:
    return next((name for name, pattern in _JOINERS.items() if re.search(pattern, shown)), "")


def templates_of(call: ShownCall, use: Use) -> Iterator[tuple[float, str]]:
    """Yields the call with slots in its holes, each time with a penalty.

    The placeholders that the action does not use are filled in or left out. Text whose placeholder has no quotation
    marks is written with them and without.
    """
    is_code = bool(re.search(r'"\s*:|^[\w.]+\(.*\);?$', call.text))
    unused = [hole for hole in call.holes if hole.parameter not in use.values and hole.parameter.role != "thought"]
    open_ones = [hole for hole in unused if not hole.parameter.example and not hole.parameter.choices]
    # Placeholders for several other actions show that the snippet is an outline of all of them.
    is_outline = sum(bool(hole.label and hole.parameter.role) for hole in open_ones) > 1
    dropping = [[hole for hole in unused if hole.parameter.is_optional]]
    if is_outline or open_ones:
        dropping.insert(
            0 if is_outline else 1,
            [hole for hole in unused if hole in open_ones or (is_outline and hole.parameter.role)],
        )
    for rank, dropped in enumerate(dropping):
        # A made-up point would send the pointer elsewhere.
        if "scroll" in use.action and any(hole.parameter.role in ("x", "y") for hole in {*open_ones} - {*dropped}):
            continue
        wants_quotes = is_code or any(
            hole.parameter.kind == "string" and hole.parameter.hint and not hole.quote for hole in call.holes
        )
        for choice, mark in enumerate(['"', ""] if wants_quotes else ["", '"']):
            text = call.text
            for hole in reversed(call.holes):
                value = use.values.get(hole.parameter) or filler(hole.parameter)
                if hole.parameter.example and value.text == hole.parameter.example:
                    continue
                is_list = re.match(r"\{\w+:(list|arguments|strings)|\[", value.text)
                is_word = bool(hole.parameter.choices) and not is_code
                quote = "" if is_list else hole.quote or (mark if value.is_string and not is_word else "")
                written = quoted(value, quote)
                if re.match(r"\\\w", call.text) and call.text[hole.start] == "{":
                    # The braces of a TeX macro are literal.
                    written = f"{{{written}}}"
                text = text[: hole.start] + ("\0" if hole in dropped else written) + text[hole.end :]
            text = without_missing_values(text)
            unused_values = sum(hole.parameter.kind == "number" or hole.parameter.is_bare_word for hole in unused)
            penalty = (
                choice
                + rank / 2
                + (
                    0
                    if is_outline
                    else len(open_ones) * 0.7 + unused_values * (0.8 if use.action in ("finish", "fail") else 0.3)
                )
            )
            # A server removes a model's special tokens, such as <|box_start|>, unless it is told to keep them.
            yield penalty, re.sub(r"<\|\w+\|>", "", text)
            if "<|" in text:
                yield penalty + 0.01, text
