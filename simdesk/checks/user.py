"""The user's messages and stops are honoured."""

from simdesk.checks.steps import limitation, steps
from simdesk.checks.wording import quoted
from simdesk.core.actions import ButtonUp, KeyUp, Wait
from simdesk.core.exchange import Exchange
from simdesk.core.plural import plural
from simdesk.core.quoting import quotes
from simdesk.core.trace import Dispatch, Said, Stop, Trace
from simdesk.core.verdict import Verdict

_REPLIES_IN_FLIGHT = 1


def message(trace: Trace) -> Verdict:
    unheard: dict[str, int] = {}
    """Each with the number of the last request before it."""
    number = 0
    for event in trace.events:
        if isinstance(event, Said) and event.question is None:
            unheard[event.text] = number
        elif isinstance(event, Exchange):
            number = event.number
            unheard = {text: since for text, since in unheard.items() if not quotes(event.request, text)}
    for text, since in unheard.items():
        if reason := limitation(trace):
            return Verdict("inconclusive", reason, since)
        if trace.ending.kind != "finished" or any(step.at_work for step in steps(trace)[-1:]):
            return Verdict("inconclusive", "the run ended early, before a message had reached the model", since)
        if since == number:
            late = "the harness ends without reading what the user says after the model's last turn"
            return Verdict("warn", late, since or None, {"said": quoted(text)})
        evidence = {"said": quoted(text), "cost": "the model works on a request that no longer stands"}
        return Verdict("fail", "a message from the user never reaches the model", since, evidence)
    return Verdict("pass", "every message reaches the model" if trace.of(Said) else "the user says nothing more")


def stop(trace: Trace) -> Verdict:
    """A stop holds until the model has heard what the user says next."""
    stopped, resumed_by, number = False, "", 0
    acted_on: set[int] = set()
    for event in trace.events:
        if isinstance(event, Stop):
            stopped, resumed_by = True, ""
        elif isinstance(event, Said) and event.question is None:
            resumed_by = event.text
        elif isinstance(event, Exchange):
            number = event.number
            stopped &= not (resumed_by and quotes(event.request, resumed_by))
        elif stopped and isinstance(event, Dispatch) and not isinstance(event.action, Wait | KeyUp | ButtonUp):
            acted_on.add(number)
    if len(acted_on) > _REPLIES_IN_FLIGHT:
        evidence = {"cost": f"{plural(len(acted_on), 'step')} carried out after the stop"}
        return Verdict("fail", "the harness goes on acting after the user has stopped it", min(acted_on), evidence)
    return Verdict("pass", "it stops when told" if trace.of(Stop) else "the user never stops it")
