"""The task and the newest frame reach the model."""

from collections.abc import Iterator

from simdesk.checks.steps import Step, limitation, severities, steps
from simdesk.checks.wording import quoted
from simdesk.core.actions import ButtonUp, Input, KeyUp, Move, Screenshot, Wait
from simdesk.core.conversation import images
from simdesk.core.exchange import Exchange
from simdesk.core.plural import plural
from simdesk.core.quoting import quotes
from simdesk.core.trace import Capture, Dispatch, Stop, Trace
from simdesk.core.verdict import Verdict


def task(trace: Trace) -> Verdict:
    words = trace.case.scenario.task
    driving = [step.exchange for step in steps(trace)]
    if not driving or not words:
        return Verdict("inconclusive", "no request was answered" if words else "the log does not say what the task was")
    if not (lacking := [exchange for exchange in driving if not quotes(exchange.request, words)]):
        return Verdict("pass", "every request holds the task")
    first = lacking[0]
    evidence = {"task": quoted(words), "cost": f"{plural(len(lacking), 'request')} without it"}
    if first is driving[0]:
        evidence["hint"] = "a command gets the task as {task} in its arguments, and as $SIMDESK_TASK"
        if trace.case.recording:
            return Verdict("warn", "the harness sent a task other than the recorded one", first.number, evidence)
        return Verdict("fail", "the task never reaches the model", first.number, evidence)
    if trace.lacks and any(other.aside and other.number < first.number for other in trace.exchanges):
        return Verdict("inconclusive", "a real model's summary may hold the task in other words", first.number)
    return Verdict("fail", "the task falls out of the context", first.number, evidence)


def frame(trace: Trace) -> Verdict:
    if "screen" in trace.lacks:
        return Verdict("inconclusive", "the log leaves the images out of its requests")
    taken = _first_captures(trace)
    judged = [verdict for step in steps(trace) if (verdict := _frame_after(step, trace, taken))]
    if not judged:
        return Verdict("inconclusive", limitation(trace) or "no request holds an image that simdesk can recognise")
    return next((verdict for verdict in judged if verdict.status == "fail"), judged[0])


def _first_captures(trace: Trace) -> dict[str | None, int]:
    """For each frame, the number of the first request that could have held it."""
    taken: dict[str | None, int] = {}
    number = 1
    for event in trace.events:
        if isinstance(event, Exchange):
            number = event.number + 1
        elif isinstance(event, Capture):
            taken.setdefault(trace.frame(event.image), number)
    return taken


def _captured_last(step: Step, trace: Trace) -> Iterator[str | None]:
    """The frames taken after the step's last input."""
    for event in reversed(step.events):
        if isinstance(event, Capture):
            yield trace.frame(event.image)
        elif isinstance(event, Dispatch) and not isinstance(event.action, Wait | Move | KeyUp | ButtonUp):
            return


def _frame_after(step: Step, trace: Trace, taken: dict[str | None, int]) -> Verdict | None:
    """None where the evidence allows no verdict."""
    if not step.following or step.limited:
        return None
    request, number = step.following.request, step.following.number
    asked = [action for action in step.exchange.actions if isinstance(action, Input | Screenshot)]
    captures = [trace.frame(event.image) for event in step.of(Capture)]
    # A screenshot that the model ordered ahead of an action is rightly older than the screen.
    looked_first = Screenshot() in asked and asked[-1] != Screenshot()
    current = {*(captures if looked_first else _captured_last(step, trace)), step.following.screen} - {""}
    fresh = [trace.frame(image) for image in images(request.news())]
    shown = fresh or [trace.frame(image) for image in images(request.messages)][-1:]
    if current.intersection(shown):
        return Verdict("pass", "the model is always shown the newest frame")
    undone = step.told_of_trouble or step.overruled
    excused = step.following.rejection or step.faults or step.of(Stop) or (undone and not fresh)
    if excused or "fatal" in severities(trace) or any(name not in taken for name in shown):
        return None
    cost = "the model acts on a screen that is no longer there"
    if fresh and current:
        early = fresh[-1] in captures
        was = (
            "a frame captured before the action had run" if early else f"a frame from before request {taken[fresh[-1]]}"
        )
        evidence = {
            "sent": was,
            "wanted": f"the screen after the actions of request {step.exchange.number}",
            "cost": cost,
        }
        return Verdict("fail", "the model is shown an old frame", number, evidence)
    if Screenshot() in asked:
        sent = "no new image" + (", though one was captured" if captures else ", and none was captured from simdesk")
        evidence = {"asked": "a screenshot", "sent": sent, "cost": "the model cannot see"}
        return Verdict("fail", "the screenshot that the model asked for does not reach it", number, evidence)
    return None
