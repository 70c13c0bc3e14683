"""Expands the notation of usage lines and grammars: optional parts, alternatives and defined symbols."""

import re
from collections.abc import Callable, Iterator
from itertools import islice, product

from simdesk.provider.inference.lexicon import action_by_name

_RULE = re.compile(r"^[ \t]*(<?[\w-]+>?)[ \t]*(?:::=|:=|=|->|<-)[ \t]*(.+(?:\n[ \t]*\|.+)*)", re.MULTILINE)
_COMMENT = re.compile(r"""\s+(?:\(\*|\#\ |//|;\s|--\s|/\*).*""")
_OPTIONAL = re.compile(
    r"(?<![:=@\[] )(?<![:=(,'\"\[])(?<!^)\[(?![\[/])((?:[^\[\]\"]|\[[^\[\]]*\])*[A-Za-z](?:[^\[\]\"]|\[[^\[\]]*\])*)\]"
    r"(?!\])(?:\.\.\.|\*)?"
)
_VERBS = re.compile(r"""[<({]?(["']?)([A-Za-z_]+)\1(?: ?[|/] ?\1[A-Za-z_]+\1)+[>)}]?""")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_MAX_EXPANSIONS, _MAX_VARIANTS = 60, 12


def definitions_in(prompt: str) -> dict[str, str]:
    """Returns the text that each symbol stands for, as in `POINT ::= (pt X Y)`."""
    rules = (
        (rule[1], _COMMENT.sub("", rule[2]).strip())
        for rule in _RULE.finditer(prompt)
        if ":=" in rule[0] or rule[1][0] in "<ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    )
    return {
        name: body for name, body in rules if "|" not in body and len(body.split()) <= 8 and re.search(r"[(,]", body)
    }


def variants(text: str, definitions: dict[str, str]) -> Iterator[tuple[str, float]]:
    """Yields each call that a usage line may stand for, with a penalty."""
    for name, body in definitions.items():
        text = re.sub(rf"(?<![\w<-]){re.escape(name)}(?![\w>-])", body.replace("\\", ""), text)
    group = re.search(r"(?<= )\(([^()|]+(?: \| [^()|]+)+)\)", text)
    choices = (
        [text[: group.start()] + choice + text[group.end() :] for choice in group[1].split(" | ")] if group else [text]
    )
    for each in (each for choice in choices for each in _for_each_verb(choice)):
        yield from islice(_with_optional_parts(each), _MAX_VARIANTS)


def _for_each_verb(text: str) -> Iterator[str]:
    verbs = _VERBS.search(text)
    names = re.findall(r"[A-Za-z_]+", verbs[0]) if verbs else []
    if not verbs or len({*map(action_by_name, names)} - {None, ""}) < 2 or {"text", "keys", "key"} >= {*names[1:]}:
        yield text
        return
    is_enclosed = verbs[0][0] in "<({" and verbs[0][-1] in ">)}"
    start, end = verbs.span() if is_enclosed else (verbs.start(1), verbs.start() + len(verbs[0].rstrip(">)}")))
    yield from (f"{text[:start]}{verbs[1]}{name}{verbs[1]}{text[end:]}" for name in names)


def _with_optional_parts(text: str) -> Iterator[tuple[str, float]]:
    """Yields the call without its optional parts, with each alone, with all, and with the brackets taken literally."""
    parts = [*_OPTIONAL.finditer(text)] if not text.startswith("{") else []

    def keeping(kept: dict[int, str]) -> str:
        result = text
        for index, part in reversed([*enumerate(parts)]):
            result = result[: part.start()] + _OPTIONAL.sub("", kept.get(index, "")) + result[part.end() :]
        return re.sub(r"(?<=\S) +(?=[ ;),]|$)", "", result)

    if parts:
        yield keeping({}), 0
        # As in `KEY [KEY ...]`.
        if "..." in parts[-1][0]:
            yield text[: parts[-1].start()] + parts[-1][1] + text[parts[-1].end() :], 0
        yield keeping({index: part[1].partition(" | ")[0] for index, part in enumerate(parts)}), 0.2
        yield from (
            (keeping({index: choice}), 0.1) for index, part in enumerate(parts) for choice in part[1].split(" | ")
        )
    yield text, 0.3 if parts else 0


def grammar_sentences(prompt: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Yields the sentences of a grammar with quoted terminals, each with its rule. A value stays a placeholder."""
    rules = {
        rule[1].strip("<>"): rule
        for rule in _RULE.finditer(prompt)
        if re.search(r"""["'|]""", rule[2]) or "::=" in rule[0]
    }

    def alternatives(name: str, depth: int) -> list[list[str]]:
        body = re.sub(r"""(?m)("[^"]*"|'[^']*')|\s(?:\(\*|#|//|;\s|--\s|/\*).*$""", r"\1", rules[name][2])
        tokens = re.findall(r""""[^"]*"|'[^']*'|<?[\w-]+>?|[|()\[\]{}]""", body)
        return _expand(iter(tokens), lambda symbol: values_of(symbol.strip("<>"), depth))

    def values_of(name: str, depth: int) -> list[list[str]]:
        if name.lower() in ("sp", "ws", "space", "nl", "newline", "eol"):
            return [[" " if name.lower()[0] in "sw" else "\n"]]
        if name not in rules or depth > 4 or re.search(r"(?i)digit|char|\[0-9|letter|\bany\b", rules[name][2]):
            is_quoted = name in rules and re.search(r"""^'"'|quoted|JSON""", rules[name][2])
            return [[f'"<{name}>"' if is_quoted else f"<{name}>"]]
        return alternatives(name, depth + 1)

    for name, rule in rules.items() if sum(bool(re.match("""["']""", rule[2])) for rule in rules.values()) > 1 else ():
        for parts in alternatives(name, 0)[:_MAX_EXPANSIONS]:
            for text in dict.fromkeys(["".join(parts), re.sub(" +", " ", " ".join(parts))]):
                # Two values in a row need a space between them.
                if not re.search(r"\w\w<\w|\w><\w|\w>\w\w", text):
                    yield text.strip(), rule


def _expand(tokens: Iterator[str], values_of: Callable[[str], list[list[str]]]) -> list[list[str]]:
    """Returns the sequences of terminals that the tokens allow, up to the bracket that closes them."""
    finished: list[list[str]] = []
    current: list[list[str]] = [[]]
    for token in tokens:
        if token in ")]}":
            break
        if token == "|":
            finished, current = finished + current, [[]]
            continue
        if token in _CLOSERS:
            options: list[list[str]] = ([] if token == "(" else [[]]) + _expand(tokens, values_of)
        else:
            options = [[token[1:-1].replace("\\n", "\n")]] if token[0] in "\"'" else values_of(token)
        current = [[*head, *tail] for head, tail in islice(product(current, options), _MAX_EXPANSIONS)]
    return finished + current
