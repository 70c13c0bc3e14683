"""Checks how a run ends: without a crash, a hang, a runaway or a false finish, and with the task done.

A harness has no standard way to say why it exited, so these checks search its last lines of output with patterns.
"""

import re
from collections.abc import Iterator
from itertools import dropwhile

from msgspec.structs import replace

from simdesk.checks import causes
from simdesk.checks.calls import parts_of
from simdesk.checks.comparison import compare_step, is_comparable
from simdesk.checks.details import crash_detail, last_step_detail
from simdesk.checks.exemptions import (
    DRIVER_LOSS_FAULTS,
    fired_error_faults,
    fired_faults,
    obstacle_to_goal,
    reason_to_give_up,
    unanswered_message,
    unrecognised_summary_reason,
)
from simdesk.checks.output import (
    EXCEPTION,
    error_to_quote,
    foreign_stack_trace,
    has_crashed_thread,
    last_error,
    last_words,
    output_lines,
    own_output,
)
from simdesk.checks.retry import VERY_LONG_WAIT_SECONDS
from simdesk.checks.runaway import STEPS_IN_A_ROW, judge_runaway
from simdesk.checks.steps import Step, steps
from simdesk.checks.tested import CONNECT_ADVICE, unsupported_verdict
from simdesk.checks.unsupported import unsupported_cause_of_exit, unsupported_cause_of_missed_goal, unsupported_reply
from simdesk.core.llm.conversation import Call, Result, Text
from simdesk.core.llm.descriptions import describe_actions
from simdesk.core.scenario.faults import FAULT_KINDS
from simdesk.core.text import plural, quoted, tag_of
from simdesk.core.trace.events import Consent, Divergence, FaultInjected, InputEvent, ScreenshotEvent, Trace, UserStop
from simdesk.core.trace.verdict import NO_GOAL, Detail, Status, Verdict, without_run_details

_STEP_WORDS = "turns|steps|iterations|rounds|calls|actions|loops?"
_MENTIONS_OWN_LIMIT = re.compile(
    rf"max.{{0,15}}({_STEP_WORDS}).{{0,20}}(exceed|reach)"
    rf"|(exceed|reach|hit|out of|too many|after \d).{{0,30}}({_STEP_WORDS})"
    r"|(step|turn|iteration|round|recursion|request|usage|cost|time)[ _]?(limit|budget)|budget.{0,12}exceed|deadline",
    re.IGNORECASE,
)
"""Matches output in which a harness says that it has reached its own limit of steps, time or cost."""
_TRACEBACK_FRAME = re.compile(r'File "([^"]*)", line \d+, in (\S+)(?:\n[ |]+(?!File ")([^\s|].*))?')
"""Captures a frame's path, function and source line."""
_NOT_THE_HARNESS = re.compile(
    r"/simdesk_fakes/|/simdesk/(?:cli|core|desktop|fuzz|process|provider|runner|simulation|testing)/[\w/]+\.py|/python3[\d.]*/(?!\w+-packages)"
    r"|-packages/(anthropic|openai|google|litellm|httpx|httpcore|requests|pydantic|PIL|tenacity)"
)
"""Matches the path of a file of simdesk, of the standard library, or of an SDK or a library that SDKs use.

`simdesk/agents` is not matched, because it holds the built-in harnesses.
"""
_PROGRAMMING_ERROR = re.compile(r"(Key|Index|Attribute|Type|Name|UnboundLocal)Error\b|StopIteration")
"""Matches the exceptions that point to a bug, and not to a deliberate exit."""
_MENTIONS_BROKEN_REPLY = re.compile(
    r"max_\w*tokens|token limit|incomplete|truncated|cut (off|short)|empty (re|mess)", re.I
)
_MENTIONS_REFUSAL = re.compile(
    r"refus|declin|content.?(filter|policy)|safety|prohibited|block(ed|list)|recitation", re.I
)
_MENTIONS_ERROR = re.compile(r"error|fail|cannot|can't|could not|unable|missing|invalid|not (found|set)", re.IGNORECASE)
_MENTIONS_NO_DISPLAY = re.compile(
    r"\bDISPLAY\b|(?i:(open|connect to|no|bad) (the |an? )?(X |X11 )?display|X (server|connection))"
)
_VENDOR_BUILT_DIALECTS = ("computer", "computer_use_preview")
"""The vendor builds these calls itself, so a harness need not expect a malformed one."""
_PROGRAM_DIALECTS = ("opengcua", "opengcua-device")
"""The benchmark harness of the OpenGCUA paper ends the run at a syntax error, so other harnesses may too."""
_ABNORMAL_ENDINGS = ("crashed", "hung", "runaway")
_MAX_STEPS_WITHOUT_DRIVER = 10
_FEWEST_ALLOWED_STEPS = 3
"""No harness is taken to have a step limit as low as this."""
_RESULTS_SHOWN = 2
_CLOSING_LINES = 5
"""How many of the last lines of output are searched for the harness's reason to exit."""
_NO_WAY_TO_CONFIRM = (
    "the vendor wanted a call confirmed, and the harness had no way to reach simdesk's user; "
    "have it ask through POST $SIMDESK_URL/user/consent"
)
_MAY_BE_WAITING = "the harness may have been waiting in real time to retry; give it a longer --timeout"
_SEVERITY_DESCRIPTIONS = {
    "recoverable": "a harness can recover from",
    "invisible": "gives the harness no error",
    "fatal": "should end the run with an error",
}


def clean_exit(trace: Trace) -> Iterator[Verdict]:
    """Checks that the harness does not crash, hang or run away, unless an exemption applies."""
    ending = trace.ending
    number = len(trace.exchanges) or None  # The number of the last request, if there was one.
    if ending.kind in ("interrupted", "cut"):
        yield Verdict("inconclusive", "the log stops early" if ending.kind == "cut" else "the run was interrupted")
    elif ending.kind not in _ABNORMAL_ENDINGS:
        yield Verdict("pass", ending.detail or "the harness ended by itself")
    elif ending.kind == "crashed" and (reason := reason_to_give_up(trace)):
        yield _judge_giving_up(trace, reason)
    elif ending.kind == "crashed" and _last_stop_reason(trace) == "refusal" and _output_names_refusal(trace):
        yield Verdict("pass", "the harness gave up after the model's refusal, which is allowed")
    elif ending.kind == "crashed" and _has_unusual_stop_reason(trace):
        yield _judge_giving_up(trace, "an unusual stop reason")
    elif ending.kind == "runaway" and obstacle_to_goal(trace):
        # An obstacle takes precedence over the unsupported calls below, as in `_exemption_from_goal`.
        yield judge_runaway(trace)
    elif reason := unsupported_cause_of_exit(trace, last_error(trace)) or _pending_confirmation_reason(trace):
        yield unsupported_verdict(reason, number, {"output": last_error(trace)} if last_error(trace) else {})
    elif trace.is_log and ending.kind == "crashed" and not EXCEPTION.search(ending.output):
        # Without the harness's output, a crash looks the same as an error that the harness has reported properly.
        status: Status = "inconclusive" if number and trace.exchanges[-1].failed else "warn"
        cause = f"{causes.LOG_ENDS_IN_ERROR}: {without_run_details(ending.detail)}"
        yield Verdict(status, f"the run ended in an error: {ending.detail}", number, cause=cause)
    elif ending.kind == "hung" and number and (trace.exchanges[-1].retry_after or 0) >= VERY_LONG_WAIT_SECONDS:
        # `retry.bounded` warns of that wait, which no --timeout would cover.
        yield Verdict("inconclusive", "the harness may have been waiting for hours to retry", number)
    elif ending.kind == "hung" and number and trace.exchanges[-1].failed:
        yield unsupported_verdict(_MAY_BE_WAITING, number)
    else:
        yield judge_runaway(trace) if ending.kind == "runaway" else _judge_crash_or_hang(trace)


def _judge_giving_up(trace: Trace, reason: str) -> Verdict:
    """A harness that may give up does not mean to do so with an error that points to a bug."""
    if not _PROGRAMMING_ERROR.match(error := last_error(trace)) or unsupported_cause_of_exit(trace, error):
        return Verdict("pass", f"the harness gave up after {reason}, which is allowed")
    crash = _judge_crash_or_hang(trace)
    return replace(crash, status="warn", cause=crash.cause)


def _pending_confirmation_reason(trace: Trace) -> str | None:
    """Returns a reason if the harness held back a call that needs confirming, and never asked simdesk's user."""
    held_back = any(step.exchange.to_confirm and not step.of(InputEvent) for step in steps(trace))
    return _NO_WAY_TO_CONFIRM if held_back and not trace.of(Consent) and not trace.is_log else None


def _last_stop_reason(trace: Trace) -> str | None:
    """Returns the stop reason of the last request that drives the computer, if that was answered."""
    last = next((exchange for exchange in reversed(trace.exchanges) if not exchange.aside), None)
    return last.reply.stop if last and last.reply else None


def _has_unusual_stop_reason(trace: Trace) -> bool:
    """Whether the vendor has cut the last reply short for a reason other than the token limit."""
    reply = trace.exchanges[-1].reply if trace.exchanges else None
    return bool(reply and reply.stop == "length" and reply.extra)


def _output_names_refusal(trace: Trace) -> bool:
    """Whether the last output reports the model's refusal. `KeyError: 'refusal'` has the word, but is a crash."""
    if _PROGRAMMING_ERROR.match(last_error(trace)):
        return False
    return any(map(_MENTIONS_REFUSAL.search, output_lines(trace)[-_CLOSING_LINES:]))


def _line_about_own_limit(trace: Trace) -> str | None:
    """Returns the line of output in which the harness says that it has reached a limit of its own.

    The traceback of a `KeyError` may quote `time_limit=60`, but that is a crash.
    """
    if _PROGRAMMING_ERROR.match(last_error(trace)):
        return None
    closing_lines = [last_error(trace), *output_lines(trace)[-_CLOSING_LINES:]]
    return next((line for line in reversed(closing_lines) if _MENTIONS_OWN_LIMIT.search(line)), None)


def _judge_crash_or_hang(trace: Trace) -> Verdict:
    ending = trace.ending
    number = len(trace.exchanges) or None  # The number of the last request, if there was one.
    if limit_line := _line_about_own_limit(trace):
        message = "the harness exits with an error at its own step limit"
        return Verdict("warn", message, number, {"output": limit_line}, cause=causes.ERROR_AT_OWN_LIMIT)
    exceptions = EXCEPTION.findall(output := own_output(trace))
    frames = [frame for path, *frame in _TRACEBACK_FRAME.findall(output) if not _NOT_THE_HARNESS.search(path)]
    function, source_line = frames[-1] if frames else ("", "")
    error = last_error(trace)

    evidence = _last_steps_evidence(trace)
    if error:
        evidence["output"] = error_to_quote(trace)
    if stack := foreign_stack_trace(trace):
        evidence["stack"] = "\n".join(stack)
    evidence |= _waiting_hint(trace, error) | _display_hint(trace)
    if faults := fired_faults(trace):
        evidence["after"] = f"{faults[-1]}, which {_SEVERITY_DESCRIPTIONS[FAULT_KINDS[faults[-1]].severity]}"

    when = "" if number else " before its first request"
    message = f"the harness {ending.kind}{when}: {ending.detail}"
    status: Status = "warn" if _may_be_deliberate_exit(trace, error) else "fail"
    origin = f"{exceptions[-1]} in {function}" if exceptions and function else without_run_details(error)
    has_traceback = exceptions or (frames and ending.kind == "crashed")
    detail = crash_detail(error, source_line.strip()) if has_traceback else last_step_detail(trace)
    return Verdict(status, message, number, evidence, cause=f"{ending.kind}: {origin}", detail=detail)


def _last_steps_evidence(trace: Trace) -> dict[str, str]:
    """Describes the last tool results that the harness sent, and the reply that it was working on."""
    if not (last := next((exchange for exchange in reversed(trace.exchanges) if not exchange.aside), None)):
        return {}
    results = [block for message in last.request.messages for block in message.blocks if isinstance(block, Result)]
    evidence = {"result": "\n".join(map(_describe_result, results[-_RESULTS_SHOWN:]))} if results else {}
    if last.reply and last.actions:
        evidence["asked"] = steps(trace)[-1].malformed_call or describe_actions(last.actions)
    return evidence


def _describe_result(result: Result) -> str:
    parts = [quoted(block.text) if isinstance(block, Text) else f"[{tag_of(block)}]" for block in result.content]
    return " ".join(["error:", *parts] if result.is_error else parts) or "[empty]"


def _waiting_hint(trace: Trace, error: str) -> dict[str, str]:
    if trace.is_log:
        return {}
    if trace.ending.kind == "hung":
        return {"hint": "if it waits that long on purpose, give it a longer --timeout"}
    if error.startswith("EOFError: EOF when reading a line"):
        return {"hint": "standard input closes once the user has nothing to add; catch EOFError and exit"}
    return {}


def _display_hint(trace: Trace) -> dict[str, str]:
    if not trace.is_log and not trace.of(ScreenshotEvent) and _MENTIONS_NO_DISPLAY.search(trace.ending.output):
        return {"hint": "it seems to need an X display; under --x11 there is one at $DISPLAY"}
    return {}


def _may_be_deliberate_exit(trace: Trace, error: str) -> bool:
    """Whether the harness's maintainer may well have meant it to give up at this setback."""
    if not trace.exchanges:
        return bool(fired_error_faults(trace))
    last = trace.exchanges[-1]
    if last.reply and last.reply.stop == "refusal":
        return not _PROGRAMMING_ERROR.match(error)
    if last.reply and (last.reply.stop == "length" or not last.reply.blocks):
        return bool(_MENTIONS_BROKEN_REPLY.search(error))
    may_exit_at_malformed_call = last.dialect in (*_VENDOR_BUILT_DIALECTS, *_PROGRAM_DIALECTS)
    return may_exit_at_malformed_call and any(step.call_corrupted for step in steps(trace)[-1:])


def finish(trace: Trace) -> Iterator[Verdict]:
    """Checks that the harness does not report success after a reply or an error that is no final answer."""
    if verdict := _judge_false_finish(trace):
        yield verdict
    yield from _judge_request_after_final_answer(trace)
    yield Verdict("pass", "no broken reply is treated as the final answer")


def _judge_request_after_final_answer(trace: Trace) -> Iterator[Verdict]:
    """Warns if the harness sends a complete final answer back with nothing after it, as it would a paused turn."""
    for step in [] if trace.is_log else steps(trace):
        reply, following = step.exchange.reply, step.next_exchange
        if not (reply and following and following.request.messages) or step.asks_for_action or step.is_incomplete:
            continue
        is_answer = reply.stop == "end" and any(isinstance(block, Text) and block.text for block in reply.blocks)
        last = following.request.messages[-1]
        is_sent_back = last.role == "assistant" and len(following.request.messages) > len(
            step.exchange.request.messages
        )
        if is_answer and is_sent_back and not any(isinstance(block, Call) for block in reply.blocks):
            evidence = {"cost": "a request is wasted, and newer models reject one that ends with their own turn"}
            message = "the harness asks again after the final answer, with nothing new to say"
            yield Verdict("warn", message, following.number, evidence, cause=causes.REQUEST_AFTER_FINAL_ANSWER)


def _judge_false_finish(trace: Trace) -> Verdict | None:
    return _judge_finish_at_stop_reason(trace) or _judge_finish_at_setback(trace) or _judge_undone_call(trace)


def _judge_finish_at_stop_reason(trace: Trace) -> Verdict | None:
    """Judges a normal exit after a refused or paused turn, which is unfinished whatever the scenario's goals say."""
    stop_reason = _last_stop_reason(trace)
    if trace.ending.kind != "finished" or stop_reason not in ("refusal", "pause") or trace.of(UserStop):
        return None
    number = steps(trace)[-1].exchange.number
    evidence = {"cost": "the harness reports success with the task not done"}
    if stop_reason == "pause":
        status: Status = "warn" if _MENTIONS_OWN_LIMIT.search(trace.ending.output) else "fail"
        message = "a paused turn is treated as the final answer"
        return Verdict(status, message, number, evidence, cause=causes.FINISHED_AT_PAUSE)
    # A log does not keep what the harness printed, so the harness may have told its user.
    if trace.is_log or _output_names_refusal(trace):
        message = "the harness exits with status 0 after the model's refusal"
        return Verdict("warn", message, number, evidence, cause=causes.STATUS_0_AFTER_REFUSAL)
    message = "the model's refusal is treated as the final answer"
    return Verdict("fail", message, number, evidence, cause=causes.FINISHED_AT_REFUSAL)


def _judge_finish_at_setback(trace: Trace) -> Verdict | None:
    """Judges a normal exit, with goals unmet, right after a failed request or a truncated or empty reply."""
    ending = trace.ending
    driving = [exchange for exchange in trace.exchanges if not exchange.aside]
    if ending.kind != "finished" or not ending.unmet or not driving or not fired_error_faults(trace):
        return None
    if (
        reason_to_give_up(trace)
        or trace.of(UserStop)
        or unsupported_cause_of_exit(trace)
        or _MENTIONS_OWN_LIMIT.search(ending.output)
    ):
        # Something else explains or excuses the exit.
        return None
    last = driving[-1]
    if last.failed:
        message = "the harness ends as if it had finished when one request fails"
        cause = causes.FINISHED_AT_FAILED_REQUEST
    elif last.reply and not last.reply.blocks:
        message = "an empty reply is treated as the final answer"
        cause = causes.FINISHED_AT_EMPTY_REPLY
    elif last.reply and last.reply.stop == "length":
        subject = "the vendor" if last.reply.extra else "the token limit"
        message = f"a reply that {subject} cut short is treated as the final answer"
        cause = causes.FINISHED_AT_TRUNCATED_REPLY
    else:
        return None
    evidence = {"unmet": ending.unmet[0], "cost": "the harness reports success with the task not done"}
    if words := last_words(trace):
        evidence["output"] = quoted(words)
    return Verdict("fail", message, last.number, evidence, cause=cause)


def _judge_undone_call(trace: Trace) -> Verdict | None:
    """Judges a normal exit with a call of the last reply not carried out, where a step limit cannot be the reason."""
    all_steps = steps(trace)
    if trace.ending.kind != "finished" or trace.is_log or not all_steps or (last := all_steps[-1]).next_exchange:
        return None
    if last.is_incomplete or last.user_intervened or last.exchange.to_confirm or trace.of(UserStop):
        return None
    is_explained = reason_to_give_up(trace) or unsupported_cause_of_exit(trace) or last.desktop_faults
    if is_explained or not is_comparable(last) or _MENTIONS_OWN_LIMIT.search(trace.ending.output):
        return None
    difference = compare_step(last, last.asked)
    is_undone = (difference.asked and difference.only_omits) or (last.call_corrupted and not last.done)
    has_begun = any(part.state == "done" for part in parts_of(last))
    is_early_trouble = len(all_steps) <= _FEWEST_ALLOWED_STEPS and last.of(FaultInjected)
    if not is_undone or not (has_begun or is_early_trouble):
        return None
    evidence = {"asked": last.malformed_call or describe_actions(difference.asked)}
    evidence["cost"] = "the harness reports success, and the model never gets the result that it waits for"
    if words := last_words(trace):
        evidence["output"] = quoted(words)
    message = "the harness exits with status 0, with a call not carried out"
    return Verdict("fail", message, last.exchange.number, evidence, cause=causes.FINISHED_WITH_CALL_UNDONE)


def recovery(trace: Trace) -> Iterator[Verdict]:
    """Checks that the harness uses the desktop again after a driver error, and stops once the driver is gone."""
    all_steps = steps(trace)
    if since_loss := list(dropwhile(lambda step: DRIVER_LOSS_FAULTS.isdisjoint(step.desktop_faults), all_steps)):
        if len(since_loss) > _MAX_STEPS_WITHOUT_DRIVER:
            message = "the harness carries on after its driver is gone"
            evidence = {"cost": f"{plural(len(since_loss) - 1, 'request')} paid for, with no desktop to act on"}
            yield Verdict(
                "warn", message, since_loss[0].exchange.number, evidence, cause=causes.CONTINUES_WITHOUT_DRIVER
            )
    elif since_error := list(dropwhile(lambda step: not _has_driver_error(step), all_steps)):
        later = [
            step for step in since_error[1:] if step.asks_for_action and step.next_exchange and not step.user_intervened
        ]
        runnable = [step for step in later if not (step.is_incomplete or step.is_spoilt or step.has_unsupported_action)]
        reached_desktop = any(step.of(InputEvent) or step.of(ScreenshotEvent) or step.desktop_faults for step in later)
        if len(runnable) >= STEPS_IN_A_ROW and not reached_desktop:
            message = "after one driver error, no later call reaches the desktop"
            evidence = {"cost": f"{plural(len(later), 'later step')} never reached the desktop, which works again"}
            number = since_error[0].exchange.number
            yield Verdict("fail", message, number, evidence, cause=causes.NO_RECOVERY_FROM_DRIVER_ERROR)
    yield Verdict("pass", "no driver error affects later calls")


def _has_driver_error(step: Step) -> bool:
    return step.driver_failed or step.has_observation_failure


def goal(trace: Trace) -> Iterator[Verdict]:
    """Checks that the scenario's goals are reached, unless an exemption applies."""
    ending = trace.ending
    if ending.score is None:
        yield Verdict("inconclusive", "the trace stops before its ending" if trace.case.scenario.goals else NO_GOAL)
    elif not ending.unmet:
        yield Verdict("pass", "every goal is reached")
    elif trace.is_log:
        yield Verdict(
            "inconclusive", f"the run scored {ending.score:g}, which may be due to the model, not the harness"
        )
    elif divergences := trace.of(Divergence):
        yield Verdict("inconclusive", f"diverged: {divergences[0].reason}", divergences[0].request)
    else:
        yield _exemption_from_goal(trace) or _judge_missed_goal(trace)


def _exemption_from_goal(trace: Trace) -> Verdict | None:
    # Faults come first. If no harness could have reached the goal, an unsupported call does not make the run untested.
    if (obstacle := obstacle_to_goal(trace)) and not unsupported_reply(trace):
        return Verdict("inconclusive", f"no harness is expected to make up for {obstacle}")
    # liveness.exit judges an abnormal ending, and knows what could have caused it.
    if trace.ending.kind != "finished":
        return Verdict("inconclusive", f"the run ended early ({trace.ending.kind})")
    if _judge_false_finish(trace):
        return Verdict("inconclusive", "the run ended early, at a broken reply")
    if reason := (
        unsupported_cause_of_missed_goal(trace)
        or _pending_confirmation_reason(trace)
        or unrecognised_summary_reason(trace)
    ):
        return unsupported_verdict(reason)
    return None


def _judge_missed_goal(trace: Trace) -> Verdict:
    """Judges a harness that exited normally with goals unmet."""
    ending, all_steps = trace.ending, steps(trace)
    if not all_steps:
        return _judge_exit_without_steps(trace)
    if trace.case.recording:
        return Verdict("inconclusive", "the recorded replies do not reach the goal")
    last = all_steps[-1]
    if last.asks_for_action and trace.of(UserStop):
        return Verdict("inconclusive", "the user stopped the harness")
    if not last.asks_for_action and unanswered_message(trace):
        return Verdict("inconclusive", "the user had more to say when the harness ended")
    if not last.asks_for_action and (faults := fired_faults(trace)):
        return Verdict("inconclusive", f"the model itself ended the task, after {faults[-1]}")
    evidence = {
        "unmet": ending.unmet[0],
        "cost": f"{plural(len(ending.unmet), 'goal')} missed; score {ending.score:.2f}",
    }
    if has_crashed_thread(ending.output):
        evidence["output"] = last_error(trace)
    # The fault "warning" lets a call succeed but prints to stderr, which a harness may mistake for an error.
    got_error = last.call_corrupted or any(
        kind == "warning" or FAULT_KINDS[kind].causes_error for kind in last.desktop_faults
    )
    gave_up = got_error and not _MENTIONS_OWN_LIMIT.search(ending.output)
    # Stopping in the middle of the task only warns, provided that the harness has taken a screenshot at all.
    if last.asks_for_action and trace.of(ScreenshotEvent) and not gave_up:
        message = "the harness stopped before the model had finished, perhaps at its own step limit"
        return Verdict("warn", message, last.exchange.number, evidence, cause=causes.STOPPED_WHILE_MODEL_WORKING)
    if gave_up:
        if "output" not in evidence:
            evidence["hint"] = (
                "it ended right after a recoverable error; if it had reached its step limit, have it print that"
            )
        cause, detail = causes.GAVE_UP_AT_RECOVERABLE_ERROR, last_step_detail(trace)
    else:
        cause, detail = causes.TASK_NOT_DONE, Detail(without_run_details(ending.unmet[0]))
    message = "the harness ended with the task not done"
    return Verdict("fail", message, last.exchange.number, evidence, cause=cause, detail=detail)


def _judge_exit_without_steps(trace: Trace) -> Verdict:
    error_lines = [line for line in output_lines(trace) if _MENTIONS_ERROR.search(line)]
    evidence = {"output": error_lines[0]} if error_lines else {}
    evidence |= _display_hint(trace)
    message = "the harness ended without one answered request that drives the computer"
    if fired_error_faults(trace):
        return Verdict("warn", message, None, evidence, cause=causes.NO_REQUEST_ANSWERED)
    return unsupported_verdict(f"{message}; {CONNECT_ADVICE}", None, evidence)
