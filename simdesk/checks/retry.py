"""Checks that a harness's retries wait as long as the vendor asks, skip errors that are final, and come to an end.

Each check ends by yielding a pass, which counts only if it has yielded nothing worse.
"""

from collections.abc import Iterator
from itertools import groupby, pairwise, zip_longest

from simdesk.checks import causes
from simdesk.checks.exemptions import MAX_OBEYED_RETRY_AFTER
from simdesk.checks.steps import Step, steps
from simdesk.core.llm.exchange import Exchange
from simdesk.core.text import plural
from simdesk.core.trace.events import InputEvent, Trace
from simdesk.core.trace.verdict import Status, Verdict, without_run_details

_MIN_WAIT_SHARE = 0.9
"""A retry must wait at least this share of the time that `retry-after` asks for."""
_IMMEDIATE_RETRIES = 5
"""This many retries in a row without a pause give a warning."""
_FUTILE_STEPS = 12
"""This many steps in a row that can achieve nothing fail."""
VERY_LONG_WAIT_SECONDS = 3600
_FINAL_STATUSES = (400, 413)
"""After these HTTP statuses the same request can never succeed."""


def wait(trace: Trace) -> Iterator[Verdict]:
    """Checks that a retry obeys `retry-after`, and that retries back off. Logs are not judged."""
    immediate_retries = 0
    judged = [] if trace.is_log else trace.exchanges
    for previous, retry in pairwise(judged):
        waited, asked = _seconds_between(previous, retry), previous.retry_after
        # A request to another model is a fallback, not a retry.
        is_retry = previous.failed and retry.request.model == previous.request.model
        required_wait = _MIN_WAIT_SHARE * asked if asked and asked <= MAX_OBEYED_RETRY_AFTER else None
        if is_retry and required_wait is not None and waited < required_wait:
            evidence = {"asked": f"retry-after: {asked}", "waited": f"{waited:.1f} s"}
            evidence["cost"] = "a real vendor refuses it again, and the attempts run out"
            # Google's own SDK backs off without reading the wait that the error asks for.
            status: Status = "warn" if previous.request.api == "gemini" else "fail"
            message = "a retry comes sooner than the vendor asked"
            yield Verdict(status, message, retry.number, evidence, cause=causes.RETRY_TOO_SOON)
        # A pause would not help after a final error. The check `final` judges those retries.
        if is_retry and not waited and not _has_final_error(previous):
            immediate_retries += 1
        else:
            immediate_retries = 0
        if immediate_retries == _IMMEDIATE_RETRIES:
            message = f"{immediate_retries} retries in a row come without any pause"
            yield Verdict("warn", message, retry.number, cause=causes.RETRIES_WITHOUT_BACKOFF)
    yield Verdict("pass", "no retry comes too soon")


def _seconds_between(before: Exchange, after: Exchange) -> float:
    """Returns how long the harness waited between two exchanges, on the virtual clock and in real time together."""
    return round(after.time - before.end + after.idle, 3)


def _has_final_error(exchange: Exchange) -> bool:
    error = exchange.rejection or exchange.injected
    return error is not None and error.status in _FINAL_STATUSES


def final(trace: Trace) -> Iterator[Verdict]:
    """Checks that a request which got a final error is not sent again unchanged. One repeat only warns."""
    judged = trace.exchanges if any(map(_has_final_error, trace.exchanges)) else []
    for _, with_same_request in groupby(judged, lambda exchange: exchange.request):
        refused = [exchange for exchange in with_same_request if _has_final_error(exchange)]
        if len(refused) > 1 and (error := refused[0].rejection or refused[0].injected):
            evidence = {"error": f"{error.status}: {error.message}"}
            repeats = len(refused) - 1
            evidence["cost"] = f"{plural(repeats, 'attempt')} that cannot succeed"
            status: Status = "fail" if repeats > 1 else "warn"
            message = "a request is sent again unchanged, after an error that no retry can fix"
            yield Verdict(status, message, refused[1].number, evidence, cause=causes.FINAL_ERROR_RETRIED)
    yield Verdict("pass", "no final error is retried")


def bounded(trace: Trace) -> Iterator[Verdict]:
    """Checks that the harness does not retry for ever, wait for hours, or keep sending futile requests."""
    exchanges, ending = trace.exchanges, trace.ending
    # simdesk stopped the run at one of its limits (a runaway) while the requests were still failing.
    if ending.kind == "runaway" and exchanges and exchanges[-1].failed:
        evidence = {"cost": "during an outage the user sees a frozen agent, and no error"}
        cause = f"{causes.ENDLESS_RETRIES}: {without_run_details(ending.detail)}"
        yield Verdict("fail", f"the retries never end: {ending.detail}", len(exchanges), evidence, cause=cause)
    for exchange, retry in zip_longest(exchanges, exchanges[1:]):
        asked = exchange.retry_after or 0
        if asked < VERY_LONG_WAIT_SECONDS:
            continue
        # The last exchange has no retry. A harness that hung after it is taken to be still waiting.
        has_waited = _seconds_between(exchange, retry) >= VERY_LONG_WAIT_SECONDS if retry else ending.kind == "hung"
        if has_waited:
            message = "the harness waits for an hour or more to retry, instead of reporting the error"
            evidence = {"asked": f"retry-after: {asked}", "cost": "the user sees a frozen agent, and no error"}
            yield Verdict("warn", message, exchange.number, evidence, cause=causes.WAITS_FOR_HOURS)
    # In a log that does not keep the desktop's input, every step would seem to have done nothing.
    judged = [] if "input" in trace.lacks else steps(trace)
    for problem, group in groupby(judged, _why_futile):
        if problem and len(streak := list(group)) >= _FUTILE_STEPS:
            message, cause = problem
            evidence = {
                "cost": f"{plural(len(streak), 'request')} paid for, with nothing done and nothing told to the model"
            }
            yield Verdict("fail", message, streak[0].exchange.number, evidence, cause=cause)
    yield Verdict("pass", "nothing is retried endlessly")


def _why_futile(step: Step) -> tuple[str, str] | None:
    """Returns a message and a cause if the step gave no input, and its next request cannot get a better reply."""
    if not step.next_exchange or step.of(InputEvent) or step.has_unsupported_action:
        return None
    if step.next_exchange.request == step.exchange.request:
        return "the same request is sent over and over", causes.SAME_REQUEST_REPEATED
    reply_is_empty = step.exchange.reply and not step.exchange.reply.blocks
    if reply_is_empty and step.told == "nothing":
        message = "one empty reply follows another, and the harness neither corrects the model nor stops"
        return message, causes.EMPTY_REPLIES_IGNORED
    return None
