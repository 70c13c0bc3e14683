"""Judges how long steps take on the virtual clock: a wait must last as asked, and no other step may stall."""

from collections.abc import Iterator

from simdesk.checks import causes
from simdesk.checks.steps import Step, steps
from simdesk.core.computer.actions import Action, Press, Scroll, Type, Wait
from simdesk.core.llm.descriptions import action_name, describe_actions
from simdesk.core.trace.events import Consent, Trace, Unsupported
from simdesk.core.trace.verdict import Detail, Status, Verdict

_DEFAULT_WAIT = Wait().seconds
"""A wait without a duration is decoded as this many seconds, so only longer waits are timed."""
_MIN_DURATION_FACTOR, _MAX_DURATION_FACTOR = 0.5, 50
"""A step with waits or held keys may last between these multiples of the time that was asked for."""
_SHORTEST_LIMIT = 10
"""A harness may cap a longer wait at this many seconds."""
_STALL_WARNING_SECONDS, _STALL_FAILURE_SECONDS = 10, 45
"""How much longer than its actions need a step may take."""
_SECONDS_PER_ACTION, _SECONDS_PER_STROKE, _SECONDS_PER_UNTIMED_WAIT = 5, 0.25, 30


def judge_duration(step: Step, trace: Trace) -> Verdict | None:
    """Returns a verdict if the step's waits and held keys took far less or far more time than asked."""
    timed = [action for action in step.asked if isinstance(action, Wait | Press) and action.seconds > _DEFAULT_WAIT]
    if not timed or not step.next_exchange or trace.is_log:
        return None
    if step.told == "error" or step.user_intervened or step.desktop_faults:
        return None
    asked_seconds = sum(action.seconds for action in timed)
    elapsed = step.next_exchange.time - step.exchange.end
    # `idle` is real time, which the harness may have spent in a wait that the virtual clock did not see.
    is_long_enough = elapsed + step.next_exchange.idle >= _MIN_DURATION_FACTOR * min(asked_seconds, _SHORTEST_LIMIT)
    is_too_long = elapsed > _MAX_DURATION_FACTOR * asked_seconds
    # The harness may have told the model that it has cut the time short.
    if not is_too_long and (is_long_enough or step.told != "nothing"):
        return None
    evidence = {"asked": describe_actions(timed), "done": f"the whole step took {elapsed:g} s"}
    if isinstance(timed[0], Wait):
        subject, cause = "a wait", causes.WRONG_WAIT_DURATION
    else:
        subject, cause = "a held key", causes.WRONG_HOLD_DURATION
    return Verdict("fail", f"{subject} does not last as long as the model asked", evidence=evidence, cause=cause)


def stall(trace: Trace) -> Iterator[Verdict]:
    """Checks that no step takes many seconds longer than its actions need, unless something has gone wrong in it."""
    for step in [] if trace.is_log else steps(trace):
        following = step.next_exchange
        if not following or following.number > step.exchange.number + 1 or not _should_be_prompt(step):
            continue
        elapsed = following.time - step.exchange.end
        if (excess := elapsed - sum(map(_seconds_needed, step.asked))) >= _STALL_WARNING_SECONDS:
            status: Status = "fail" if excess >= _STALL_FAILURE_SECONDS else "warn"
            evidence = {"asked": describe_actions(step.asked), "cost": f"{elapsed:.0f} s until the next request"}
            evidence["hint"] = "look for a long sleep, or for a wait that ends only at its timeout"
            detail = Detail(action_name(step.asked[-1]))
            message = "a step stalls for many seconds"
            yield Verdict(status, message, step.exchange.number, evidence, cause=causes.STEP_STALLS, detail=detail)
    yield Verdict("pass", "no step stalls")


def _should_be_prompt(step: Step) -> bool:
    """False if the harness may have been backing off, or waiting for its user, for the desktop or for a program."""
    has_trouble = step.is_incomplete or step.is_spoilt or step.desktop_faults or step.driver_failed
    waits_for_others = step.user_intervened or step.runs_a_program or any([*step.of(Consent), *step.of(Unsupported)])
    return step.asks_for_action and step.calls_only_the_computer and not (has_trouble or waits_for_others)


def _seconds_needed(action: Action) -> float:
    """Returns a generous time for an action, with its screenshot. `judge_duration` is stricter about long waits."""
    match action:
        case Wait(seconds, timed):
            own = 2 * seconds if timed else _SECONDS_PER_UNTIMED_WAIT
        case Press(_, repeat, seconds):
            own = repeat * (2 * seconds + _SECONDS_PER_STROKE)
        case Type(text):
            own = len(text) * _SECONDS_PER_STROKE
        case Scroll(_, right, down):
            own = (abs(right) + abs(down)) * _SECONDS_PER_STROKE
        case _:
            own = 0
    return own + _SECONDS_PER_ACTION
