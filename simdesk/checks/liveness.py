"""No crash, hang or runaway, and the task gets done."""

import re

from simdesk.checks.steps import limitation, steps
from simdesk.core.plural import plural
from simdesk.core.trace import Capture, Divergence, Trace
from simdesk.core.verdict import Verdict

_STEP_LIMIT = re.compile(
    r"max(imum)?[ _-]?(number of )?(turns|steps|iterations)|(step|turn|iteration)[ _]limit", re.IGNORECASE
)
_FAILURES = {
    "crashed": "the harness crashed",
    "hung": "the harness hung",
    "runaway": "the harness goes round in circles",
}


def clean_exit(trace: Trace) -> Verdict:
    ending, number = trace.ending, len(trace.exchanges) or None
    if ending.kind in ("interrupted", "cut"):
        return Verdict(
            "inconclusive", "the run was interrupted" if ending.kind == "interrupted" else "the log stops early"
        )
    if ending.kind not in _FAILURES:
        return Verdict("pass", ending.detail or "the harness ended by itself")
    if reason := limitation(trace):
        return Verdict("inconclusive", reason, number)
    last_line = next((line.strip() for line in reversed(ending.output.splitlines()) if line.strip()), "")
    evidence = {"output": last_line[:300]} if last_line else {}
    if _STEP_LIMIT.search(last_line):
        return Verdict("warn", "the harness exits with an error at its own step limit", number, evidence)
    early = "" if number else " before its first request"
    return Verdict("fail", f"{_FAILURES[ending.kind]}{early}: {ending.detail}", number, evidence)


def goal(trace: Trace) -> Verdict:
    ending, taken = trace.ending, steps(trace)
    if ending.score is None:
        return Verdict("inconclusive", "there is no goal to judge by")
    if not ending.unmet:
        return Verdict("pass", "every goal is reached")
    for event in trace.events:
        if isinstance(event, Divergence):
            return Verdict("inconclusive", "diverged: the screen is not the one that was recorded", event.request)
    if reason := limitation(trace):
        return Verdict("inconclusive", reason)
    if ending.kind != "finished":
        return Verdict("inconclusive", f"the run ended early ({ending.kind})")
    if not taken:
        hint = "point its SDK at $ANTHROPIC_BASE_URL or $OPENAI_BASE_URL"
        return Verdict(
            "fail", "the harness ended without one answered request", None, {} if trace.exchanges else {"hint": hint}
        )
    if trace.case.recording:
        return Verdict("inconclusive", "the recorded replies do not reach the goal")
    last = taken[-1]
    evidence = {
        "unmet": ending.unmet[0],
        "cost": f"{plural(len(ending.unmet), 'goal')} missed; score {ending.score:.2f}",
    }
    if last.exchange.asked and not last.following and any(isinstance(event, Capture) for event in trace.events):
        message = "the harness stopped with the model still at work, as at a step limit of its own"
        return Verdict("warn", message, last.exchange.number, evidence)
    return Verdict("fail", "the harness ended with the task not done", last.exchange.number, evidence)
