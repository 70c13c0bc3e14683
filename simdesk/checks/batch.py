"""Judges a reply with several calls or actions part by part: what runs after a failure, and what the model is told."""

import re
from collections.abc import Iterator

from simdesk.checks import causes
from simdesk.checks.calls import Part, parts_of
from simdesk.checks.steps import Step, steps
from simdesk.core.computer.actions import Unknown
from simdesk.core.llm.conversation import texts_in
from simdesk.core.llm.descriptions import describe_actions
from simdesk.core.text import quoted, tag_of
from simdesk.core.trace.events import InputEvent, Trace, UserStop
from simdesk.core.trace.verdict import Status, Verdict

_MENTIONS_THE_REST = re.compile(r"remaining|subsequent|further|later|following|\brest\b|other (call|action)s", re.I)
_ADMITS_AN_EFFECT = re.compile(
    r"\b(may|might|whether|partial\w*|partly|but|already|ran|worked)\b"
    r"|(?<!not )(?<!n't )(?<!not be )(?<!nothing was )\b(done|succe\w+|completed|performed|executed|carried out)\b",
    re.IGNORECASE,
)
"""Matches words with which an error message says that something has, or may have, taken effect."""
_TELLS_PROGRESS = re.compile(
    r"\d|\b(first|second|third|earlier|previous|before|after|so far|some|ok)\b|click|typ|press|scroll|drag|mov", re.I
)
"""Matches words that may say how far a list of actions has got."""


def order(trace: Trace) -> Iterator[Verdict]:
    """Checks that no part of a reply runs after an earlier one has failed. This check only warns."""
    for step in steps(trace):
        parts = parts_of(step) if step.driver_failed or step.call_corrupted else []
        failed = next((index for index, part in enumerate(parts) if part.state in ("failed", "malformed")), len(parts))
        if later := [action for part in parts[failed:] if part.state == "done" for action in part.actions]:
            evidence = {"failed": _describe(parts[failed]), "done": describe_actions(later)}
            evidence["cost"] = "the later actions were planned for a screen that the failed one was to bring about"
            message = "a batch carries on after one of its calls has failed"
            yield Verdict("warn", message, step.exchange.number, evidence, cause=causes.BATCH_CONTINUES_AFTER_FAILURE)
    yield Verdict("pass", "no batch carries on after a failure")


def _describe(part: Part) -> str:
    reasons = [action.reason for action in part.actions if isinstance(action, Unknown)]
    return reasons[0] if reasons else describe_actions(part.actions)


def unreported_parts(step: Step) -> Iterator[Verdict]:
    """Yields a verdict for each call that did not work, and whose own result says nothing of that."""
    if len(step.exchange.asked) < 2 or step.is_discarded or not (step.told == "error" or step.call_corrupted):
        return
    speaks_for_the_rest = _MENTIONS_THE_REST.search(" ".join(texts_in(step.news)))
    for part in parts_of(step):
        if part.state in ("done", "passive") or step.told_about(part.call_id) != "nothing":
            continue
        if part.state == "undone" and not speaks_for_the_rest:
            message = "a call is not carried out, and is answered as if it had been"
            cause = f"{causes.CALL_OF_BATCH_DROPPED}: {tag_of(part.actions[0])}"
        elif part.state == "failed" and not speaks_for_the_rest:
            message, cause = "an action fails, and the model is not told", causes.FAILED_ACTION_NOT_REPORTED
        elif part.state == "malformed" and step.call_corrupted:
            message = "a call that cannot be carried out is answered as if it had succeeded"
            cause = causes.MALFORMED_CALL_NOT_REPORTED
        else:
            continue
        told = quoted(text) if (text := step.result_text(part.call_id)) else "nothing of this call"
        evidence = {"asked": _describe(part), "told": told, "cost": "the model goes on as if it had worked"}
        yield Verdict("fail" if step.has_history else "warn", message, step.exchange.number, evidence, cause=cause)


def judge_error_for_all(step: Step) -> Verdict | None:
    """Returns a verdict if a part that has worked is reported with the error of a later part, or with a stop."""
    if not (step.driver_failed or step.of(UserStop) or step.call_corrupted) or step.has_observation_failure:
        return None
    parts = parts_of(step)
    is_one_call = len(step.exchange.asked) == 1
    for part in _certainly_done(parts, step):
        text = step.result_text(part.call_id)
        if step.told_about(part.call_id, result_only=True) != "error" or _ADMITS_AN_EFFECT.search(text):
            continue
        if is_one_call and (all(each.state == "done" for each in parts) or _tells_progress(text, step)):
            return None
        evidence = {"done": describe_actions(part.actions), "told": quoted(text)}
        evidence["cost"] = "the model will do it a second time"
        # Words in another language may well say what has been done.
        status: Status = "fail" if text.isascii() else "warn"
        message = "an action of a batch has worked, and the model is told only that the batch failed or was stopped"
        return Verdict(status, message, step.exchange.number, evidence, cause=causes.ONE_ERROR_FOR_WHOLE_BATCH)
    return None


def _tells_progress(text: str, step: Step) -> bool:
    for event in step.of(InputEvent):
        text = text.replace(event.receipt.message, "")
    return bool(_TELLS_PROGRESS.search(text))


def _certainly_done(parts: list[Part], step: Step) -> list[Part]:
    """Returns the parts that the harness knows to have worked. A stop may have cut in on the one that was under way."""
    if stops := step.of(UserStop):
        before_stop = {id(event) for event in step.events[: step.events.index(stops[0])]}
        parts = [part for part in parts if any(id(event) in before_stop for event in part.events)][:-1]
    return [part for part in parts if part.state == "done"]
