"""Finds the events in a run that exempt the harness from blame, such as injected faults and a user's refusal."""

from collections import defaultdict
from itertools import chain, takewhile

from simdesk.checks.steps import steps
from simdesk.core.llm.exchange import Exchange
from simdesk.core.scenario.faults import FAULT_KINDS
from simdesk.core.trace.events import Consent, FaultInjected, InputEvent, Trace, UserMessage

DRIVER_LOSS_FAULTS = {"dead-driver", "revoked-permission", "unauthorised-device"}
"""After one of these faults the harness cannot use the desktop again."""
MAX_OBEYED_RETRY_AFTER = 60
"""In seconds. Beyond it the official SDKs disagree: by vendor and version they wait, give up, or ignore the header."""


def fired_faults(trace: Trace) -> list[str]:
    """Returns the kind of each fault, in order, once for every time that it fired."""
    # Some checks ask at every step, so the list is cached on the trace.
    if (key := ("fired_faults", len(trace.events))) not in trace.memo:
        trace.memo[key] = [event.fault.kind for event in trace.of(FaultInjected) if event.fault.kind in FAULT_KINDS]
    return [*trace.memo[key]]


def fired_faults_by_request(trace: Trace) -> dict[int, set[str]]:
    """Maps a request's number to the kinds of fault that fired at it, or at the desktop before the next request."""
    if (key := ("fired_faults_by_request", len(trace.events))) not in trace.memo:
        trace.memo[key] = defaultdict(set)
        number = 0
        for event in trace.events:
            if isinstance(event, Exchange):
                number = event.number
            elif isinstance(event, FaultInjected):
                trace.memo[key][number].add(event.fault.kind)
    kinds: dict[int, set[str]] = trace.memo[key]
    return kinds


def fired_error_faults(trace: Trace) -> list[str]:
    """Returns the fired faults that are setbacks: they gave the harness an error, or a reply that it cannot use."""
    return [kind for kind in fired_faults(trace) if FAULT_KINDS[kind].causes_error]


def reason_to_give_up(trace: Trace) -> str | None:
    """Names what entitled the harness to end with an error, if anything did.

    Every harness limits its attempts somewhere, so it only has to overcome a single recoverable setback.
    """
    fatal_faults = (kind for kind in fired_faults(trace) if FAULT_KINDS[kind].severity == "fatal")
    refusals = ("the user's refusal" for event in trace.of(Consent) if not event.granted)
    long_waits = (
        "a retry-after of over a minute"
        for exchange in trace.exchanges
        if (exchange.retry_after or 0) > MAX_OBEYED_RETRY_AFTER
    )
    count = len(fired_error_faults(trace))
    return next(chain(fatal_faults, refusals, long_waits), f"{count} setbacks" if count > 1 else None)


def obstacle_to_goal(trace: Trace) -> str | None:
    """Names what may have kept even a correct harness from the goal, if anything did."""
    # An "invisible" fault is one that a harness cannot notice.
    invisible_faults = (kind for kind in fired_faults(trace) if FAULT_KINDS[kind].severity == "invisible")
    return reason_to_give_up(trace) or next(invisible_faults, None) or _fault_before_uncaptured_input(trace)


def _fault_before_uncaptured_input(trace: Trace) -> str | None:
    """Returns the last fault before a captured program first got input that its capture does not hold.

    A captured program is a real application that simdesk replays, so it can only respond to input that was recorded.
    """
    last_fault = None
    for event in trace.events:
        if isinstance(event, FaultInjected):
            last_fault = event.fault.kind
        elif isinstance(event, InputEvent) and event.receipt.code == "NOT_CAPTURED":
            return last_fault
    return None


def unrecognised_summary_reason(trace: Trace) -> str | None:
    """Returns a reason and advice if simdesk may have answered a request for a summary with an action.

    The sign of that is a reply that the harness discards, followed by a shorter history.
    """
    for step in steps(trace):
        if (
            step.is_discarded
            and step.next_exchange
            and len(step.next_exchange.request.messages) < len(step.exchange.request.messages)
        ):
            return (
                f"request {step.exchange.number} may have asked for a summary, in words that simdesk does not know; "
                "send the summariser's request without tools, or with tool_choice none"
            )
    return None


def unanswered_message(trace: Trace) -> UserMessage | None:
    """Returns what the user said after the last request. A single-turn harness may rightly have exited by then."""
    last_events = takewhile(lambda event: not isinstance(event, Exchange), reversed(trace.events))
    return next((event for event in last_events if isinstance(event, UserMessage) and event.question is None), None)
