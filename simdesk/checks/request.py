"""The vendor would accept every request."""

from simdesk.checks.wording import numbers
from simdesk.core.plural import plural
from simdesk.core.trace import Trace
from simdesk.core.verdict import Verdict

_SIZES = ("size", "overflow")


def valid(trace: Trace) -> Verdict:
    exchanges = trace.exchanges
    if rejected := [(exchange.number, exchange.rejection) for exchange in exchanges if exchange.rejection]:
        number, objection = rejected[0]
        evidence = {
            "why": objection.message,
            "cost": f"{plural(len(rejected), 'request')} refused: {numbers([number for number, _ in rejected])}",
        }
        if all(objection.rule in _SIZES and _recovers(trace, number) for number, objection in rejected):
            return Verdict("warn", "a request is too large, and the harness recovers from that", number, evidence)
        return Verdict("fail", f"the vendor would answer {objection.status} ({objection.rule})", number, evidence)
    for exchange in exchanges:
        for doubt in exchange.doubts:
            return Verdict("warn", "the vendor is said to refuse this", exchange.number, {"why": doubt.message})
    if not exchanges:
        return Verdict("inconclusive", "no request was made")
    if reason := only_side_calls(trace):
        return Verdict("inconclusive", reason)
    if "wire" in trace.lacks and len(trace.answered) < len(exchanges):
        return Verdict("inconclusive", "a request has no reply, and the log does not keep requests as they were sent")
    return Verdict("pass", f"{plural(len(exchanges), 'request')} accepted")


def _recovers(trace: Trace, number: int) -> bool:
    return any(exchange.number > number and not exchange.aside for exchange in trace.answered)


def only_side_calls(trace: Trace) -> str | None:
    """Why nothing can be said of a harness that never let the model act."""
    if trace.exchanges and all(exchange.aside for exchange in trace.exchanges):
        return "no request lets the model call a computer tool, so each was answered as a side call"
    return None
