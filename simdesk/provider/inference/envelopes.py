"""Proposes envelopes: what a reply has around its calls, such as a thought, a label, a tag or a fence."""

import re
from collections.abc import Iterable, Iterator, Sequence

from simdesk.provider.inference.lexicon import action_by_name, role_by_name
from simdesk.provider.inference.snippets import bracketed_spans

_ABOUT_CALLS = (
    r"(?:actions?|commands?|code|calls?|cmd|ops?|operations?|act|do|steps?|moves?|next|script|json|instruction)"
)
_PLACEHOLDER = rf"(?:\.\.\.|…|[<\[{{(][^<>\[\]{{}}()\n]*\b{_ABOUT_CALLS}\b[^<>\[\]{{}}()\n]*[>\]}})])"
_CALL_PLACES = (
    rf"(?im)^[ \t]*\W{{0,4}}(?:\w+[ _-])?{_ABOUT_CALLS}\W{{0,2}}[:>=][ \t]*(\S.*)$",
    rf"(?is)<((?:\w+[_-])?{_ABOUT_CALLS})>\s*(?P<place>[^<>]{{1,200}}?|\{{.{{1,200}}?\}}|<[^<>/]+>)\s*</\1>",
    rf"(?i)<(\w+)>(?P<place>[^<>\n]*\b(?:one|the|your) (?:\w+ )?{_ABOUT_CALLS}\b[^<>\n]{{0,30}})</\1>",
    rf"(?im)[^\w\s] (<{_ABOUT_CALLS}>)[ \t]*$",
    rf"(?m)^[A-Z]+[:>=]+ ((?:one|the|your) (?:\w+ )?(?:record|{_ABOUT_CALLS}))[ \t]*$",
    rf"(?i)\"(?:\w+_)?{_ABOUT_CALLS}\"\s*:\s*\[?\s*({_PLACEHOLDER}|\{{\s*\.\.\.\s*\}}|[A-Z]\w+)",
    rf"(?im)^[^\w\n]{{0,8}}?(?:[\w ]{{1,20}}[:>] *)?(?!<\w+>$|\[+\w+\]+$)({_PLACEHOLDER})[^\w\n]{{0,8}}$",
    rf"(?im)^[ \t]*(<(\w*{_ABOUT_CALLS}\w*)>)[ \t]*$(?!(?s:.*)</\2>)",
    r"```\w*\n\s*((?:#|//|\.\.\.|<[a-z]+ [a-z ]+>)[^\n`]{0,120}?)\s*```",
)
"""Each matches where an outline of a reply shows its calls to go."""
_MARKER_LINE = re.compile(
    r"\s*(?:```[\w-]*|</?[\w:-]+(?: [^<>]*=[^<>]*)?>|[^\w\s]*\s*[A-Z][A-Z_ -]{1,24}:?\s*[^\w\s]*"
    r"|[^\w\s]{2,}[\w /-]{0,24}[^\w\s]*|\[/?\w+\]|\w+:)\s*"
)
_LABELLED_LINE = re.compile(
    r"\s*(?P<label>[^\w\s]{0,4}\s?(?:[A-Za-z_][\w-]*(?: [\w-]+){0,2})\W{0,2}?[:=>\]][ \t]*|(?:#|//|;+|>|--) )"
    r"(?P<value>.+?)(?P<closing></\w+>)?\s*"
)
_INTRODUCTION = re.compile(
    r"(?i)\W*(examples?|sample|usage|layout|syntax|e\.g|for example|format|\w+ (format|example)|reply|response|output"
    r"|assistant|you"
    r"|user)\b.*"
)
_FENCE_WORDS = re.compile(r"(?i)\bblocks?\b|\bfence|backtick|markdown")
_UNFINISHED = re.compile(r"(?i)\b(working|continue|in[_ -]progress|running|ongoing|active|pending|acting)\b")
_ABOUT_THOUGHT = re.compile(r"(?i)\b(think|reason|notice|say what|explain|describe|observ|thought)")
_PROGRAM_USAGE = re.compile(r"(?im)^\W*usage: +([\w-]+) +[<\[{]?(?:sub)?(?:command|action|verb)\b")
_MAX_LINES = 6
_PLAIN = ("{calls}", "{thought}\n{calls}")


def propose_envelopes(prompt: str, call_spans: Sequence[tuple[int, int]]) -> list[str]:
    """Returns envelopes, the likeliest first. `call_spans` are the places of the calls that the prompt shows."""
    matches = (found for pattern in _CALL_PLACES for found in re.finditer(pattern, prompt))
    places = [found.span("place" if "place" in found.re.groupindex else 1) for found in matches]
    asks_for_fence = bool(_FENCE_WORDS.search(prompt))
    scores: dict[str, float] = {}
    for start, end in dict.fromkeys([*places, *call_spans]):
        for rank, envelope in enumerate(_envelopes_at(prompt, start, end, call_spans, asks_for_fence)):
            marks = len(re.findall(r"\{thought\}|</|```|\[", envelope))
            score = marks / 4 + (1 if "{thought}" in envelope else 0) - rank / 2
            scores[envelope] = max(scores.get(envelope, score), score)
    shown = [*filter(_is_well_formed, sorted(scores.keys() - {"{calls}"}, key=lambda each: (-scores[each], each)))]
    mentioned = [*_mentioned_objects(prompt), *_mentioned_envelopes(prompt)]
    ranked = [*shown[:2], *mentioned[:1], _PLAIN[0], *shown[2:4], *mentioned[1:], *shown[4:], _PLAIN[1]]
    if (thought := _mentioned_thought(prompt)) and "{thought}" not in ranked[0]:
        ranked = [f"{thought}\n{ranked[0]}", ranked[0], f"{thought}\n{ranked[1]}", *ranked[1:]]
    if program := _PROGRAM_USAGE.search(prompt):
        ranked[:0] = [each.replace("{calls}", f"{program[1]} {{calls}}") for each in ranked[:2]]
    return list(dict.fromkeys(ranked))


def _mentioned_objects(prompt: str) -> Iterator[str]:
    """Yields the JSON object whose members a sentence names. One of them holds the call."""
    if sentence := re.search(r"(?i)\bobject with (?:\w+ ){0,3}(?:members|keys|fields|properties)\b([^.]*)", prompt):
        names = re.findall(r"[`\"](\w+)[`\"]", sentence[1])
        holders = [name for name in names if role_by_name(name) != "thought"]
        if len(holders) == 1:
            members = (f'"{name}": ' + ("{calls}" if name in holders else '"{thought}"') for name in names)
            yield "{" + ", ".join(members) + "}"


def _mentioned_thought(prompt: str) -> str:
    """Returns the line for the model's reasoning, if a sentence asks for one with a label or in a tag."""
    if tag := re.search(r"<(thought|reason\w*|plan|why|rationale|observation|note)>", prompt):
        return f"<{tag[1]}>{{thought}}</{tag[1]}>"
    for about, name in re.findall(r"([^.]{0,60})\b(?:inside|within|in) (?:an? |the )?`?<([\w-]+)>", prompt):
        if _ABOUT_THOUGHT.search(about):
            return f"<{name}>{{thought}}</{name}>"
    if (key := re.search(r"`(why|reason\w*|thought|rationale|note)`", prompt)) and (
        syntax := re.search("TOML|YAML", prompt)
    ):
        return f'{key[1]} = "{{thought}}"' if syntax[0] == "TOML" else f"{key[1]}: {{thought}}"
    about_thought = r"[^\n]{0,30}\b(short|brief|one sentence|reasoning|your (plan|thought))"
    labelled = re.search(rf"(?m)^\W*(?:\d[.)] )?\W?([A-Z][A-Za-z]+:){about_thought}", prompt)
    return f"{labelled[1]} {{thought}}" if labelled and not _INTRODUCTION.fullmatch(labelled[1]) else ""


def _is_well_formed(envelope: str) -> bool:
    """Whether this is more likely an envelope than the part of a list, a grammar or a sentence around a call."""
    is_balanced = all(envelope.count(opening) == envelope.count(closing) for opening, closing in ("()", "[]", "{}"))
    own_line = envelope.partition("{calls}")[0].rpartition("\n")[2].rpartition('":')[2]
    is_remark = re.search(r"## |:=|://|\d|\b(say|write|use|to)\b", own_line) or re.search(
        r"(?m)^[-*] \w+-\w+|\S {3,}\{thought|^(GOAL|TASK|Task|Goal):|<\w+ [^<>]*<|<code>\n\w+ = ", envelope
    )
    return (
        is_balanced and not envelope.count('"') % 2 and not is_remark and not envelope.startswith(("## ", "{calls};"))
    )


def _envelopes_at(
    prompt: str, start: int, end: int, call_spans: Sequence[tuple[int, int]], asks_for_fence: bool
) -> Iterator[str]:
    """Yields what surrounds one call, from all of it to only the nearest part."""
    core, start, end = _json_parents(prompt, start, end, bracketed_spans(prompt))
    lines_before, lines_after = prompt[max(0, start - 1500) : start].split("\n"), prompt[end : end + 600].split("\n")
    prefix, suffix = lines_before.pop().lstrip(), lines_after.pop(0).rstrip()
    if "`" in prefix + suffix:
        prefix, suffix = prefix.rpartition("`")[2], suffix.partition("`")[0]
        lines_before = lines_after = []
    prefix = re.sub(r"(?i)^([-*•|]|\d+[.)])\s+|^(e\.g\.|(for )?example:|(\w+ )?format:)\s*", "", prefix)
    # As in `<your reason> ==> `, or an example of that.
    prefix = re.sub(
        r"^(<[a-z][^<>=]* [^<>=]*>|[A-Za-z][a-z]* [\w ,']+?)(?= ?[^\w\s,.:(\"'<]{2,3} ?$)", "{thought}", prefix
    )
    has_prefix = (
        len(prefix.split()) <= 3 and re.search(r"[^\w\s,.(–—\"'-]\s*$", prefix) and not _INTRODUCTION.fullmatch(prefix)
    )
    # In a list of calls, a label such as `Click:` only says what the call does.
    has_prefix = has_prefix and not (re.fullmatch(r"[A-Z][a-z ]+: +", prefix) and action_by_name(prefix))
    is_receiver = prefix.isidentifier() and prompt[start] == "."
    if prefix and not has_prefix and not is_receiver:
        yield core
        return
    has_suffix = re.fullmatch(r"\s*(</\w+>|[^\w\s.,]+|\[/\w+\])+", suffix)
    if table_head := re.search(r"(?m)^\|.*\n\|[-:| ]+\n\Z", prompt[:start]):
        yield table_head[0] + core
    line = prefix + core + (suffix if has_suffix else "")
    # In a list of calls the neighbours are other calls, and a tag around the list is no envelope.
    calls = {prompt[slice(*span)].strip().partition("\n")[0] for span in call_spans if span[1] - span[0] > 3}
    is_in_fence = prompt.count("```", 0, start) % 2
    neighbours = [
        [each for each in lines if not any(call in each for call in calls) and each.strip()] if is_in_fence else lines
        for lines in (lines_before[::-1], lines_after)
    ]
    if not is_in_fence and any(call in each for each in [*lines_before[-2:], *lines_after[:2]] for call in calls):
        neighbours = [[], []]
    before, after = (
        [*_structural_lines(neighbours[0], is_before=True)][::-1],
        [*_structural_lines(neighbours[1], is_before=False)],
    )
    yield from dict.fromkeys(_balanced(each) for each in _trimmed(before, line, after, asks_for_fence))


def _trimmed(before: list[str], line: str, after: list[str], asks_for_fence: bool) -> Iterator[list[str]]:
    lines = [*before, line, *after]
    # A fence that no sentence asks for only sets an example off from the prompt.
    if not asks_for_fence:
        yield [each for each in lines if not each.startswith("```")]
    yield lines
    yield [*before[-1:], line, *after[:1]]
    yield [line]


def _balanced(lines: list[str]) -> str:
    """Joins the lines, without a fence or a tag that is not closed."""
    text = "\n".join(lines)
    head, _, tail = text.partition("{calls}")
    # What follows that label is the harness's to write.
    tail = tail.partition("\nObservation:")[0]
    if head.count("```") % 2 and "```" not in tail:
        tail += "\n```"
    elif not head.count("```") % 2:
        tail = tail.partition("\n```")[0]
    for tag in re.findall(r"<(\w+)>", head)[::-1]:
        if f"</{tag}>" not in head + tail:
            tail += f"\n</{tag}>"
    return head + "{calls}" + tail


def _structural_lines(lines: Iterable[str], is_before: bool) -> Iterator[str]:
    """Yields the neighbouring lines for as long as they are markers or labelled fields."""
    for count, line in enumerate(lines):
        labelled = _LABELLED_LINE.fullmatch(line)
        if count >= _MAX_LINES or not line.strip() or _INTRODUCTION.fullmatch(line):
            return
        if _MARKER_LINE.fullmatch(line):
            is_prose = re.fullmatch(r"\s*<[a-z]+( [a-z,']+)+>\s*", line)
            yield "{thought}" if is_prose else line.strip()
            if line.strip().startswith("```"):
                return
        elif labelled and _is_other_field(labelled["label"]) and "::=" not in line and "/>" not in line:
            yield labelled["label"] + _field_value(labelled["value"]) + (labelled["closing"] or "")
        elif is_before and re.fullmatch(r"\s*(\.\.\.|[<\[(].*[>\])])\s*", line) and role_by_name(line) == "thought":
            yield "{thought}"
        else:
            return


def _is_other_field(label: str) -> bool:
    return not re.search(rf"(?i)\b({_ABOUT_CALLS}|click|type|scroll|key|press|done|wait)\b", label)


def _field_value(shown: str) -> str:
    """Returns what to write in a field of the envelope, given an example of it or a placeholder."""
    words = shown.strip("<>[]{}()\"' ")
    if choices := re.fullmatch(r"([\w-]+)(?: ?[|/] ?[\w-]+| or [\w-]+)+", words):
        return choices[1]
    if re.fullmatch(r"\d[\d./%]*|true|false|null", words):
        return words
    if _UNFINISHED.fullmatch(words):
        return shown
    if re.search(r"\b(number|integer|int|float|n)\b|\d ?(-|to|\.\.) ?\d", words) and len(words.split()) < 8:
        return "1"
    return '"{thought}"' if shown.startswith('"') else "{thought}"


def _json_parents(prompt: str, start: int, end: int, brackets: list[tuple[int, int]]) -> tuple[str, int, int]:
    """Returns the JSON around a call, with its place in the prompt."""
    core = "{calls}"
    for outer_start, outer_end in brackets:
        is_around = outer_start < start and end < outer_end and outer_end - outer_start < 2000
        if not is_around or prompt[outer_start] == "(":
            continue
        before, after = prompt[outer_start:start], prompt[end:outer_end]
        if prompt[outer_start] == "[" and re.fullmatch(r"(?s)\[\s*(\{.*)?", before):
            core = f"[{core}]"
        elif re.search(r'"\s*:\s*$', before):
            after = re.sub(r"^[^,}]*", "", after)
            core = _general_members(before) + core + _general_members(after)
        else:
            break
        start, end = outer_start, outer_end
    return core, start, end


def _general_members(text: str) -> str:
    """Returns a part of a JSON object on one line, with a slot or a plain value for each member."""

    def member(found: re.Match[str]) -> str:
        value = found[2]
        if not value.startswith('"') and re.match(r"<?(str|text)|\.\.\.", value):
            value = '"text"'
        general = "false" if re.search("bool|true|false", value) and value[0] != '"' else _field_value(value)
        needs_quotes = general[0] != '"' and (value.startswith('"') or general == "{thought}")
        return f'{found[1]}: "{general}"' if needs_quotes else f"{found[1]}: {general}"

    text = re.sub(r"[ \t]+(//|#) .*", "", text)
    text = re.sub(r'("\w+")\s*:\s*("(?:\\.|[^"\\])*"|<[^<>]*>|[\w.|]+)', member, text)
    return re.sub(r"(?<=\{)\s+|\s+(?=\})", "", re.sub(r"\s*\n\s*", " ", text))


def _mentioned_envelopes(prompt: str) -> Iterator[str]:
    """Yields the envelopes that the prompt's sentences name without showing them."""
    prose = " ".join(prompt.split())
    marker = r"""[`"']?([^\s`"']*[^\sa-z`"',.][^\s`"',.]*|\.\w+)[`"']?"""
    for opening, closing in re.findall(
        rf"\bbetween (?:a line |the lines? |the markers? )?{marker} and (?:a line )?{marker}", prose
    ):
        yield f"{opening}\n{{calls}}\n{closing}"
    for about, tag in re.findall(
        r"([^.]{0,80})\b(?:inside|within|in|into) (?:an? |one |the |a single )?`?<([\w-]+)>", prose
    ):
        if role_by_name(tag) != "thought" and not _ABOUT_THOUGHT.search(about):
            yield f"<{tag}>{{calls}}</{tag}>"
    for tag in re.findall(r"<([\w-]+)>`? (?:element|tag|block)", prose):
        if role_by_name(tag) != "thought":
            yield f"<{tag}>{{calls}}</{tag}>"
    for label in re.findall(
        r"""(?:start|begin|prefix)\w* (?:\w+ )?(?:with|by) (?:the \w+ )?[`"']?([^\s`"']*[^\w\s`"'.,]+)"""
        r"""(?!.{0,25}comment)""",
        prose,
    ):
        yield f"{label} {{calls}}"
    for label in re.findall(r"""(?:after|behind) (?:an?|the) (?:\w+ )?[`"']([^\w`"']{1,4})[`"']""", prose):
        yield f"{label.rstrip()} {{calls}}"
    for language in re.findall(
        r"```([a-z][\w-]*)|\b(?:tagged|labell?ed) (?:as |with )?[`\"']?([a-z]+)"
        r"|\b(?:fenced|an?|one) `?(?!code|fenced|single|markdown)([a-z]+)`? (?:code )?(?:block|fence)",
        prose,
    ):
        yield f"```{''.join(language)}\n{{calls}}\n```"
    for tag in re.findall(rf"(?i)<((?:\w+[_-])?{_ABOUT_CALLS})>(?=.*</\1>|.{{0,12}}\btags?\b)", prose):
        yield f"<{tag}>\n{{calls}}\n</{tag}>"
    if _FENCE_WORDS.search(prose) and not re.search(r"(?i)\b(no|without|not use) (\w+ )?(fence|code|markdown)", prose):
        language = next((name for name in ("python", "json") if name in prose.lower()), "")
        yield f"```{language}\n{{calls}}\n```"
        yield "```\n{calls}\n```"


def finishing_replies(envelope: str, prompt: str) -> Iterator[str]:
    """Yields the envelope without a call, and with its field for the state of the work set to finished."""
    is_json = envelope.lstrip("`jso n\n").startswith("{")
    empty = re.sub(r"\n?\{calls\}", "null" if is_json and "[{calls}]" not in envelope else "", envelope)
    if _UNFINISHED.search(envelope):
        for word in dict.fromkeys(re.findall(r"(?i)\b(?:done|complete|completed|finished|success)\b", prompt)):
            yield _UNFINISHED.sub(word, empty)
    if flag := re.search(r'(?i)(done|finished|completed?)"?\s*[:=]\s*(false)', empty):
        yield empty[: flag.start(2)] + "true" + empty[flag.end(2) :]
