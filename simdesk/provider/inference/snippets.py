"""Cuts out of a prompt every piece that might show how a call is written. Most of them show none."""

import json
import re
import textwrap
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from simdesk.provider.dialects.declared.syntaxes import parse_json
from simdesk.provider.inference.notation import grammar_sentences

_MAX_LENGTH = 400
_MAX_BRACKETED_LENGTH = 2000
_BULLET = re.compile(r"\s*(?:(?:[-*•|]|\d{1,2}[.)]|<?[\w-]+>? *::?=)\s+)?")
_CLEAR_SEPARATOR = re.compile(r" {2,}(?:(?:#|%|//|;|--?|[–—]|[-=]>) +)?|\t| +(?:#|//|[–—]) ?| +\| +(?=.*\|\s*$)")
_OTHER_SEPARATOR = re.compile(
    r" +(?:-{1,2}|→|[-=]>|;+|=) +|(?<!:) ?: +|,? +\(?(?:e\.g\.|for example|such as|as in|like),?:? +|(?<=[;)\]>]) or "
    r"| +\((?=[a-z]+ [a-z])|(?<=[a-z)\]>\"])\. +| +(?:to|when|if|which|where|once) (?=[a-z]{3})"
    r"|(?<=[>\]);}]) (?=[a-z]{3})"
)
"""These match what stands between a call and the words about it. The second may also be a part of the call."""
_INTRODUCES_CALL = re.compile(
    r"(?i)\b(say|write|send|output|(reply|respond|answer)( with)?|use|example|e\.g\.)[,:]? +\Z"
)
_MAX_CALL_WORDS = 9
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_STRING_OR_BRACKET = re.compile(r""""(?:\\.|[^"\\\n])*+"|(?<!\w)'(?:\\.|[^'\\\n])*+'|[()\[\]{}]""")
FIELD_LINE = re.compile(
    r"""\s*(?:- )?(?:[@#%\[]?[\w .-]{1,24}\]?\s*[:=](?!//).*|\[+[\w.]+\]+(?:\s+#.*)?|<\w+>.*</\w+>)\s*"""
)


class Snippet(NamedTuple):
    text: str
    start: int
    end: int
    """`start` and `end` are its place in the prompt."""
    descriptions: list[str]
    """The words beside it, the nearest first."""
    family: str
    """Is equal for the snippets that are set out in the same way, as the items of one list are."""
    penalty: float = 0
    """How unlikely its place makes it that this is a whole call and nothing else."""
    is_set_off: bool = True
    """False if it is only a part of a sentence or of a description."""


@lru_cache(maxsize=64)
def bracketed_spans(text: str) -> list[tuple[int, int]]:
    """Returns the start and the end of each balanced pair of brackets, inner ones first."""
    spans: list[tuple[int, int]] = []
    opened: list[int] = []
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in _CLOSERS:
            opened.append(token.start())
        elif opened and token[0] == _CLOSERS[text[opened[-1]]]:
            spans.append((opened.pop(), token.end()))
    return [(start, end) for start, end in spans if end - start <= _MAX_BRACKETED_LENGTH]


def snippets_in(prompt: str) -> list[Snippet]:
    finders = (_code_spans, _line_parts, _bracketed, _elements, _element_pairs, _bracket_elements, _blocks)
    found = [snippet for finder in finders for snippet in finder(prompt)]
    found += [
        Snippet(text, rule.start(), rule.start(), [f"{rule[1]} {rule[2]}"], "grammar")
        for text, rule in grammar_sentences(prompt)
    ]
    return [snippet for snippet in found if 0 < len(snippet.text) <= _MAX_LENGTH]


def _snippet(prompt: str, start: int, end: int, family: str, penalty: float = 0, text: str = "") -> Snippet:
    line_start = prompt.rfind("\n", 0, start) + 1
    line_end = end + len(prompt[end : end + _MAX_LENGTH].partition("\n")[0])
    before, after = prompt[max(line_start, start - 200) : start].removesuffix('"'), prompt[end:line_end]
    for line in prompt[line_end : line_end + 600].splitlines()[1:4]:
        if _indent(line) <= _indent(before + "x") or not line.strip() or line.lstrip().startswith("|"):
            break
        after += "\n" + line
    earlier = [
        line
        for line in prompt[max(0, line_start - 400) : line_start].splitlines()
        if len(re.findall(r"[a-zA-Z]{2,} ", line)) > 1
    ]
    is_continued = (
        bool(earlier)
        and not before.strip()
        and bool(re.search(r"[a-z,]\n\Z", prompt[:line_start]))
        and len(earlier[-1]) > 80
    )
    # In a sentence, the words about a call usually come before it.
    if (
        is_continued
        or (len(before.split()) > 2 and not re.match(r"\s*(\||\w+ *::=)", before))
        or re.match(r"[a-z]+ $", before)
    ):
        beside = [
            re.split(r'[.;`\]]"? ', f"{earlier[-1] if earlier else ''} {before}")[-1],
            re.split(r"\.\s|[`\[{]", after)[0],
        ]
        # As in `Write A for a click, and B to type`.
        if re.match(r"`? (for an?|to) \w", after) and not re.search(r"(?i)^\W*(to|for) ", beside[0]):
            beside.reverse()
    else:
        beside = [after, before]
    descriptions = [words for words in beside if re.search("[a-zA-Z]{3}", words)] or earlier[-1:]
    return Snippet(text or prompt[start:end], start, end, descriptions, family, penalty)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _code_spans(prompt: str) -> Iterator[Snippet]:
    for span in re.finditer(r"(`{1,3})([^`\n]+)\1", prompt):
        yield _snippet(prompt, *span.span(2), "code", text=span[2].replace("\\|", "|"))
    for word in re.finditer(
        r"(?<![\w`])[#<\[]{0,3}\b(?:TASK[_ ])?(?:DONE|COMPLETED?|FINISH(?:ED)?)\b[#>\]]{0,3}", prompt
    ):
        yield _snippet(prompt, *word.span(), "word", penalty=1.5)
    for line in re.finditer(r"\b(?:line|words?|phrase) ([A-Z][A-Z_ ]+[A-Z])\b", prompt):
        yield _snippet(prompt, *line.span(1), "word", penalty=0.5)
    for sentence in re.finditer(
        r"""(?<![\w=:(\[,"])(?<![=:,] )"([A-Za-z][^"]{8,200})"(?![:\w])|(?<=[a-z]{3}, )"([A-Z][^"]{8,200})\"""", prompt
    ):
        group = sentence.lastindex or 1
        yield _snippet(prompt, *sentence.span(group), "quoted", 0.2, " ".join(sentence[group].split()))
    for row in re.finditer(r"(?m)^[ \t]*(\|[^`\n]*\|)[ \t]*$", prompt):
        yield Snippet(row[1], *row.span(1), [row[1]], "row", 0.3)
    for address in re.finditer(r"<?\b[a-z]+://[^\s<>`]*[\w/}]>?", prompt):
        yield _snippet(prompt, *address.span(), "address", penalty=0.2)


def _line_parts(prompt: str) -> Iterator[Snippet]:
    """Yields each run of up to three parts of a line, where separators outside brackets divide the line."""
    for line in re.finditer(r"[^\n]+", prompt):
        if len(text := line[0].rstrip()) > _MAX_LENGTH or "`" in text[:3]:
            continue
        enclosed = bracketed_spans(text) + [found.span() for found in re.finditer(r'"[^"]*"|<[^<>]*>', text)]
        first = bullet.end() if (bullet := _BULLET.match(text)) else 0
        clear, other = (
            [
                cut.span()
                for cut in pattern.finditer(text, first)
                if not any(start < cut.start() < end - 1 for start, end in enclosed)
            ]
            for pattern in (_CLEAR_SEPARATOR, _OTHER_SEPARATOR)
        )
        last = len(text.removesuffix(" |"))
        cuts = sorted(clear + [cut for cut in other if not any(start <= cut[0] < end for start, end in clear)])
        starts, ends = [first, *(end for _, end in cuts)], [*(start for start, _ in cuts), last]
        for index, start in enumerate(starts[:6]):
            natural_end = next((cut for cut, _ in clear if cut > start), last)
            for end in dict.fromkeys([*ends[index : index + 3], natural_end]):
                if "`" in (part := text[start:end]) or end > natural_end:
                    continue
                penalty = (0.4 if index else 0) + (0.3 if end != natural_end else 0)
                family = f"line {re.sub(r'[^ *•-]', '', text[:first])[:4] if first < 8 else ''} {index}"
                place = line.start() + start, line.start() + end
                is_first_column = (
                    not index
                    and (end == natural_end or (end == ends[0] and text[end : end + 3] == " - "))
                    and (bool(clear) or first > 0 or not _is_prose(prompt, line))
                )
                is_set_off = is_first_column or bool(_INTRODUCES_CALL.search(text[:start]) and end == natural_end)
                penalty = 0 if is_set_off else penalty
                snippet = _snippet(prompt, *place, family, penalty, part.replace("**", "").replace("\\|", "|"))
                yield snippet._replace(is_set_off=is_set_off)
                if part.endswith((".", ",")) and not part.endswith(".."):
                    yield snippet._replace(text=snippet.text[:-1], penalty=penalty + 0.3, is_set_off=is_set_off)


def _is_prose(prompt: str, line: re.Match[str]) -> bool:
    """Whether a line has many words, or continues one that has."""
    # A mark such as `!` before the first word sets a command off.
    if re.match(r"[!/\\:@.$]\w", line[0]):
        return False
    previous = prompt[: line.start()].removesuffix("\n").rpartition("\n")[2]
    return len(line[0].split()) > _MAX_CALL_WORDS or (
        len(previous.split()) > _MAX_CALL_WORDS and previous[-1:] not in ":."
    )


def _bracketed(prompt: str) -> Iterator[Snippet]:
    """Yields what brackets enclose, over any number of lines, with the name before a parenthesis."""
    for start, end in bracketed_spans(prompt):
        lead = re.search(r"[^\w\s\"'`(\[{=:,]{0,2}(?:[A-Za-z_][\w.]*)?\Z", prompt[max(0, start - 60) : start])
        first = start - len(lead[0]) if lead else start
        is_part = prompt[first - 1 : first] + prompt[end : end + 1] in ("[]", "{}", "()") or re.match(
            r"\.\w", prompt[end : end + 2]
        )
        text = re.sub(r"""(?<=[,"\d\]}a-z{])[ \t]+(?://|#) [^\n]*""", "", prompt[first:end])
        text = re.sub(r"(?<=[{\[(])\s*\n\s*|,?\s*\n\s*(?=[}\])])", "", text)
        penalty = (1.5 if is_part and prompt[start] != "{" else 0) + (
            0.3 if prompt[start] == "(" and first == start else 0
        )
        is_remark = prompt[first] == "(" and bool(prompt[prompt.rfind("\n", 0, first) + 1 : first].strip(" |-*"))
        snippet = _snippet(prompt, first, end, f"in {prompt[start]}", penalty, re.sub(r"\s*\n\s*", " ", text))
        yield snippet._replace(is_set_off=not is_remark)
        # A remark may list examples.
        for item in (
            re.compile(r"(?<=[( ])[^\s,()]*[^\w\s,()][^\s,()]*").finditer(prompt, start, end) if is_remark else ()
        ):
            yield _snippet(prompt, *item.span(), "remark", 0.3)


def _elements(prompt: str) -> Iterator[Snippet]:
    for opening in re.finditer(
        r"<([A-Za-z][\w:-]*)((?:=[^<>]*|\s+[\w:-]+\s*=\s*(?:\"[^\"]*\"|'[^']*'))*+)\s*(/?)>", prompt
    ):
        closing = prompt.find(f"</{opening[1]}>", opening.end(), opening.end() + _MAX_LENGTH)
        if opening[3] or closing >= 0:
            end = opening.end() if opening[3] else closing + len(opening[1]) + 3
            yield _snippet(
                prompt, opening.start(), end, "element", text=re.sub(r"\n\s*", "\n", prompt[opening.start() : end])
            )


def _element_pairs(prompt: str) -> Iterator[Snippet]:
    """Yields an element that names an action, together with the next one, which has the arguments as JSON."""
    for pair in re.finditer(r"(<([\w-]+)>\w+</\2>)\s*<([\w-]+)>\s*(\{[^<>]{0,1000}\})\s*</\3>", prompt):
        if parsed := parse_json(pair[4], 0):
            text = f"{pair[1]}\n<{pair[3]}>{json.dumps(parsed[0], ensure_ascii=False)}</{pair[3]}>"
            yield _snippet(prompt, *pair.span(), "element pair", -0.3, text)


def _bracket_elements(prompt: str) -> Iterator[Snippet]:
    """Yields what a pair of square tags encloses, and the directives in double braces."""
    for element in re.finditer(r"\[(\w+)(?:[= ][^\[\]\n]*)?\][^\[\]\n]*\[/\1\]|\{\{[^{}\n]+:[^{}\n]+\}\}", prompt):
        yield _snippet(prompt, *element.span(), "element", penalty=-0.3)


def _blocks(prompt: str) -> Iterator[Snippet]:
    """Yields the runs of lines that each hold one field, and the short paragraphs and fenced blocks."""
    lines = [*re.finditer(r"[^\n]*\n?", prompt)]
    start = 0
    for index, line in enumerate(lines):
        if len(line[0]) < 200 and FIELD_LINE.fullmatch(line[0]) and not line[0].rstrip().endswith(","):
            continue
        # The run may begin with a heading or a thought.
        for first in range(start, min(index - 1, start + 3)):
            yield _block(prompt, lines[first].start(), lines[min(index, first + 10) - 1].end(), 0.2 * (first - start))
        start = index + 1
    paragraph = r"(?:\A|\n[ \t]*\n|```\w*\n|:\n)((?:[ \t]*+(?!```)\S[^\n]*+(?:\n|\Z)){2,8}?)(?=[ \t]*(?:\n|```|\Z))"
    for block in re.finditer(paragraph, prompt):
        yield _block(prompt, *block.span(1), 0.8)._replace(is_set_off=block[0].startswith("```"))


def _block(prompt: str, start: int, end: int, penalty: float) -> Snippet:
    lines = textwrap.dedent(prompt[start:end]).strip()
    comment = re.compile(r"(?m)[ \t]+(?:#|//|<-) .*|[ \t]{2,}\(.*\)$")
    place = start + _indent(prompt[start:end]), start + len(prompt[start:end].rstrip())
    snippet = _snippet(prompt, *place, "block", penalty, comment.sub("", lines))
    return snippet._replace(descriptions=["\n".join(comments)]) if (comments := comment.findall(lines)) else snippet


def mentions_of(word: str, prompt: str) -> list[str]:
    """Returns what the prompt's sentences say about a name, as in `PUSH clicks the centre of the region`."""
    name = rf"(?<![\w./-]){re.escape(word)}(?![\w-])"
    clause = r"(?:[a-z]|(?<=[ :] )[A-Z])[^.;\n]*?(?:\n[a-z][^.;\n]*?)?"
    after = rf"""{name}[`"'*]*(?: / \S+)? +(?:[-–—:=] +)?({clause})(?=,? and [`"A-Z]|[.;\n]|$)"""
    return [found[1] for found in re.finditer(after, prompt)][:4]
