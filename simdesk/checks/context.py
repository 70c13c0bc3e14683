"""Checks what requests hold: the task and the user's messages stay, old calls are unchanged, and images are bounded.

The checks `context.frame` and `context.image` are in `screenshots`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from simdesk.checks import causes
from simdesk.checks.cache_breaks import changed_entries
from simdesk.checks.comparison import ROUNDING_PIXELS, compare_gestures, is_same_but_for_position
from simdesk.checks.details import alteration_detail, history_position_detail
from simdesk.checks.exemptions import fired_faults, unrecognised_summary_reason
from simdesk.checks.gestures import to_gestures
from simdesk.checks.log_evidence import NOT_EXERCISED
from simdesk.checks.steps import Step, steps
from simdesk.checks.unsupported import unsupported_before
from simdesk.core.computer.actions import Action, Input, Type, Unknown
from simdesk.core.computer.geometry import Point
from simdesk.core.llm.conversation import Message, Request, Text, request_contains
from simdesk.core.llm.descriptions import describe_actions, describe_difference
from simdesk.core.llm.exchange import Exchange
from simdesk.core.text import plural, quoted, tag_of
from simdesk.core.trace.events import Trace, UserMessage
from simdesk.core.trace.history import histories, requests_containing
from simdesk.core.trace.verdict import Detail, Verdict

_MANY_IMAGES = 50
"""Without a budget for images, this many in one request give a warning."""
_MIN_REQUESTS_TO_ACCUMULATE = _MANY_IMAGES / 2
"""The warning is about images that accumulate, so a run with fewer requests than this does not get it."""


class _RequiredText(NamedTuple):
    """Text that must stay in the context: what verdicts call it, and their causes when it is lost."""

    name: str
    dropped_cause: str
    omitted_by_summary_cause: str


_TASK = _RequiredText("the task", causes.TASK_DROPPED, causes.TASK_OMITTED_BY_SUMMARY)
_USER_MESSAGE = _RequiredText("what the user said", causes.USER_MESSAGE_DROPPED, causes.USER_MESSAGE_OMITTED_BY_SUMMARY)


def task(trace: Trace) -> Iterator[Verdict]:
    """Checks that every request that drives the computer holds the task."""
    task_text, driving = trace.case.scenario.task, _driving_exchanges(trace)
    # If the task was inferred from a log's first request, that request alone proves nothing.
    min_requests = 2 if "task" in trace.lacks else 1
    if trace.is_log and task_text and len(driving) < min_requests:
        yield Verdict("inconclusive", NOT_EXERCISED)
    elif not task_text:
        yield Verdict("inconclusive", "the log does not say what the task was")
    elif not driving:
        yield Verdict("inconclusive", "no request was answered")
    elif lacking := _without_phrase(driving, task_text, trace):
        number = lacking[0].number
        evidence = {"task": quoted(task_text), "cost": f"{plural(len(lacking), 'request')} without it"}
        if "task" in trace.lacks:
            message = "the first request's last text is later dropped, but the log does not say that it was the task"
            yield Verdict("inconclusive", message, number, evidence)
            return
        was_sent_at_first = lacking[0] is not driving[0]
        if was_sent_at_first:
            yield _judge_loss(_TASK, number, evidence, trace)
            return
        evidence["hint"] = "a command gets the task as {task} in its arguments, and as $SIMDESK_TASK"
        if trace.case.recording:
            message = "the harness sent a task other than the recorded one"
            yield Verdict("warn", message, number, evidence, cause=causes.TASK_DIFFERS_FROM_RECORDING)
        else:
            yield Verdict("fail", "the task never reaches the model", number, evidence, cause=causes.TASK_NEVER_SENT)
    yield Verdict("pass", "every request holds the task")


def _without_phrase(exchanges: list[Exchange], phrase: str, trace: Trace) -> list[Exchange]:
    containing = requests_containing(phrase, trace)
    return [exchange for exchange in exchanges if exchange.number not in containing]


def words(trace: Trace) -> Iterator[Verdict]:
    """Checks that a user's message, once sent to the model, stays in every later request of that conversation."""
    driving = _driving_exchanges(trace)
    for text in dict.fromkeys(event.text for event in trace.of(UserMessage)):
        containing = requests_containing(text, trace)
        first = next((exchange for exchange in driving if exchange.number in containing), None)
        if not first:
            continue
        later = [
            exchange
            for exchange in driving
            if exchange.number > first.number and exchange.conversation == first.conversation
        ]
        if lacking := [exchange for exchange in later if exchange.number not in containing]:
            evidence = {"said": quoted(text), "cost": f"{plural(len(lacking), 'request')} without it"}
            yield _judge_loss(_USER_MESSAGE, lacking[0].number, evidence, trace)
    yield Verdict("pass", "nothing that the user said is forgotten")


def _driving_exchanges(trace: Trace) -> list[Exchange]:
    """Returns the answered exchanges that drive the computer.

    If some requests have a computer tool, those without one are left out, since they may be a planner's.
    """
    # `aside` marks a side call, and `dialect` is empty for a request without a computer tool that simdesk knows.
    answered = [exchange for exchange in trace.answered if not exchange.aside]
    return [exchange for exchange in answered if exchange.dialect] or answered


def _judge_loss(lost: _RequiredText, number: int, evidence: dict[str, str], trace: Trace) -> Verdict:
    """Returns the verdict on text that request `number` no longer holds."""
    # Any earlier side call is taken to be a request for a summary.
    was_summarised = any(exchange.aside and exchange.number < number for exchange in trace.exchanges)
    if reason := unrecognised_summary_reason(trace) or unsupported_before(trace, number):
        return Verdict("inconclusive", reason, number)
    if was_summarised and trace.is_log:
        return Verdict("inconclusive", f"a real model's summary may hold {lost.name} in other words", number)
    if was_summarised and {"poor-summary", "empty-reply"}.intersection(fired_faults(trace)):
        message = f"{lost.name} is lost when a summary leaves it out"
        return Verdict("warn", message, number, evidence, cause=lost.omitted_by_summary_cause)
    detail = Detail("after a summary" if was_summarised else "without a summary")
    message = f"{lost.name} is dropped from the context"
    return Verdict("fail", message, number, evidence, cause=lost.dropped_cause, detail=detail)


def history(trace: Trace) -> Iterator[Verdict]:
    """Checks that later requests repeat the model's calls and the user's messages as they first were."""
    complete = [step for step in steps(trace) if not step.is_incomplete]
    served = {call.call_id: (call.actions, step) for step in complete for call in step.exchange.asked}
    user_texts = [event.text for event in trace.of(UserMessage)]
    for exchange in trace.exchanges:
        # `retold` lists the earlier calls that this request's history shows with other actions than were asked for.
        for call in exchange.retold:
            original, step = served.get(call.call_id, ((), None))
            if original and step and (verdict := _judge_repeated_call(original, call.actions, step)):
                evidence = {
                    "asked": describe_actions(original),
                    "resent": describe_actions(call.actions),
                    "cost": "the model sees a history of actions that it never asked for",
                }
                yield replace(verdict, request=exchange.number, evidence=evidence)
        if user_texts and exchange.rewrite:
            was, now = (entry and entry.block for entry in changed_entries(exchange, trace))
            if (
                isinstance(was, Text)
                and isinstance(now, Text)
                and any(_is_rewrapped(text, was, now) for text in user_texts)
            ):
                message = "a message from the user is reformatted in the history after it has been sent"
                yield Verdict(
                    "warn", message, exchange.number, describe_difference(was, now), cause=causes.USER_MESSAGE_REWRITTEN
                )
    yield Verdict("pass", "the history repeats every call unchanged")


def _judge_repeated_call(original: Sequence[Action], repeated: Sequence[Action], step: Step) -> Verdict | None:
    """Compares a call as the model made it with its copy in a later request's history.

    Shortening or redacting an old call saves tokens, and only warns. Changing its meaning fails.
    """
    if any(isinstance(action, Unknown) for action in original):
        return None
    was, now = _input_gestures(original), _input_gestures(repeated)
    if not compare_gestures(was, now, ROUNDING_PIXELS):
        return None
    # Compare again without the typed text. If the copy then has nothing that the original lacks, it was only shortened.
    difference = compare_gestures(_without_text(was), _without_text(now), ROUNDING_PIXELS)
    if not difference.done:
        return Verdict("warn", "a call is shortened or redacted in the history", cause=causes.HISTORY_CALL_SHORTENED)
    if difference.asked and is_same_but_for_position(difference.asked[0], difference.done[0]):
        message = "a call in the history has different coordinates from those that the model gave"
        moved = history_position_detail(difference.asked[0], difference.done[0], step)
        return Verdict("fail", message, cause=causes.HISTORY_CALL_MOVED, detail=moved)
    detail = alteration_detail(difference.asked[0], difference.done[0]) if difference.asked else None
    cause = f"{causes.HISTORY_CALL_ALTERED}: {tag_of(difference.done[0])}"
    return Verdict(
        "fail", "a call in the history differs from the call that the model made", cause=cause, detail=detail
    )


def _input_gestures(actions: Sequence[Action]) -> list[Input]:
    return to_gestures([action for action in actions if isinstance(action, Input)], Point(0, 0))


def _without_text(sequence: list[Input]) -> list[Input]:
    return [replace(gesture, text="") if isinstance(gesture, Type) else gesture for gesture in sequence]


def _is_rewrapped(text: str, was: Text, now: Text) -> bool:
    """Whether both blocks hold `text`, and one holds nothing else, unlike a prompt rebuilt for every request."""
    requests = (Request("", "", (Message("user", (block,)),)) for block in (was, now))
    one_is_bare = text.strip() in (was.text.strip(), now.text.strip())
    return all(request_contains(request, text) for request in requests) and one_is_bare


def growth(trace: Trace) -> Iterator[Verdict]:
    """Checks the number of images in each request against the user's budget, or else against `_MANY_IMAGES`."""
    budget = trace.case.settings.budget.images
    counts = {sent.exchange.number: sent.image_count for sent in histories(trace)}
    most = max(counts.values(), default=0)
    if budget is not None and most > budget:
        first = next(number for number, count in counts.items() if count > budget)
        message = f"a request holds {plural(most, 'image')}, and the budget is {budget}"
        yield Verdict("fail", message, first, cause=causes.OVER_IMAGE_BUDGET, detail=Detail("images", amount=most))
    elif budget is None and most >= _MANY_IMAGES and len(counts) >= _MIN_REQUESTS_TO_ACCUMULATE:
        first = next(number for number, count in counts.items() if count >= _MANY_IMAGES)
        message = f"images accumulate in the history, up to {most} in one request"
        evidence = {"cost": "every request pays for all of them, until one is too large for the vendor"}
        yield Verdict("warn", message, first, evidence, cause=causes.TOO_MANY_IMAGES)
    yield Verdict("pass", f"a request holds at most {plural(most, 'image')}")
