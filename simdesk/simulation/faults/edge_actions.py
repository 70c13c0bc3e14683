"""Lists actions that a model may ask for, but that a harness never meets on its happy path.

The fuzzer makes the model ask for them through `detour` faults. Points are in thousandths of the screen.
"""

from simdesk.core.computer.actions import (
    Action,
    ButtonDown,
    ButtonUp,
    Click,
    Drag,
    KeyDown,
    KeyUp,
    Locate,
    Move,
    Press,
    Screenshot,
    Scroll,
    Type,
    Wait,
)
from simdesk.core.computer.geometry import Point, Rect

POINT_A, POINT_B = Point(700, 300), Point(850, 650)
"""Two points beside the window of the inbox scenario."""
_LONG_SECONDS = 6

_POINTER_ACTIONS: list[Action] = [
    Move(POINT_A),
    Locate(),
    Click(),
    Click(POINT_B, "right"),
    Click(POINT_A, "middle"),
    Click(POINT_B, count=2),
    Click(POINT_A, count=3),
    Click(POINT_B, holding=("ctrl",)),
    Click(POINT_A, "back"),
    Click(Point(0, 0)),
    Click(Point(998, 500)),
]
_SCROLL_AND_DRAG_ACTIONS: list[Action] = [
    Scroll(POINT_A, down=3),
    Scroll(POINT_A, down=-3),
    Scroll(POINT_B, right=2),
    Scroll(POINT_B, right=-2),
    Scroll(POINT_A, down=1, holding=("shift",)),
    Drag(POINT_A, POINT_B),
    Drag(POINT_B, POINT_A, ("shift",)),
    ButtonDown(),
    ButtonUp(),
    Screenshot(Rect(20, 30, 300, 300)),
]
_KEY_ACTIONS: list[Action] = [
    Press(("ctrl", "a")),
    Press(("enter",)),
    Press(("ctrl", "shift", "t")),
    Press(("ctrl", "-")),
    Press(("ctrl", "/")),
    Press(("ctrl", "+")),
    Press(("pagedown",)),
    Press(("escape",)),
    Press(("f5",)),
    Press(("left",), repeat=3),
    KeyDown(("shift",)),
    KeyUp(("shift",)),
]
_TEXT_AND_SLOW_ACTIONS: list[Action] = [
    Type("Zoë's café, 東京 🙂"),
    Type("-n \"a\" 'b' $HOME `c` \\ <&> %s {d}"),
    Type("one\ntwo\n"),
    Type("  spaced  out "),
    Type("The quick brown fox, 0123456789. " * 8),
    Wait(_LONG_SECONDS),
    Press(("shift",), seconds=_LONG_SECONDS),
]
ACTION_GROUPS = [_POINTER_ACTIONS, _SCROLL_AND_DRAG_ACTIONS, _KEY_ACTIONS, _TEXT_AND_SLOW_ACTIONS]
"""The actions in groups. Each group is short enough for one run, even if the screen does not change meanwhile."""

CLICK_BATCH: tuple[Action, ...] = (Click(POINT_A), Click(POINT_B), Click(POINT_A, "right"), Click(POINT_B, "right"))
"""Four distinct clicks for the model to ask for in one reply."""
MIXED_BATCH: tuple[Action, ...] = (Click(POINT_B), Type("in a batch"), Press(("ctrl", "end")), Click(POINT_A, count=2))
