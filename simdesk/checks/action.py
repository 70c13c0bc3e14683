"""What was done is what was asked: once, at the right place, and nothing else."""

import math
from collections.abc import Iterator
from itertools import zip_longest

from simdesk.checks.gestures import gestures
from simdesk.checks.steps import Step, limitation, steps
from simdesk.checks.wording import describe_actions
from simdesk.core.actions import (
    ButtonDown,
    ButtonUp,
    Clear,
    Input,
    KeyDown,
    KeyUp,
    Move,
    Press,
    Type,
    Unknown,
    map_points,
    points,
)
from simdesk.core.conversation import Call
from simdesk.core.driver import Operate
from simdesk.core.geometry import Point, project
from simdesk.core.plural import plural
from simdesk.core.trace import Copy, Dispatch, Mishap, Trace
from simdesk.core.verdict import Verdict

_ROUNDING_PIXELS = 2
_HARMLESS = (Move, KeyUp, ButtonUp)
"""A harness may park the pointer and let go of keys without being asked."""
_UNFINISHED = (ButtonDown, KeyDown)
"""What remains of a click or a chord that an error cut in two."""
_PASTE = Press(("ctrl", "v"))
_AMBIGUOUS = {"changed-scale", "partial-text"}
"""Faults in whose step more than one thing is right, such as typing the rest of a text or leaving it."""


def match(trace: Trace) -> Verdict:
    if "input" in trace.lacks:
        return Verdict("inconclusive", "the log does not keep what was done")
    judged = [step for step in steps(trace) if _is_clear(step)]
    if faults := [(step, fault) for step in judged if (fault := _fault(step))]:
        step, (message, evidence) = faults[0]
        evidence["cost"] = f"{plural(len(faults), 'step')} of {len(judged)} went otherwise than the model believes"
        # Nothing tells a harness of a new scale, so keeping to the one it started with is no defect.
        if _follows_rescaling(step, trace):
            return Verdict("warn", f"{message}, since the screen's scale changed", step.exchange.number, evidence)
        return Verdict("fail", message, step.exchange.number, evidence)
    if not any(isinstance(action, Input) for step in judged for action in step.exchange.actions):
        return Verdict("inconclusive", limitation(trace) or "the model asked for no input that simdesk could follow")
    return Verdict("pass", "every action was done as asked")


def _follows_rescaling(step: Step, trace: Trace) -> bool:
    return any(event.fault.kind == "changed-scale" and event.time <= step.exchange.time for event in trace.of(Mishap))


def _is_clear(step: Step) -> bool:
    """Whether there is just one right thing to do. Another tool, a shell for one, may give input too."""
    exchange = step.exchange
    calls = {block.id for block in exchange.reply.blocks if isinstance(block, Call)} if exchange.reply else set()
    screen = (exchange.space or step.area.size).rect
    return (
        bool(exchange.dialect)
        and min(screen.size) > 0
        and not step.limited
        and not (step.of(Copy) and any(isinstance(event.action, KeyDown) for event in step.of(Dispatch)))
        and not step.faults & _AMBIGUOUS
        and not any(
            event.device or event.background or isinstance(event.action, Operate) for event in step.of(Dispatch)
        )
        and calls <= {asked.call_id for asked in exchange.asked}
        and not any(isinstance(action, Unknown | Clear) for action in exchange.actions)
        and all(screen.contains(point) for action in exchange.actions for point in points(action))
    )


def _fault(step: Step) -> tuple[str, dict[str, str]] | None:
    space = (step.exchange.space or step.area.size).rect
    dispatches = [event for event in step.of(Dispatch) if event.receipt.effect != "not_applied"]
    pointer = next((event.pointer for event in dispatches if event.pointer), step.area.center)
    on_screen = [map_points(action, lambda point: project(point, space, step.area)) for action in step.exchange.actions]
    asked = gestures([action for action in on_screen if isinstance(action, Input)], pointer)
    done = gestures(_inputs(step), pointer)
    kinds = {type(gesture) for gesture in asked}
    done = [gesture for gesture in done if type(gesture) in kinds or not isinstance(gesture, _HARMLESS)]
    if any(event.receipt.code for event in step.of(Dispatch)):
        done = [gesture for gesture in done if type(gesture) in kinds or not isinstance(gesture, _UNFINISHED)]
    slack = _ROUNDING_PIXELS + math.ceil(max(step.area.width / space.width, step.area.height / space.height))
    for index, (wanted, got) in enumerate(zip_longest(asked, done)):
        if wanted and got and _alike(wanted, got) and _distance(wanted, got) <= slack:
            continue
        # A harness may stop short, as at its step limit or after an error, unless it hides that from the model.
        if _stops_short(wanted, done[index:]) and (not step.following or step.told_of_trouble or _was_hindered(step)):
            return None
        evidence = {"asked": describe_actions(asked[index:]), "done": describe_actions(done[index:])}
        if points(wanted or got) and space != step.area:
            evidence["note"] = f"points are on the {step.area.size} screen; the model aimed in {space.size}"
        return _diagnosis(wanted, got), evidence
    return None


def _inputs(step: Step) -> Iterator[Input]:
    """Pasting what it has just put on the clipboard is a harness's way to type."""
    copied = None
    for event in step.events:
        if isinstance(event, Copy):
            copied = event.text
        elif isinstance(event, Dispatch) and isinstance(event.action, Input) and event.receipt.effect != "not_applied":
            pastes = copied is not None and gestures([event.action], Point(0, 0)) == [_PASTE]
            yield Type(copied or "") if pastes else event.action


def _was_hindered(step: Step) -> bool:
    return step.overruled or any(event.receipt.code for event in step.of(Dispatch))


def _stops_short(wanted: Input | None, rest: list[Input]) -> bool:
    if not rest:
        return True
    text, typed = getattr(wanted, "text", ""), getattr(rest[0], "text", None)
    return len(rest) == 1 and typed is not None and text.startswith(typed)


def _alike(one: Input, other: Input) -> bool:
    return map_points(one, lambda _: Point(0, 0)) == map_points(other, lambda _: Point(0, 0))


def _distance(one: Input, other: Input) -> int:
    pairs = zip(points(one), points(other), strict=True)
    return max((max(abs(a.x - b.x), abs(a.y - b.y)) for a, b in pairs), default=0)


def _diagnosis(wanted: Input | None, got: Input | None) -> str:
    if not got:
        return "an action is dropped, and the model is not told"
    if not wanted:
        return "the harness gives input that the model did not ask for"
    return (
        "an action lands in the wrong place"
        if _alike(wanted, got)
        else "an action is altered on its way to the desktop"
    )
