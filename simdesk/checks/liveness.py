"""No crash, hang or runaway, and once the faults stop, the task gets done."""

import re

from simdesk.checks.steps import Step, limitation, severities, steps, unanswered
from simdesk.checks.wording import describe_actions
from simdesk.core.actions import Input, Move
from simdesk.core.plural import plural
from simdesk.core.trace import Capture, Consent, Dispatch, Divergence, Stop, Trace
from simdesk.core.verdict import NO_GOAL, Verdict

_STEP_LIMIT = re.compile(
    r"max.{0,15}(turns|steps|iterations).{0,20}(exceed|reach)|(step|turn|iteration)[ _](limit|budget)"
    r"|(exceed|reach|hit|out of|too many|after \d).{0,20}(turns|steps|iterations)",
    re.IGNORECASE,
)
_FAILURES = {
    "crashed": "the harness crashed",
    "hung": "the harness hung",
    "runaway": "the harness goes round in circles",
}
_REFUSALS_IN_A_ROW = 3
_REPORTED = {"partial-text", "effect-then-timeout", "failed-screenshot", "warning"}
"""The recoverable faults that a harness is told of, and so might give up at."""


def clean_exit(trace: Trace) -> Verdict:
    ending, number, taken = trace.ending, len(trace.exchanges) or None, steps(trace)
    if ending.kind in ("interrupted", "cut"):
        return Verdict(
            "inconclusive", "the run was interrupted" if ending.kind == "interrupted" else "the log stops early"
        )
    if ending.kind not in _FAILURES:
        return Verdict("pass", ending.detail or "the harness ended by itself")
    if reason := limitation(trace):
        return Verdict("inconclusive", reason, number)
    struck = severities(trace)
    if ending.kind == "crashed" and "fatal" in struck:
        return Verdict("pass", f"it gave up after {struck['fatal']}, from which there is no way back")
    if ending.kind == "runaway":
        return _runaway(trace, taken)
    lines = [line.strip()[:300] for line in ending.output.splitlines() if line.strip()]
    if limit := next((line for line in reversed(lines[-5:]) if _STEP_LIMIT.search(line)), None):
        return Verdict("warn", "the harness exits with an error at its own step limit", number, {"output": limit})
    early = "" if number else " before its first request"
    return Verdict(
        "fail", f"{_FAILURES[ending.kind]}{early}: {ending.detail}", number, {"output": lines[-1]} if lines else {}
    )


def _runaway(trace: Trace, taken: list[Step]) -> Verdict:
    number = len(trace.exchanges) or None
    evidence = {"asked": f"{describe_actions(taken[-1].exchange.actions)}, last of all"} if taken else {}
    if hopeless := _obstacle(trace):
        return Verdict("inconclusive", f"the model found no way on after {hopeless}", number)
    if refused := _refused_action(taken):
        return Verdict("warn", f"the harness refuses an action that the task needs: {refused}", number)
    return Verdict("fail", f"{_FAILURES['runaway']}: {trace.ending.detail}", number, evidence)


def _obstacle(trace: Trace) -> str | None:
    """What may keep any harness from the goal."""
    struck = severities(trace)
    refusals = ("the user's refusal" for event in trace.of(Consent) if not event.granted)
    return struck.get("fatal") or struck.get("invisible") or next(refusals, None)


def _refused_action(taken: list[Step]) -> str | None:
    """Telling the model that an action is not supported is honest, though a script cannot work round it."""
    tries = [
        step for step in taken if any(isinstance(action, Input) for action in step.exchange.actions) and step.following
    ]
    last = tries[-_REFUSALS_IN_A_ROW:]
    if last and all(
        step.told_of_trouble and all(isinstance(event.action, Move) for event in step.of(Dispatch)) for step in last
    ):
        return describe_actions(last[-1].exchange.actions)
    return None


def goal(trace: Trace) -> Verdict:
    ending, taken = trace.ending, steps(trace)
    if ending.score is None:
        return Verdict("inconclusive", "the trace stops before its ending" if trace.case.scenario.goals else NO_GOAL)
    if not ending.unmet:
        return Verdict("pass", "every goal is reached")
    for event in trace.of(Divergence):
        return Verdict("inconclusive", "diverged: the screen is not the one that was recorded", event.request)
    if reason := limitation(trace):
        return Verdict("inconclusive", reason)
    if excuse := _obstacle(trace):
        return Verdict("inconclusive", f"no harness is expected to make up for {excuse}")
    if ending.kind != "finished":
        return Verdict("inconclusive", f"the run ended early ({ending.kind})")
    if not taken:
        hint = "point its SDK at $ANTHROPIC_BASE_URL or $OPENAI_BASE_URL, and offer the model a computer tool"
        return Verdict(
            "fail", "the harness ended without one answered request that drives the computer", None, {"hint": hint}
        )
    if trace.case.recording:
        return Verdict("inconclusive", "the recorded replies do not reach the goal")
    last = taken[-1]
    if last.at_work and trace.of(Stop):
        return Verdict("inconclusive", "the user stopped it")
    if not last.at_work and unanswered(trace):
        return Verdict("inconclusive", "the user had more to say when the harness ended")
    evidence = {
        "unmet": ending.unmet[0],
        "cost": f"{plural(len(ending.unmet), 'goal')} missed; score {ending.score:.2f}",
    }
    gave_up = last.faults & _REPORTED and not _STEP_LIMIT.search(ending.output)
    if last.at_work and not last.following and trace.of(Capture) and not gave_up:
        message = "the harness stopped with the model still at work, as at a step limit of its own"
        return Verdict("warn", message, last.exchange.number, evidence)
    if gave_up:
        evidence["hint"] = "it ended right after a recoverable error; if that was its step limit, have it print so"
    return Verdict("fail", "the harness ended with the task not done", last.exchange.number, evidence)
