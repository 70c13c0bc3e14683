"""An action as arguments for whichever verbs a tool offers.

Arguments are written in the spellings that the verb declares, then read back. A verb is used only if
that gives the action again, so nothing is ever asked for by half.
"""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from simdesk.core.actions import (
    Action,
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
    Wait,
)
from simdesk.core.geometry import Point
from simdesk.wire.dialects import reading
from simdesk.wire.dialects.dialect import Unspeakable
from simdesk.wire.dialects.verbs import MEANINGS, Verb
from simdesk.wire.fields import Json

_X_NAMES = {
    "ctrl": "ctrl",
    "alt": "alt",
    "shift": "shift",
    "meta": "super",
    "enter": "Return",
    "backspace": "BackSpace",
    "pageup": "Page_Up",
    "pagedown": "Page_Down",
    " ": "space",
    "+": "plus",
    "-": "minus",
}
_FILLERS = {"string": "As the task requires.", "boolean": False, "integer": 0, "number": 0, "array": []}


def phrase(action: Action, verbs: Sequence[Verb]) -> list[tuple[Verb, Json]]:
    """The verbs and arguments that ask for `action`: one where possible, else the steps it consists of."""
    for word, meaning in MEANINGS.items():
        for verb in verbs:
            if verb.word == word and type(meaning) is type(action):
                arguments = _arguments(action, meaning, verb)
                if _same(reading.read_arguments(word, arguments), action):
                    return [(verb, arguments)]
    return [part for step in _steps(action) for part in phrase(step, verbs)]


def _same(heard: Action, meant: Action) -> bool:
    # Some tools leave the length of a wait or a scroll to the harness.
    if isinstance(heard, Scroll) and isinstance(meant, Scroll):
        same_way = heard.right * meant.right + heard.down * meant.down > 0
        return same_way and (heard.at, heard.holding) == (meant.at, meant.holding)
    return heard == meant or (isinstance(heard, Wait) and isinstance(meant, Wait))


def _steps(action: Action) -> list[Action]:
    match action:
        case Click(holding=held) | Drag(holding=held) | Scroll(holding=held) if held:
            return [KeyDown(held), replace(action, holding=()), KeyUp(held)]
        case Press(repeat=repeat) if repeat > 1:
            return [replace(action, repeat=1)] * repeat
        case Press(keys, _, seconds):
            return [KeyDown(keys), *[Wait(seconds)] * bool(seconds), KeyUp(keys)]
        case Scroll(right=right, down=down) if right and down:
            return [replace(action, down=0), replace(action, right=0)]
        case Click(at) | Drag(at) | Scroll(at) | ButtonDown(at) | ButtonUp(at) if at:
            return [Move(at), replace(action, at=None)]
        case Drag(to=to):
            return [ButtonDown(), Move(to), ButtonUp()]
    raise Unspeakable(f"the harness's computer tool has no way to {action.__struct_config__.tag}")


class _Draft:
    """Arguments being written for one verb. Whatever it has no parameter for is left out."""

    def __init__(self, verb: Verb) -> None:
        self.verb = verb
        self.arguments: Json = {}

    def offered(self, names: Sequence[str]) -> str:
        return next((name for name in names if name in self.verb.parameters), "")

    def put(self, names: Sequence[str], value: Any) -> bool:
        if name := self.offered(names):
            self.arguments[name] = value
        return bool(name)

    def point(self, spellings: Sequence[tuple[str, ...]], point: Point | None) -> bool:
        names = next((names for names in spellings if names[0] in self.verb.parameters), ())
        if point and names:
            as_object = self.verb.parameters[names[0]].get("type") == "object"
            pair = point._asdict() if as_object else list(point)
            self.arguments |= dict(zip(names, point if len(names) == 2 else [pair], strict=True))
        return bool(names)

    def keys(self, names: Sequence[str], keys: tuple[str, ...]) -> None:
        if keys and (name := self.offered(names)):
            listed = self.verb.parameters[name].get("type") == "array"
            words = ["space" if key == " " else key for key in keys]
            self.arguments[name] = words if listed else "+".join(map(_x_name, keys))

    def seconds(self, seconds: float) -> None:
        if not self.put(reading.SECONDS, int(seconds) if seconds == int(seconds) else seconds):
            self.put(reading.MILLISECONDS, round(seconds * 1000))


def _arguments(action: Action, meaning: Action, verb: Verb) -> Json:
    draft = _Draft(verb)
    if not isinstance(action, Drag):
        draft.point(reading.POINT, getattr(action, "at", None))
    draft.keys(reading.HELD, getattr(action, "holding", ()))
    match action, meaning:
        case Click(button=button, count=count), Click():
            if button != meaning.button or "button" in verb.required:
                choices = verb.parameters.get("button", {}).get("enum", ())
                draft.put(["button"], "wheel" if button == "middle" and "wheel" in choices else button)
            if count != meaning.count:
                draft.put(reading.CLICKS, count)
        case Drag(at, to), _:
            _drag(draft, at, to)
        case Scroll(right=right, down=down), _:
            _scroll(draft, right, down)
        case Type(text), _:
            draft.put(["text"], text)
        case Press(keys, repeat, seconds), _:
            draft.keys(_key_parameters(verb), keys)
            if repeat > 1:
                draft.put(["repeat"], repeat)
            if verb.word == "hold_key":
                draft.seconds(seconds or 1)
        case KeyDown(keys) | KeyUp(keys), _:
            draft.keys(reading.KEYS, keys)
        case Wait(seconds), _:
            draft.seconds(seconds)
        case Screenshot(region), _ if region and verb.word == "zoom":
            draft.put(["region"], [region.x, region.y, region.right, region.bottom])
    return draft.arguments | {
        name: _filler(verb.parameters[name]) for name in verb.required if name not in draft.arguments
    }


def _drag(draft: _Draft, start: Point | None, end: Point) -> None:
    if start and draft.put(["path"], [start._asdict(), end._asdict()]):
        return
    if draft.point(reading.END, end):
        draft.point(reading.START + reading.POINT, start)
    else:
        draft.point(reading.START, start)
        draft.point(reading.POINT, end)


def _scroll(draft: _Draft, right: int, down: int) -> None:
    direction = "down" if down > 0 else "up" if down < 0 else "right" if right > 0 else "left"
    if not draft.offered(reading.DIRECTION):
        draft.put(["scroll_x"], right * reading.PIXELS_PER_NOTCH)
        draft.put(["scroll_y"], down * reading.PIXELS_PER_NOTCH)
    elif not (right and down):
        draft.put(reading.DIRECTION, direction)
        draft.put(reading.NOTCHES, abs(right + down))


def _key_parameters(verb: Verb) -> list[str]:
    """In a tool whose actions share their parameters, `key` may be only for what a click holds."""
    about = verb.parameters.get("key", {}).get("description", "")
    return ["keys", "text", "key"] if "modifier" in str(about).lower() and "click" in str(about) else list(reading.KEYS)


def _x_name(key: str) -> str:
    return _X_NAMES.get(key, key.capitalize() if len(key) > 1 else key)


def _filler(schema: Json) -> Any:
    """A value for a required parameter that means nothing to the action, such as a stated reason."""
    if schema.get("nullable"):
        return None
    return schema.get("default", next(iter(schema.get("enum", ())), _FILLERS.get(str(schema.get("type")))))
