"""Converts the arguments of a call to the function tool that is offered on Chat Completions into an action."""

from collections.abc import Callable

from simdesk.agents.arguments import ToolArguments, pixels_to_notches
from simdesk.core.computer import keys
from simdesk.core.computer.actions import Action, Click, Drag, Move, Press, Screenshot, Scroll, Type, Wait
from simdesk.core.computer.geometry import Point


def _point(arguments: ToolArguments) -> Point:
    return Point(arguments.require("x"), arguments.require("y"))


def _chord(names: list[str] | None) -> tuple[str, ...]:
    return keys.parse_chord(name.lower() for name in names or ())


def _click(arguments: ToolArguments, count: int) -> Click:
    return Click(
        _point(arguments), "middle" if arguments.button == "wheel" else arguments.button, count, _chord(arguments.keys)
    )


def _drag(arguments: ToolArguments) -> Drag:
    start, end = arguments.require("path")[0], arguments.require("path")[-1]
    return Drag(Point(start.x, start.y), Point(end.x, end.y), _chord(arguments.keys))


ACTIONS: dict[str, Callable[[ToolArguments], Action]] = {
    "screenshot": lambda arguments: Screenshot(),
    "wait": lambda arguments: Wait() if arguments.duration is None else Wait(arguments.duration),
    "move": lambda arguments: Move(_point(arguments)),
    "click": lambda arguments: _click(arguments, 1),
    "double_click": lambda arguments: _click(arguments, 2),
    "triple_click": lambda arguments: _click(arguments, 3),
    "drag": _drag,
    "scroll": lambda arguments: Scroll(
        _point(arguments),
        pixels_to_notches(arguments.scroll_x),
        pixels_to_notches(arguments.scroll_y),
        _chord(arguments.keys),
    ),
    "type": lambda arguments: Type(arguments.require("text")),
    "keypress": lambda arguments: Press(_chord(arguments.require("keys"))),
}
"""For each action of the computer tool, the function that builds it from the call's arguments."""
