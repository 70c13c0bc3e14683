"""Ranks the templates that a prompt suggests.

A prompt's sentences suggest many wrong ones. But the calls of one grammar resemble each other, and those do not.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from simdesk.provider.dialects.declared.slots import SLOT
from simdesk.provider.inference.lexicon import action_by_name

MAX_PENALTY = 5
_MAX_CANDIDATES, _MAX_COMPARED = 20, 40
_COMPANIONS = (("type", "click_and_type"), ("hotkey", "key"), ("scroll", "scroll_down"))
"""Nearly every grammar has one action of each of these groups."""
_MISSING_COMPANION = 2.5


class CallCandidate(NamedTuple):
    """A template that may write an action."""

    template: str
    penalty: float
    family: str
    """Is equal for the calls that the prompt sets out in the same way."""
    is_certain: bool = False
    """Whether the prompt leaves no doubt about what the call does. If so, another effect shows a bug."""
    is_sign_guessed: bool = False
    """Whether nothing says which way a positive amount scrolls, so that a trial has to show it."""
    is_whole_reply: bool = False
    style_penalty: float = 0
    """The part of `penalty` that is doubt about a style. It ends once a call in that style has worked."""

    @property
    def is_declared(self) -> bool:
        """Whether it comes from a schema or a known library, which leaves no doubt about the syntax."""
        return self.family == DECLARED_FAMILY


DECLARED_FAMILY = "declared"


@lru_cache(maxsize=8192)
def _outline(template: str) -> tuple[str, str, str, str]:
    """Returns what the calls of a grammar share: the first marks, the first word and its case, and the last mark."""
    found = re.match(r"(\W*)(\w*)", SLOT.sub("", template))
    marks, word = found.groups() if found else ("", "")
    last = re.search(r"[)\]}>;.@#!]?$", SLOT.sub("_", template))
    return marks, word, "upper" if word.isupper() else "title" if word.istitle() else "lower", last[0] if last else ""


def _distance(one: CallCandidate, other: CallCandidate) -> float:
    """Returns about 0 for two calls that look as if they are of one grammar, and up to 2.6 for others."""
    if one.is_declared and other.is_declared:
        return 0
    (marks, word, case, last), theirs = _outline(one.template), _outline(other.template)
    differences = (
        (0.8, marks != theirs[0]),
        (0.4, case != theirs[2]),
        (0.5, last != theirs[3]),
        (0.4, one.family != other.family),
        (0.5, "\n" in one.template and "\n" not in other.template),
        (-0.6, len(word) > 1 and word == theirs[1] and not action_by_name(word)),
    )
    return sum(weight for weight, applies in differences if applies)


def ranked_clicks(found: dict[str, list[CallCandidate]]) -> list[CallCandidate]:
    """Returns the ways to click. Those come first for which the prompt has similar ways to type, press and scroll."""
    groups = [
        [each for action in group for each in _best(found.get(action, []), _MAX_COMPARED)] for group in _COMPANIONS
    ]

    def with_support(click: CallCandidate) -> CallCandidate:
        nearest = [
            min([_MISSING_COMPANION, *(each.penalty + _distance(click, each) for each in group)]) for group in groups
        ]
        return click._replace(penalty=click.penalty + sum(nearest) / len(nearest))

    return _best([*map(with_support, _best(found.get("click", []), _MAX_COMPARED))], _MAX_CANDIDATES)


def ranked_like(click: CallCandidate, action: str, candidates: Sequence[CallCandidate]) -> list[CallCandidate]:
    """Returns the ways to write an action, given the way to click. Finishing often has a syntax of its own."""
    weight = 0.6 if action in ("finish", "fail") else 1

    def penalty(each: CallCandidate) -> float:
        # A picture would not show the ids.
        if action == "screenshot" and "{id}" in click.template and "screenshot" in each.template.lower():
            return each.penalty + 0.5
        if each.family == click.family and each.style_penalty == click.style_penalty > 0:
            return each.penalty - each.style_penalty
        return each.penalty + weight * _distance(click, each)

    return _best([each._replace(penalty=penalty(each)) for each in candidates], _MAX_CANDIDATES)


def _best(candidates: Sequence[CallCandidate], count: int) -> list[CallCandidate]:
    return sorted((each for each in candidates if each.penalty <= MAX_PENALTY), key=lambda each: each.penalty)[:count]
