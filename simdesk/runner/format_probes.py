"""Defines what a trial asks a harness to do, and how the harness's reaction is classified."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from simdesk.checks.comparison import is_same_but_for_position
from simdesk.checks.gestures import to_gestures
from simdesk.core.computer.actions import (
    Action,
    ButtonDown,
    ButtonUp,
    Clear,
    Click,
    Drag,
    Input,
    KeyDown,
    KeyUp,
    Move,
    Press,
    Screenshot,
    Scroll,
    Type,
    Wait,
    points_of,
)
from simdesk.core.computer.geometry import Point
from simdesk.core.llm.reply_format import ReplyFormat
from simdesk.provider.dialects.declared.calls import FIXED_KEYS

FIELD, LIST = Point(0, 0), Point(1, 1)
"""These stand for two elements of the trial's scenario, in a probe's actions."""
TEXT = "Tea, 4.50"
_SCROLL = (Scroll(LIST, down=3),), (Scroll(down=3),)
PROBES: dict[str, Sequence[Sequence[Action]]] = {
    "type": [[Type(TEXT)]],
    "click_and_type": [[Click(FIELD), Type(TEXT)]],
    "hotkey": [[Press(("ctrl", "a"))]],
    "key": [[Press(("home",))]],
    "fill": [[Click(FIELD), Clear(), Type(TEXT)]],
    **{action: [[Press(chord)]] for action, chord in FIXED_KEYS.items()},
    "scroll": _SCROLL,
    "scroll_down": _SCROLL,
    "scroll_up": [[Scroll(LIST, down=-3)], [Scroll(down=-3)]],
    "move": [[Move(LIST)]],
    "double_click": [[Click(FIELD, count=2)]],
    "triple_click": [[Click(FIELD, count=3)]],
    "right_click": [[Click(FIELD, "right")]],
    "middle_click": [[Click(FIELD, "middle")]],
    "hscroll": [[Scroll(LIST, right=3)], [Scroll(right=3)]],
    "drag": [[Drag(FIELD, LIST)], [Drag(None, LIST)]],
    "mouse_down": [[ButtonDown(FIELD)], [ButtonDown()]],
    "mouse_up": [[ButtonUp(FIELD)], [ButtonUp()]],
    "key_down": [[KeyDown(("shift",))]],
    "key_up": [[KeyUp(("shift",))]],
    "wait": [[Wait(1)]],
    "screenshot": [[Screenshot()]],
}
"""For each action in the order of the trials, what to ask for. The first list that a template can write is used."""


class Probe(NamedTuple):
    format: ReplyFormat
    choices: Sequence[Sequence[Action]]


class Reaction(NamedTuple):
    """What a harness did with one reply."""

    asked: Sequence[Action] = ()
    """Empty if the format could not write the probe, so that nothing was sent."""
    done: Sequence[Input] = ()
    went_on: bool = False
    has_new_view: bool = False
    """Whether the next request has a new picture or listing."""
    ended_well: bool = False
    is_on_target: bool = False
    """Whether a click has reached the element that it was aimed at."""
    field_text: str = ""
    """What the field holds afterwards. Before a probe that clears it, it is given some text."""

    @property
    def gestures(self) -> tuple[list[Input], list[Input]]:
        asked = to_gestures([action for action in self.asked if isinstance(action, Input)], Point(-1, -1))
        done = to_gestures(self.done, Point(-1, -1))
        # A harness may park the pointer, or release keys, without being asked.
        kinds = {type(gesture) for gesture in asked}
        return asked, [
            gesture for gesture in done if type(gesture) in kinds or not isinstance(gesture, Move | KeyUp | ButtonUp)
        ]

    def is_exact(self, compares_direction: bool = False) -> bool:
        asked, done = self.gestures
        if not asked:
            return bool(self.asked) and self.went_on and (self.has_new_view or Screenshot() not in self.asked)
        if not compares_direction:
            asked, done = (
                [
                    replace(each, right=abs(each.right), down=abs(each.down)) if isinstance(each, Scroll) else each
                    for each in side
                ]
                for side in (asked, done)
            )
        return len(asked) == len(done) and all(map(is_same_but_for_position, asked, done))

    @property
    def ignores_point(self) -> bool:
        return any(map(points_of, self.asked)) and not any(map(points_of, self.done))

    @property
    def is_related(self) -> bool:
        """Whether the harness understood the call, though it may have carried it out wrongly."""
        asked, done = self.gestures
        return bool(asked) and [*map(type, asked)] == [*map(type, done)]
