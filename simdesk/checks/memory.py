"""Checks that requests tell the model what it has done so far, be it as its own replies or as a log in other words."""

import re
from collections.abc import Iterator
from itertools import pairwise

from simdesk.checks import causes
from simdesk.checks.exemptions import fired_faults_by_request
from simdesk.checks.steps import Step, steps
from simdesk.core.llm.conversation import Call, Message, Request, Text, texts_in
from simdesk.core.llm.descriptions import describe_actions
from simdesk.core.llm.exchange import Exchange
from simdesk.core.trace.events import Trace
from simdesk.core.trace.verdict import Status, Verdict

_NAMES_AN_ACTION = re.compile(r"click|typ|key|press|scroll|drag|mov|mouse|pyautogui|\d+\D{1,8}\d+", re.IGNORECASE)
_FULL_CONTEXT_FAULTS = {"overflow", "full-context", "bad-request"}
_MIN_STEPS_WITHOUT_MEMORY = 3
_COST = "the model cannot know what it has tried, and may do it again"


def actions(trace: Trace) -> Iterator[Verdict]:
    """Checks that the request after each action says something of that action."""
    all_steps = steps(trace)
    opening_lines = _lines(all_steps[0].exchange.request) if all_steps else set()
    judged = [pair for pair in pairwise(all_steps) if _should_be_remembered(*pair, trace)]
    forgotten = [
        (step, following.exchange)
        for step, following in judged
        if not _is_remembered(step, following.exchange.request, opening_lines)
    ]
    if forgotten and (forgotten[0][0].has_history or len(forgotten) >= _MIN_STEPS_WITHOUT_MEMORY):
        step, following = forgotten[0]
        yield _verdict(step, following, is_always=len(forgotten) == len(judged) > 1, trace=trace)
    yield Verdict("pass", "the model is told what it has done")


def _should_be_remembered(step: Step, following: Step, trace: Trace) -> bool:
    """Whether the step gave input, and nothing since entitles the harness to replace or restart its history."""
    if not (step.asks_for_input and step.done) or step.user_intervened or step.is_incomplete:
        return False
    between = trace.exchanges[step.exchange.number : following.exchange.number - 1] if _has_gap(step, following) else []
    if any(exchange.aside or exchange.rejection for exchange in between) or step.exchange.edits:
        return False
    faults = fired_faults_by_request(trace)
    numbers = range(step.exchange.number, following.exchange.number)
    return all(_FULL_CONTEXT_FAULTS.isdisjoint(faults.get(number, ())) for number in numbers)


def _has_gap(step: Step, following: Step) -> bool:
    return following.exchange.number > step.exchange.number + 1


def _lines(request: Request) -> set[str]:
    return {line for text in texts_in(request.sections()) for line in text.splitlines()}


def _last_reply(request: Request) -> list[Message]:
    """Returns the assistant's messages that come directly before what is new to the model."""
    end = start = len(request.messages) - len(request.messages_since_reply())
    while start and request.messages[start - 1].role == "assistant":
        start -= 1
    return [*request.messages[start:end]]


def _is_remembered(step: Step, request: Request, opening_lines: set[str]) -> bool:
    assert step.exchange.reply
    blocks = step.exchange.reply.blocks
    has_calls = Call in map(type, blocks)
    last_reply = _last_reply(request)
    is_new = last_reply != _last_reply(step.exchange.request) or len(request.messages) > len(
        step.exchange.request.messages
    )
    if last_reply and is_new and (not has_calls or any(Call in map(type, each.blocks) for each in last_reply)):
        return True
    if any(block in message.blocks for message in request.messages for block in blocks if isinstance(block, Call)):
        return True
    # The harness may keep a log in its own words. The model's remark beside a call is no record of that call.
    remarks = {block.text for block in blocks if isinstance(block, Text)}
    # A harness may add a turn of its own for a request that has failed since.
    has_failed_since = step.next_exchange is not None and step.next_exchange.failed
    replies = [each for each in request.messages if each.role == "assistant"] if has_failed_since else last_reply
    if not has_calls and not remarks.isdisjoint(texts_in(replies)):
        return True
    lines = _lines(request) - opening_lines - (_lines(step.exchange.request) if step.has_history else set())
    is_logged = any(map(_NAMES_AN_ACTION.search, lines - remarks if step.has_history else lines))
    return is_logged or (step.has_history and _repeats_a_logged_action(step, request, opening_lines))


def _repeats_a_logged_action(step: Step, request: Request, opening_lines: set[str]) -> bool:
    """Whether the request has a log of actions, to which a step that repeats an earlier action adds no new line."""
    others = [message for message in request.messages if message.role != "assistant"]
    has_calls = any(Call in map(type, message.blocks) for message in request.messages)
    lines = {line for text in texts_in(others) for line in text.splitlines()} - opening_lines
    return not has_calls and any(map(_NAMES_AN_ACTION.search, lines))


def _verdict(step: Step, following: Exchange, is_always: bool, trace: Trace) -> Verdict:
    evidence = {"done": describe_actions(step.asked), "cost": _COST}
    status: Status = "fail"
    if not step.has_history:
        status = "warn"
        message, cause = "no request tells the model what it has done so far", causes.NO_MEMORY_OF_ACTIONS
    elif is_always or _last_reply(following.request):
        message, cause = "the model's own action is missing from the history", causes.ACTION_MISSING_FROM_HISTORY
    else:
        had_setback = following.number > step.exchange.number + 1 or step.desktop_faults or step.told == "error"
        status = "fail" if had_setback else "warn"
        when = " after an error" if had_setback else ""
        message, cause = f"the task is restarted from nothing{when}", causes.TASK_RESTARTED
    return Verdict("warn" if trace.is_log else status, message, following.number, evidence, cause=cause)
