"""Compares the actions that the model asked for in a step with the input that the desktop got.

Both sides are put into the screen's coordinates and reduced to gestures, and the result starts where they first differ.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from simdesk.checks.elements import COMPARABLE_VERBS, Aim, ElementComparison
from simdesk.checks.gestures import merge_adjacent, to_gestures
from simdesk.checks.steps import Step
from simdesk.core.computer.actions import (
    Action,
    ButtonDown,
    ButtonUp,
    Clear,
    Click,
    Input,
    KeyDown,
    KeyUp,
    Move,
    Press,
    Scroll,
    Type,
    map_points,
    points_of,
)
from simdesk.core.computer.driver import Operate
from simdesk.core.computer.geometry import Point, Rect, project
from simdesk.core.computer.primitives import split_into_primitives
from simdesk.core.llm.descriptions import describe_actions
from simdesk.core.llm.exchange import Target
from simdesk.core.trace.events import ELEMENT_FACES, ClipboardEvent, Event, Face, FaultInjected, InputEvent

ROUNDING_PIXELS = 2
_GROUNDER_PIXELS = 6
HARMLESS_ACTIONS = (Move, KeyUp, ButtonUp)
"""A harness may park the pointer and release keys and buttons without being asked."""
UNFINISHED_ACTIONS = (ButtonDown, KeyDown)
"""These remain of a click or a chord that an error interrupted."""
_PASTE = Press(("ctrl", "v"))


class Difference(NamedTuple):
    """The asked and the done gestures, from the first that differs. It is false if the two sides agree."""

    asked: list[Input]
    done: list[Input]
    tolerance: int
    """How many pixels apart two points may be and still agree."""

    def __bool__(self) -> bool:
        return bool(self.asked or self.done)

    @property
    def is_prefix(self) -> bool:
        """Whether what was done is the beginning of what was asked."""
        match self:
            case [Type(text), *_], [Type(typed)]:
                return text.startswith(typed)
        return not self.done

    @property
    def only_omits(self) -> bool:
        """Whether everything that was done was asked for, and in that order."""
        # The iterator is shared, so each search resumes where the last one stopped.
        remaining = _single_strokes(self.asked)
        return all(
            any(_agree(asked, done, self.tolerance) for asked in remaining) for done in _single_strokes(self.done)
        )

    @property
    def has_same_points(self) -> bool:
        """Whether each gesture was done where it was asked for, though perhaps as another kind."""
        asked, done = (
            [Move(point) for gesture in side for point in points_of(gesture)] for side in (self.asked, self.done)
        )
        is_paired = len(self.asked) == len(self.done) and len(asked) == len(done) > 0
        return is_paired and all(_agree(*pair, self.tolerance) for pair in zip(asked, done, strict=True))

    @property
    def evidence(self) -> dict[str, str]:
        return {"asked": describe_actions(self.asked), "done": describe_actions(self.done)}


def model_space(step: Step) -> Rect:
    """Returns the extent of the model's coordinates, or the screen's size if that is unknown."""
    return (step.exchange.space or step.area.size).rect


def aims_off_screen(step: Step) -> bool:
    """A named element may be off the screen, since a browser scrolls it into view."""
    return not step.exchange.targets and not all(
        model_space(step).contains(point) for action in step.asked for point in points_of(action)
    )


def _aims_at_padding(step: Step) -> bool:
    """Whether the model aims at a part of its picture that is not the screen, for which no input is the right one."""
    if step.area == step.screen:
        return False
    space = model_space(step)
    points = (point for action in step.asked for point in points_of(action) if space.contains(point))
    return not all(step.screen.contains(project(point, space, step.area)) for point in points)


def is_comparable(step: Step) -> bool:
    """Whether all input in the step comes from calls that simdesk can decode, and can be reduced to gestures.

    A reply that also calls another tool is not comparable, since a shell tool may give input too.
    """
    exchange, input_events = step.exchange, step.of(InputEvent)
    # `applied_inputs` recognises a paste only as one chord, and not as keys that go down one by one.
    may_hide_a_paste = step.of(ClipboardEvent) and any(isinstance(event.action, KeyDown) for event in input_events)
    # `device` is set only for a device other than the first.
    uses_another_route = any(event.device or event.background or _is_opaque(event) for event in input_events)
    # The harness chooses the keys that clear a field, and a program's input is not known in advance.
    leaves_input_open = step.runs_a_program or (Clear() in step.asked and not step.has_elements)
    # A script that scrolls a page leaves no sign if there is nothing to scroll, which only a detour asks for.
    is_detour = any(event.fault.kind == "detour" for event in step.of(FaultInjected))
    if step.face == "browser" and is_detour and Scroll in map(type, step.asked):
        leaves_input_open |= Scroll not in map(type, step.done)
    # Nor does simdesk know what an argument of the harness's own invention does.
    leaves_input_open |= any(event.fault.kind == "optional-argument" for event in step.of(FaultInjected))
    return (
        bool(exchange.dialect)
        and min(model_space(step).size) > 0
        and not step.has_unsupported_action
        and all(target.bounds for target in exchange.targets)
        and not step.has_failed_grounder
        and not _aims_at_padding(step)
        and "changed-scale" not in step.desktop_faults
        and step.calls_only_the_computer
        and not (may_hide_a_paste or uses_another_route or leaves_input_open)
    )


def _is_opaque(event: InputEvent) -> bool:
    """Whether the event is an accessibility action that stands for no gesture, or whose element is unknown."""
    return isinstance(event.action, Operate) and not (event.element and event.action.verb in COMPARABLE_VERBS)


def compare_step(step: Step, actions: Iterable[Action], events: Sequence[Event] | None = None) -> Difference:
    """Compares `actions`, in the model's coordinates, with the input in `events`, by default all of the step's."""
    space, area = model_space(step), step.area
    # Allow for rounding, plus the screen pixels that one unit of the model's coordinates covers.
    tolerance = ROUNDING_PIXELS + math.ceil(max(area.width / space.width, area.height / space.height))
    projected = [map_points(action, lambda at: project(at, space, area)) for action in actions]
    events = step.events if events is None else events
    named = _named_areas(step)
    aimed_at = [point for action in projected for point in points_of(action)]
    aims = [
        Aim(target.element, min(points, key=lambda point: math.dist(point, bounds.center)))
        for target, bounds in named
        if target.element and not step.grounder_calls and (points := [*filter(bounds.contains, aimed_at)])
    ]
    asked_inputs, done_inputs = inputs_of_both_sides(projected, events, aims, step.face)
    if named:
        areas = [bounds for _, bounds in named]
        done_inputs = [map_points(action, lambda at: _snapped(at, aimed_at, areas, step)) for action in done_inputs]
    if asked_inputs == done_inputs:
        return Difference([], [], tolerance)
    pointers = (event.pointer for event in (*events, *step.events) if isinstance(event, InputEvent))
    pointer = next(filter(None, pointers), area.center)
    asked, done = to_gestures(asked_inputs, pointer), to_gestures(done_inputs, pointer)

    # An extra gesture of an exempt type is ignored, unless the model also asked for one of that type.
    may_break_off = step.driver_failed or step.user_intervened or step.told == "error"
    exempt_types = HARMLESS_ACTIONS + UNFINISHED_ACTIONS if may_break_off else HARMLESS_ACTIONS
    asked_types = {type(gesture) for gesture in asked}
    done = merge_adjacent(
        gesture for gesture in done if type(gesture) in asked_types or not isinstance(gesture, exempt_types)
    )
    difference = compare_gestures(asked, done, tolerance)
    if difference.asked:
        return difference
    # Everything that was asked for was done. After that, exempt gestures are ignored even if their type was asked for.
    return difference._replace(done=[gesture for gesture in difference.done if not isinstance(gesture, exempt_types)])


def inputs_of_both_sides(
    asked: Sequence[Action], events: Sequence[Event], aims: Sequence[Aim], face: Face
) -> tuple[list[Input], list[Input]]:
    """Returns the asked and the done input, in a form in which they can be compared."""
    applied = [*_applied_events(events)]
    if face not in ELEMENT_FACES and not any(event.element for event in applied):
        done = [event.action for event in applied if isinstance(event.action, Input)]
        return [action for action in asked if isinstance(action, Input)], done
    comparison = ElementComparison(asked, aims, is_touch=face == "adb")
    return comparison.asked(applied), [*comparison.done(applied)]


def _named_areas(step: Step) -> list[tuple[Target, Rect]]:
    """Returns each element that the model has named, with the part of the desktop where its request showed that."""
    space, named = model_space(step), []
    for target in step.exchange.targets:
        if bounds := target.bounds:
            corners = Point(bounds.x, bounds.y), Point(bounds.right, bounds.bottom)
            start, end = (project(corner, space, step.area) for corner in corners)
            named.append((target, Rect(*start, end.x - start.x + 1, end.y - start.y + 1)))
    return named


def _snapped(point: Point, aimed_at: Sequence[Point], areas: Sequence[Rect], step: Step) -> Point:
    """Returns the asked point of the named element that holds `point`, since any part of that element will do.

    A grounder gives the element's centre, so after one has answered, only its rounding is allowed for.
    """
    for element in areas if point not in aimed_at else ():
        for asked in filter(element.contains, aimed_at):
            is_near = max(abs(asked.x - point.x), abs(asked.y - point.y)) <= _GROUNDER_PIXELS
            if is_near or (element.contains(point) and not step.grounder_calls):
                return asked
    return point


def compare_gestures(asked: list[Input], done: list[Input], tolerance: int) -> Difference:
    """Returns both lists of gestures without the beginning on which they agree."""
    agreements = (_agree(one, other, tolerance) for one, other in zip(asked, done, strict=False))
    count = next((index for index, agrees in enumerate(agreements) if not agrees), min(len(asked), len(done)))
    return Difference(asked[count:], done[count:], tolerance)


def is_reordered(step: Step, difference: Difference) -> bool:
    """Whether the desktop got every event that the step's calls ask for, and no other, in whatever order."""
    space = model_space(step)
    inputs = (action for action in step.asked if isinstance(action, Input))
    asked = [map_points(action, lambda at: project(at, space, step.area)) for action in inputs]
    unmatched = [event for action in applied_inputs(step.events) for event in split_into_primitives(action)]
    for wanted in (event for action in asked for event in split_into_primitives(action)):
        if not (found := next((event for event in unmatched if _agree(wanted, event, difference.tolerance)), None)):
            return False
        unmatched.remove(found)
    return all(isinstance(event, HARMLESS_ACTIONS) for event in unmatched)


def was_carried_out(step: Step) -> bool:
    """Whether everything that the model asked for is known to have been done."""
    return is_comparable(step) and not compare_step(step, step.asked).asked


def is_same_but_for_position(one: Input, other: Input) -> bool:
    return map_points(one, lambda _: Point(0, 0)) == map_points(other, lambda _: Point(0, 0))


def _agree(one: Input, other: Input, tolerance: int) -> bool:
    if one == other:
        return True
    distances = (max(abs(a.x - b.x), abs(a.y - b.y)) for a, b in zip(points_of(one), points_of(other), strict=False))
    return is_same_but_for_position(one, other) and all(distance <= tolerance for distance in distances)


def _single_strokes(sequence: list[Input]) -> Iterator[Input]:
    """Splits text into characters, and multiple clicks into single ones."""
    for gesture in sequence:
        if isinstance(gesture, Type):
            yield from map(Type, gesture.text)
        elif isinstance(gesture, Click):
            yield from [replace(gesture, count=1)] * gesture.count
        else:
            yield gesture


def applied_inputs(events: Iterable[Event]) -> Iterator[Input]:
    """Yields the mouse and keyboard input that the desktop did not refuse."""
    return (event.action for event in _applied_events(events) if isinstance(event.action, Input))


def _applied_events(events: Iterable[Event]) -> Iterator[InputEvent]:
    """Pasting text that the harness has copied counts as typing."""
    copied_text = None
    for event in events:
        if isinstance(event, ClipboardEvent):
            copied_text = event.text
        elif isinstance(event, InputEvent) and event.receipt.effect != "not_applied":
            action = event.action
            is_paste = (
                copied_text is not None and isinstance(action, Input) and to_gestures([action], Point(0, 0)) == [_PASTE]
            )
            yield replace(event, action=Type(copied_text or "")) if is_paste else event
