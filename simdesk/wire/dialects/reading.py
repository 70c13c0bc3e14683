"""A verb's arguments as actions, in whichever of the usual spellings they come."""

import math
from typing import Any

from msgspec.structs import replace

from simdesk.core import keys
from simdesk.core.actions import (
    Action,
    Button,
    ButtonDown,
    ButtonUp,
    Click,
    Drag,
    KeyDown,
    KeyUp,
    Move,
    Press,
    Screenshot,
    Scroll,
    Type,
    Unknown,
    Wait,
)
from simdesk.core.geometry import Point, Rect
from simdesk.wire.dialects.verbs import MEANINGS
from simdesk.wire.fields import Json

PIXELS_PER_NOTCH = 100

# Each name for a point: one argument that holds a pair, or two that hold a number each.
POINT = (("coordinate",), ("x", "y"), ("coordinates",), ("position",), ("point",))
START = (("start_coordinate",), ("start_x", "start_y"), ("from_x", "from_y"))
END = (("end_coordinate",), ("destination_x", "destination_y"), ("end_x", "end_y"), ("to_x", "to_y"))
KEYS = ("keys", "key", "text")
HELD = ("modifiers", *KEYS)
DIRECTION = ("scroll_direction", "direction")
NOTCHES = ("scroll_amount", "amount")
CLICKS = ("clicks", "count", "click_count")
SECONDS = ("duration", "seconds", "time")
MILLISECONDS = ("ms", "milliseconds", "duration_ms")
DIRECTIONS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
BUTTONS: dict[str, Button] = {
    "left": "left",
    "right": "right",
    "wheel": "middle",
    "middle": "middle",
    "back": "back",
    "forward": "forward",
}
_MOST_REPEATS = 100


def read_arguments(word: str, arguments: Json) -> Action:
    try:
        return _read(MEANINGS[word], {name: value for name, value in arguments.items() if value is not None})
    except (ValueError, LookupError, TypeError, OverflowError):
        return Unknown(f"{word} has a missing or unusable argument")


def _read(meaning: Action, given: Json) -> Action:
    match meaning:
        case Click(button=button, count=count):
            button = BUTTONS[given.get("button", button)]
            return Click(_point(given, POINT), button, _repeats(_first(given, CLICKS, count)), _keys(given, HELD))
        case ButtonDown() | ButtonUp():
            return replace(meaning, at=_point(given, POINT), button=BUTTONS[given.get("button", "left")])
        case Move():
            return Move(_needed(_point(given, POINT)))
        case Drag():
            return _drag(given)
        case Scroll():
            return Scroll(_point(given, POINT), *_notches(given), _keys(given, HELD))
        case Type():
            return Type(_text(given["text"]))
        case Press():
            return Press(_needed(_keys(given, KEYS)), _repeats(given.get("repeat", 1)), _seconds(given, 0))
        case KeyDown() | KeyUp():
            return replace(meaning, keys=_needed(_keys(given, KEYS)))
        case Wait():
            return Wait(_seconds(given, meaning.seconds))
        case Screenshot() if "region" in given:
            left, top, right, bottom = map(_whole, given["region"])
            return Screenshot(Rect(left, top, right - left, bottom - top))
    return meaning


def _drag(given: Json) -> Drag:
    if "path" in given:
        return Drag(_pair(given["path"][0]), _pair(given["path"][-1]), _keys(given, HELD))
    if end := _point(given, END):
        return Drag(_point(given, START + POINT), end, _keys(given, HELD))
    return Drag(_point(given, START), _needed(_point(given, POINT)), _keys(given, HELD))


def _notches(given: Json) -> tuple[int, int]:
    if direction := _first(given, DIRECTION, None):
        right, down = DIRECTIONS[direction]
        amount = _whole(_first(given, NOTCHES, 3))
        return right * amount, down * amount
    right, down = (_in_notches(given.get(name, 0)) for name in ("scroll_x", "scroll_y"))
    _needed(right or down)
    return right, down


def _in_notches(pixels: Any) -> int:
    return int(math.copysign(math.ceil(abs(_whole(pixels)) / PIXELS_PER_NOTCH), pixels))


def _point(given: Json, spellings: tuple[tuple[str, ...], ...]) -> Point | None:
    for names in spellings:
        if any(name in given for name in names):
            return _pair(given[names[0]] if len(names) == 1 else [given[name] for name in names])
    return None


def _pair(value: Any) -> Point:
    x, y = (value["x"], value["y"]) if isinstance(value, dict) else value
    return Point(_whole(x), _whole(y))


def _keys(given: Json, names: tuple[str, ...]) -> tuple[str, ...]:
    value = _first(given, names, ())
    if isinstance(value, str):
        return keys.chord(value)
    # In a list, "A" names the key, as "ENTER" does.
    return tuple(key.lower() for key in keys.chord(key for name in value for key in keys.chord(_text(name))))


def _seconds(given: Json, default: float) -> float:
    seconds = _first(given, SECONDS, _first(given, MILLISECONDS, default * 1000) / 1000)
    _needed(_whole(seconds) >= 0)
    return float(seconds)


def _repeats(value: Any) -> int:
    _needed(1 <= _whole(value) <= _MOST_REPEATS)
    return _whole(value)


def _first(given: Json, names: tuple[str, ...], default: Any) -> Any:
    return next((given[name] for name in names if name in given), default)


def _whole(number: Any) -> int:
    _needed(type(number) in (int, float) and abs(number) < 2**31)
    return round(float(number))


def _text(value: Any) -> str:
    _needed(isinstance(value, str))
    return str(value)


def _needed(value: Any) -> Any:
    if not value:
        raise ValueError
    return value
