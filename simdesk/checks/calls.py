"""Works out what became of each part of a reply that asks for several things, so that each is judged on its own.

The parts are the reply's calls. If it has one call with a list of actions, they are those actions.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from simdesk.checks.comparison import HARMLESS_ACTIONS, compare_step, is_comparable
from simdesk.checks.steps import Step
from simdesk.core.computer.actions import Action, Input, Move, Scroll, Unknown
from simdesk.core.trace.events import ClipboardEvent, Event, InputEvent

_MAX_EVENTS = 100
"""A step with more input than this is not divided, since the search takes time that grows with the square."""


class Part(NamedTuple):
    call_id: str
    actions: tuple[Action, ...]
    state: Literal["done", "failed", "undone", "malformed", "passive"]
    """A part has "failed" if the desktop reported an error for it. A "passive" one asks for no input."""
    events: Sequence[Event] = ()


def parts_of(step: Step) -> list[Part]:
    """Returns the parts in order. There are none if the reply has only one, or if the input cannot be assigned."""
    calls = step.exchange.asked
    if len(step.asked) < 2 or step.is_incomplete or not is_comparable(step):
        return []
    if len(calls) > 1:
        groups = [(call.call_id, call.actions) for call in calls]
    else:
        groups = [(calls[0].call_id, (action,)) for action in step.asked]
    remaining = [event for event in step.events if isinstance(event, ClipboardEvent) or _is_input(event)]
    if len(remaining) > _MAX_EVENTS:
        return []
    parts: list[Part] = []
    for call_id, actions in groups:
        if parts and isinstance(parts[-1].actions[-1], Scroll) and isinstance(actions[0], Scroll):
            # Nothing shows at which notch of the wheel the second scroll begins.
            return []
        parts.append(part := _next_part(step, call_id, actions, remaining))
        if part.state == "undone" and remaining and all(isinstance(action, Move) for action in actions):
            # The pointer may have been moved, but to the wrong place.
            return []
        remaining = remaining[len(part.events) :]
    return [] if compare_step(step, [], remaining).done else parts


def _is_input(event: Event) -> bool:
    return isinstance(event, InputEvent) and isinstance(event.action, Input)


def _next_part(step: Step, call_id: str, actions: tuple[Action, ...], events: Sequence[Event]) -> Part:
    """Returns the part with those of `events`, from their start, that belong to it."""
    if any(isinstance(action, Unknown) for action in actions):
        return Part(call_id, actions, "malformed")
    if not any(isinstance(action, Input) for action in actions):
        return Part(call_id, actions, "passive")
    for end in range(1, len(events) + 1):
        if not compare_step(step, actions, events[:end]):
            while isinstance(actions[-1], Scroll) and isinstance(_action_at(events, end), Scroll):
                end += 1
            errors = (event.receipt for event in events[:end] if isinstance(event, InputEvent) and event.receipt.code)
            # A refused input that the harness has sent again is no failure.
            has_failed = any(receipt.effect != "not_applied" for receipt in errors)
            return Part(call_id, actions, "failed" if has_failed else "done", events[:end])
    for end, event in enumerate(events, 1):
        if isinstance(event, InputEvent) and event.receipt.code:
            difference = compare_step(step, actions, events[: end - 1])
            if difference.only_omits:
                return Part(call_id, actions, "failed", events[: _end_of_failure(events, end)])
            break
    return Part(call_id, actions, "undone")


def _action_at(events: Sequence[Event], index: int) -> object:
    return getattr(events[index], "action", None) if index < len(events) else None


def _end_of_failure(events: Sequence[Event], end: int) -> int:
    """Extends a failed part over the releases with which the harness tidies up."""
    while isinstance(_action_at(events, end), HARMLESS_ACTIONS[1:]):
        end += 1
    return end
