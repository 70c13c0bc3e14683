"""Guesses which action a verb or its description stands for, and what a parameter holds, from their words."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

_CLICK = r"(click|tap|press|single|button|btn)"
_BY_NAME = {
    "double_click": r"\b(double|dbl|twice|d ?click|d ?tap)",
    "triple_click": r"\btriple",
    "right_click": rf"\b(right|secondary) ?{_CLICK}|{_CLICK} right\b|\br ?(click|tap)|\bcontext|\bsecondary",
    "middle_click": rf"\bmiddle ?{_CLICK}",
    "drag": r"drag|swipe",
    "mouse_down": r"\b(mouse|button) ?down",
    "mouse_up": r"\b(mouse|button) ?up",
    "key_down": r"\bkey ?down",
    "key_up": r"\bkey ?up",
    "hscroll": r"\bh ?scroll|\bscroll (left|right|horizontal)",
    "scroll": r"scroll|wheel",
    "go_back": r"^((go|navigate|press|android|system) )?back( button)?$",
    "": r"^(browser |mobile )?(hold|long|open|launch|highlight|switch|zoom|clear|get|set|save|call|ask|navigate|go|copy"
    r"|paste|find|search)\b|\bfile\b|^browser (close|tabs?)\b|^cursor move",
    "click": r"click|\btap\b",
    "type": r"\b(typ(ed?|ing)|letters|literal|typewrite|writ(e|ing)|input|text|fill|insert)\b",
    "key": r"\b((hot|send)? ?key(ed)?s?(press|stroke)?s?|chord|combo|shortcut|press|keyboard|system button)\b",
    "move": r"\b(move|hover|mousemove)\b",
    "wait": r"\b(wait|sleep|pause)\b",
    "screenshot": r"\b(screenshot|snapshot|look|observe)\b",
    "fail": r"\b(fail(ed|ure)?|give ?up|abort|impossible|infeasible|stuck)\b",
    "finish": r"\b(done|finish(ed)?|complete[d]?|stop|end|terminate|halt|exit|final|answer|quit|success|conclude"
    r"|handover)\b",
}
"""The first pattern that matches a name decides. The empty action is for those that simdesk's model never asks for."""
_BY_DESCRIPTION = {
    "double_click": r"double[- ]?(left[- ])?(click|tap)|(click|tap)s? .{0,20}twice|two .{0,15}clicks",
    "triple_click": r"triple[- ]?click",
    "right_click": r"right[- ]?click|(click|press)\w* .{0,10}right (mouse )?button|context menu|secondary",
    "middle_click": r"middle[- ]?click|middle (mouse )?button",
    "drag": r"\bdrag|\bswipes? from",
    "scroll": r"\bscroll|\bwheel|further (up|down)",
    "click": r"(?<!double-)(?<!double )(?<!right-)(?<!right )(?<!wheel )\bclick|\btaps?\b|left[- ]click|mouse button",
    "key": r"\b(press|hit|send|strike|hold)\w* .{0,30}\b(keys?|chord|combination|shortcut|hotkey|enter)\b|\bchord"
    r"|\bhotkey|shortcut|\bkey ?(press|combination|stroke)|\b(a|one|single) key\b|\bctrl\b|select all",
    "type": r"\btyp(es?|ing)\b|\b(enter|write|input|insert|send)s? .{0,20}\b(text|string|characters)",
    "move": r"\b(move|load|set|place|position)s? .{0,12}(mouse|pointer|cursor)|\bhover",
    "wait": r"\bwait|\bsleep|\bpause|\bdo nothing",
    "screenshot": r"\b(take|capture|get|request)s? .{0,12}screenshot",
    "fail": r"\bgive up|\bimpossible|\bcan ?not be (done|complete)|\binfeasible",
    "finish": r"\b(done|finish(ed|es)?|complete(d|ly)?|accomplished|achieved|fulfilled|satisfied|handled|resolved)\b"
    r"|\b(end|stop|close)s? the|is (over|met|reached)\b|no(thing| work)? (is left|remains)|what they asked"
    r"|is everything|solved|all set|that(.s| is| will be) all"
    r"|dealt with|carried out|is (beaten|won|served)|has succeeded|as requested|hand ?over",
}
_ROLES = {
    "thought": r"\b(thoughts?|think(ing)?|reason(ing)?|why|rationale|intent|notes?|plan|observation|explanation|comment"
    r"|memo(ry)?|because|goal|analysis|seen|assessment)\b",
    "right": r"^(x ?max|max ?x|right|r)$",
    "bottom": r"^(y ?max|max ?y|bottom|b)$",
    "dx": r"\b(dx|(delta|scroll|wheel) ?x)\b",
    "dy": r"\b(dy|(delta|scroll|wheel) ?y)\b",
    "pair": r"^(x ?y|y ?x)$",
    "x": r"\b([a-cfnpt]?x(\d|min)?|xxx+|col(umn)?|across|horizontal|from (the )?left|left edge)\b|^(left|l|u)$",
    "y": r"\b([a-cfnpt]?y(\d|min)?|yyy+|row|vertical|from (the )?top|top edge)\b|^(top|t|v)$",
    "width": r"^(w|width)$",
    "height": r"^(h|height)$",
    "modifiers": r"\b(modifiers?|mods?|hold(ing)?|held)\b",
    "id": r"\b(id|index|idx|ref|mark|element (number|no))\b",
    "target": r"\b(description|query|locator|element|desc)\b",
    "label": r"\b(label|caption|visible text)\b",
    "box": r"\b(b?box|rect(angle)?|bounds|region)\b",
    "direction": r"\b(dir(ection)?|way|towards?|heading)\b",
    "button": r"\b(button|btn)\b",
    "milliseconds": r"\b(ms|millis(econds)?|msecs?)\b",
    "seconds": r"\b(sec(ond)?s?|duration|time|delay)\b",
    "status": r"\b(status|outcome|success|ok|succeeded|verdict|passed)\b",
    "point": r"\b(point|pt|pos(ition)?|coord(inate)?[s\d]?|where|loc(ation)?|spot|target|place)\b"
    r"|^(at|from|to|start|end)$",
    "keys": r"\b(keys?\d?|chord|combo|combination|hotkey|shortcut|accelerator|binding|buttons|keyname|keystrokes?)\b",
    "amount": r"\b(amount|amt|clicks|notch(es)?|ticks|detents|lines|steps|pixels|distance|delta|magnitude|count|times"
    r"|units|repeat)\b|^(n|by)$",
    "text": r"\b(text|txt|content|string|str|value|chars|characters|words|sequence|message|msg|input|summary|answer"
    r"|result"
    r"|report|literal)\b",
}
"""The pattern that matches earliest in a name decides. In a short name, the first pattern that matches does."""
_SHORT_NAME_WORDS = 3
_OPPOSITES = (("down", "up"), ("bottom", "top"), ("below", "above"), ("south", "north"), ("lower", "higher"))
_ABBREVIATED = (("d", "u"), ("dn", "up"), ("s", "n"))
"""In these pairs, the first word scrolls down."""
SELECTOR = re.compile(
    r"(next[_ ]?)?(action|act|op|opcode|operation|type|kind|verb|cmd|command|name|do|tool|method|event|function|fn|call"
    r"|move|step|use)([_ -]?(type|name|kind))?",
    re.IGNORECASE,
)
"""Matches the name of a field whose value names the action."""
FUNCTION_WORD = re.compile(
    r"\b(the|an?|of|is|are|you|your|it|that|this|which|will|can|must|should|be|if|when|or|not|use|for)\b(?![=(])"
)
"""Matches a word that sentences have, and calls hardly ever."""
CHAINED_METHOD = re.compile(r"\)\.\w+\(")
NUMBER_TYPE = re.compile(r"(int(eger)?|float|num(ber)?|decimal|digits?)", re.IGNORECASE)
MODIFIER = re.compile(r"ctrl|control|alt|shift|cmd|command|meta|win|super", re.IGNORECASE)
KEY_NAME = re.compile(
    rf"{MODIFIER.pattern}|enter|return|tab|esc(ape)?|space|backspace|delete|f\d+|page_?(up|down)", re.I
)
_BASIC_ACTIONS = ("click", "type", "key", "scroll", "finish")
_UNKNOWN_PENALTY = 1.6


class Guess(NamedTuple):
    action: str
    penalty: float
    is_named: bool = False
    """Whether the call's own name says so."""


def words_of(name: str) -> str:
    """Returns a name in lower case, with spaces between its words."""
    return " ".join(re.findall(r"[a-z]+\d*|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


@lru_cache(maxsize=4096)
def action_by_name(name: str) -> str | None:
    """Returns the action's standard name, "" for a known action that is of no use, or None for an unknown name."""
    words = words_of(name)
    return next((action for action, pattern in _BY_NAME.items() if re.search(pattern, words)), None)


@lru_cache(maxsize=4096)
def actions_by_description(description: str) -> tuple[str, ...]:
    """Returns the actions that a text mentions, in its order."""
    text = description.lower()[:300]
    matches = ((re.search(pattern, text), action) for action, pattern in _BY_DESCRIPTION.items())
    return tuple(
        action
        for _, action in sorted(
            ((found.start(), action) for found, action in matches if found), key=lambda pair: pair[0]
        )
    )


def likely_actions(name: str, descriptions: Sequence[str]) -> list[Guess]:
    """Returns what a call may stand for. If its words do not say, it may be any basic action, as a trial will show."""
    by_name = action_by_name(name)
    guesses = {by_name: Guess(by_name, 0, is_named=True)} if by_name else {}
    mentioned = [actions for text in descriptions if (actions := actions_by_description(text))]
    for distance, actions in enumerate(mentioned[:3]):
        for order, action in enumerate(actions[:3]):
            penalty = 0.3 + 0.3 * distance + 0.5 * order + (0 if by_name is None else 0.7)
            if action not in guesses and (not by_name or action in _BASIC_ACTIONS):
                guesses[action] = Guess(action, penalty)
    if by_name is None or by_name == "key" or (not by_name and "hold" in name.lower()):
        penalty = _UNKNOWN_PENALTY + (0.5 if guesses else 0)
        guesses = {action: Guess(action, penalty) for action in _BASIC_ACTIONS} | guesses
    return sorted(guesses.values(), key=lambda guess: guess.penalty)


@lru_cache(maxsize=8192)
def role_by_name(name: str) -> str:
    """Returns what a parameter with this name or description probably holds, or "" if that does not say."""
    words = words_of(name)
    matches = [(found.start(), role) for role, pattern in _ROLES.items() if (found := re.search(pattern, words))]
    if len(words.split()) > _SHORT_NAME_WORDS:
        matches = sorted((match for match in matches if match[1] != "thought"), key=lambda match: match[0])
    role = matches[0][1] if matches else ""
    return "point" if role == "pair" else role


def vertical_choices(choices: Sequence[str]) -> dict[str, str]:
    """Returns the choices that mean "down" and "up", if there are both."""
    for down, up in _OPPOSITES + _ABBREVIATED:
        found = {
            way: choice
            for choice in choices
            for way, word in (("down", down), ("up", up))
            if word in words_of(choice).split()
        }
        if len(found) == 2:
            return found
    return {}


def in_both_directions(text: str) -> dict[str, str]:
    """Returns the text for scrolling "down" and "up", if it has a word for one of them."""
    # Neither a slot nor the label of a coordinate is a direction.
    masked = re.sub(r"""\{[\w:|]+\}|\w+["']?\s*[=:]\s*\W?(?=\{y\})""", lambda found: "_" * len(found[0]), text)
    for pair in _OPPOSITES:
        words, titled = "|".join(pair), "|".join(map(str.title, pair))
        if found := re.search(
            rf"(?:(?<![A-Za-z])|(?<=roll)|(?<=wheel))(?i:{words})(?![a-z])|(?<=[a-z])(?:{titled})(?![a-z])", masked
        ):
            cased = [
                word.upper() if found[0].isupper() else word.title() if found[0].istitle() else word for word in pair
            ]
            return {
                way: text[: found.start()] + word + text[found.end() :]
                for way, word in zip(("down", "up"), cased, strict=True)
            }
    return {}
