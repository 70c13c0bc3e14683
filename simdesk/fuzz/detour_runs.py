"""Reads from a trace what has become of its faults: which detours fired, with what, and where the run ended."""

from collections import Counter
from typing import NamedTuple

from simdesk.core.llm.exchange import Exchange
from simdesk.core.scenario.faults import Detour, Fault, FaultPort
from simdesk.core.trace.events import FaultInjected, Trace


class DetourRun(NamedTuple):
    """A detour that has fired."""

    detour: Detour
    request: int
    fired_kinds: set[str]
    """The kinds of those of its own faults that have fired."""
    calls: dict[FaultPort, int]
    """The calls that the harness has made to each port before its next request."""


def detour_runs(trace: Trace) -> list[DetourRun]:
    runs: list[DetourRun] = []
    number = 0
    for event in trace.events:
        if isinstance(event, Exchange):
            number = event.number
        elif isinstance(event, FaultInjected):
            if isinstance(fault := event.planned_fault, Detour):
                runs.append(DetourRun(fault, number, set(), dict(trace.calls_by_request.get(number, Counter()))))
            elif runs and any(own.kind == fault.kind for own in runs[-1].detour.faults):
                runs[-1].fired_kinds.add(fault.kind)
    return runs


def fault_at_end(trace: Trace) -> Fault | None:
    """Returns the case's last fault to fire, if the harness has taken no further reply after it."""
    planned, last = set(trace.case.all_faults), None
    is_followed = False
    for event in trace.events:
        if isinstance(event, FaultInjected):
            # Any other fault is a detour's own.
            last = event.planned_fault if event.planned_fault in planned else last
            is_followed = False
        elif isinstance(event, Exchange) and event.reply and not event.aside:
            is_followed = True
    return None if is_followed else last
