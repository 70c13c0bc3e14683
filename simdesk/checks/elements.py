"""Reduces input that has reached known elements to the plain actions that a model would have asked for.

A harness has many right ways to carry out "fill element 14": it may click the field or focus it by script, clear it
with keys or set its value, and first scroll it into view. Only the element that it reaches, and the text, matter.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from simdesk.core.computer.actions import (
    Action,
    ButtonDown,
    ButtonUp,
    Clear,
    Click,
    Drag,
    Input,
    Move,
    Press,
    Scroll,
    Type,
    Wait,
    points_of,
)
from simdesk.core.computer.driver import Element, Operate
from simdesk.core.computer.geometry import Point
from simdesk.core.computer.touch import swipe_as_scroll
from simdesk.core.trace.events import InputEvent

COMPARABLE_VERBS = ("press", "focus", "set_value", "select_text", "select_range", "scroll", "scroll_by")


class Aim(NamedTuple):
    """An element that the model has named, and the point that stands for it in the asked actions."""

    element: Element
    point: Point


class ElementComparison:
    """Puts both sides of a step into one form. All points are the desktop's."""

    def __init__(self, asked: Sequence[Action], aims: Sequence[Aim], is_touch: bool) -> None:
        self._asked, self._aims, self._is_touch = asked, aims, is_touch
        self._clears = Clear() in asked
        self._scrolls = [action for action in asked if isinstance(action, Scroll)]

    def asked(self, events: Sequence[InputEvent]) -> list[Input]:
        has_dragged = any(isinstance(event.action, Drag | ButtonDown) for event in events)
        inputs: list[Input] = []
        for action in (action for action in self._asked if isinstance(action, Input)):
            match inputs[-2:], action:
                case [Click(at), Press()], Type() if self._clears or any(aim.point == at for aim in self._aims):
                    inputs[-1] = action  # That key only selects the field's text.
                case _, Drag(at, to) if self._is_touch and at and at != to and not has_dragged:
                    inputs.append(swipe_as_scroll(action))
                case _:
                    inputs.append(action)
        return inputs

    def done(self, events: Sequence[InputEvent]) -> Iterator[Input]:
        """`events` are those that have had an effect, with any paste replaced by its text."""
        if self._clears and Type("") in self._asked:
            # The field is only to be emptied, so no text ends its preparation.
            points = [self._aimed_point(event.element) if event.element else None for event in events]
            yield from (Click(point) for point in dict.fromkeys(points) if point)
            events = [event for event, point in zip(events, points, strict=True) if not point]
        to_fill = {event.element.path for event in events if event.element and self._is_fill(event, events)}
        clicks: dict[str, Point] = {}
        """The first click on, or focus of, each field that is still being prepared for its text."""
        for index, event in enumerate(events):
            action, element = event.action, event.element
            if element and element.path in to_fill and not isinstance(action, Scroll):
                if isinstance(action, Click | ButtonDown):
                    clicks.setdefault(element.path, action.at or event.pointer or element.bounds.center)
                elif self._aims and _has_verb(action, "focus"):
                    clicks.setdefault(element.path, element.bounds.center)
                if text := _text_of(action):
                    to_fill.remove(element.path)
                    at = self._aimed_point(element) or clicks.get(element.path)
                    yield from [Click(at)] if at and Click in map(type, self._asked) else []
                    yield Type(text)
            elif isinstance(action, Operate):
                yield from self._accessibility_action(action, element, events[index + 1 :], events[:index])
            elif not isinstance(action, Wait):
                yield self._snapped(action, element)

    def _is_fill(self, event: InputEvent, events: Sequence[InputEvent]) -> bool:
        """Many harnesses empty a field before any text, though the model has only asked to type."""
        if not (event.element and _text_of(event.action)):
            return False
        earlier = (each.action for each in takewhile(lambda each: each is not event, events))
        is_emptied = Press not in map(type, self._asked) and any(map(_is_erasing, earlier))
        return self._clears or is_emptied or self._aimed_point(event.element) is not None

    def _aimed_point(self, element: Element) -> Point | None:
        return next((aim.point for aim in self._aims if aim.element.holds(element)), None)

    def _point_for(self, element: Element) -> Point:
        """Returns the asked point that stands for the element, or else its centre."""
        # Another element may have been where a named one has moved to.
        asked = () if self._aims else (point for action in self._asked for point in points_of(action))
        return self._aimed_point(element) or next(filter(element.bounds.contains, asked), element.bounds.center)

    def _snapped(self, action: Input, element: Element | None) -> Input:
        if isinstance(action, Scroll):
            return self._scroll_as_asked(action, element)
        if isinstance(action, Click | ButtonDown | ButtonUp | Move) and element and (at := self._aimed_point(element)):
            return replace(action, at=at)
        return action

    def _scroll_as_asked(self, scroll: Scroll, element: Element | None) -> Scroll:
        """A scroll may start anywhere in the content that the model wants moved."""
        for asked in self._scrolls:
            is_named = element and any(aim.point == asked.at and aim.element.holds(element) for aim in self._aims)
            if not asked.at or is_named or (element and element.bounds.contains(asked.at)):
                return replace(scroll, at=asked.at)
        return scroll

    def _accessibility_action(
        self, action: Operate, element: Element | None, later: Sequence[InputEvent], earlier: Sequence[InputEvent]
    ) -> Iterator[Input]:
        if not element:
            return
        point = self._point_for(element)
        others = [each.action for each in (*earlier, *later) if each.element and element.holds(each.element)]
        is_clicked = any(isinstance(each, Click | ButtonDown) or _has_verb(each, "press") for each in others)
        is_clicked |= any(_has_verb(each.action, "focus") and each.element == element for each in earlier)
        # To give the focus counts as a click only where it does the work of one.
        is_used = self._aimed_point(element) or (self._aims and any(map(_text_of, others)))
        if action.verb == "press" or (action.verb == "focus" and is_used and not is_clicked):
            yield Click(point)
        elif action.verb == "set_value" and action.value:
            yield Type(action.value)
        elif action.verb in ("scroll", "scroll_by") and self._scrolls:
            is_up = action.value == "up" or action.value.startswith("-")
            yield self._scroll_as_asked(Scroll(element.bounds.center, down=-1 if is_up else 1), element)


def _is_erasing(action: object) -> bool:
    if isinstance(action, Operate):
        return action.verb == "set_value" and not action.value
    return isinstance(action, Press) and action.keys in (("backspace",), ("delete",))


def _has_verb(action: object, verb: str) -> bool:
    return isinstance(action, Operate) and action.verb == verb


def _text_of(action: object) -> str:
    if isinstance(action, Operate) and action.verb == "set_value":
        return action.value
    return action.text if isinstance(action, Type) else ""
