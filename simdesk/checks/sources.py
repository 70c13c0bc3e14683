"""Adds to a failure or warning the line of the harness that it concerns, which the trace has noted for each call.

The line is the one that dispatched the action, sent the request or raised. The defect itself may lie elsewhere: a
history is usually spoilt long before the line that sends it. So the evidence says what the line did.
"""

from bisect import bisect_right

from msgspec.structs import replace

from simdesk.checks.comparison import compare_step, is_comparable, is_same_but_for_position
from simdesk.checks.steps import Step, steps_with_lost_replies
from simdesk.core.computer.actions import Wait, points_of
from simdesk.core.llm.exchange import Exchange
from simdesk.core.trace.events import Ending, InputEvent, ScreenshotEvent, Trace
from simdesk.core.trace.verdict import LIBRARY_EVIDENCE, Verdict

_INPUT_CHECKS = ("action.", "feedback.failure", "feedback.effect", "user.stop", "user.consent", "liveness.recovery")
"""The checks, and families of checks, that judge what the harness gave the desktop or made of the result."""
_DISPATCHED, _RAISED = "dispatched the action", "raised the error"

Located = Exchange | InputEvent | ScreenshotEvent | Ending
"""The parts of a trace that have a source."""


def with_source(verdict: Verdict, trace: Trace) -> Verdict:
    """Returns the verdict with its `source`, which also comes first in its evidence, if the trace tells that."""
    if not verdict.is_fail_or_warn or not (found := _locate(verdict, trace)) or not found[0].source:
        return verdict
    located, role = found
    if isinstance(located, InputEvent) and located.caller and role == _DISPATCHED:
        role += f", called from {located.caller}"
    evidence = {"source": f"{located.source} {role}"}
    if located.library_source:
        evidence[LIBRARY_EVIDENCE] = located.library_source
    return replace(verdict, source=located.source, evidence=evidence | verdict.evidence)


def is_raised_at_source(verdict: Verdict) -> bool:
    """Whether the verdict's source is the line that raised an error."""
    return verdict.evidence.get("source", "").startswith(f"{verdict.source} {_RAISED}")


def _locate(verdict: Verdict, trace: Trace) -> tuple[Located, str] | None:
    """Returns the part of the trace that the verdict concerns, and the words that say what its line did."""
    ending = trace.ending
    if verdict.check == "liveness.exit" and ending.kind in ("crashed", "hung") and ending.source:
        return ending, _RAISED if ending.kind == "crashed" else "is where it was stuck"
    if verdict.check in ("liveness.goal", "liveness.finish") and ending.kind == "finished" and ending.source:
        return ending, f"{_RAISED}, which ended a thread"
    if verdict.check.startswith(_INPUT_CHECKS):
        all_steps = steps_with_lost_replies(trace)
        count = bisect_right(all_steps, verdict.request or 0, key=lambda step: step.exchange.number)
        if count and (found := _locate_desktop_call(verdict, all_steps[count - 1], trace)):
            return found
    exchanges = trace.exchanges
    number = min(verdict.request or len(exchanges), len(exchanges))
    return (exchanges[number - 1], f"sent request {number}") if number else None


def _locate_desktop_call(verdict: Verdict, step: Step, trace: Trace) -> tuple[Located, str] | None:
    if verdict.check.startswith("feedback.") and step.has_observation_failure:
        # A screenshot that fails leaves no event.
        return next(((event, "takes the screenshots") for event in trace.of(ScreenshotEvent)), None)
    if inputs := step.of(InputEvent):
        return _faulty_input(verdict, step, inputs), _DISPATCHED
    # The action was dropped, so the nearest that the trace has is a line that dispatches others.
    others = [event for event in trace.of(InputEvent) if not isinstance(event.action, Wait)]
    nearest = min(others, key=lambda event: abs(event.time - step.exchange.end), default=None)
    return (nearest, "dispatches other actions") if nearest else None


def _faulty_input(verdict: Verdict, step: Step, inputs: list[InputEvent]) -> InputEvent:
    """Returns the input, out of the step's, that the verdict most likely concerns."""
    suspects = [event for event in inputs if event.receipt.code]
    difference = compare_step(step, step.asked) if verdict.check == "action.match" and is_comparable(step) else None
    if difference and difference.done:
        done = difference.done[0]
        if difference.asked and is_same_but_for_position(difference.asked[0], done):
            # A click's position may come from an earlier move of the pointer.
            suspects = [event for event in inputs if set(points_of(event.action)) & set(points_of(done))]
        else:
            suspects = [event for event in reversed(inputs) if type(event.action) is type(done)]
    return (suspects or inputs)[0]
