"""A trace as a case whose model is the trace's own replies."""

from msgspec.structs import replace

from simdesk.core.case import Case, Recording, Take
from simdesk.core.exchange import Exchange
from simdesk.core.faults import KINDS
from simdesk.core.trace import Capture, Trace


def recorded_case(trace: Trace) -> Case:
    """A trace that has no desktop of its own gets its screenshots for one."""
    filmed = not trace.case.scenario.windows
    takes: list[Take] = []
    images: dict[str, bytes] = {}
    for event in trace.events:
        if isinstance(event, Exchange) and event.reply and not event.aside:
            takes.append(Take(event.reply, event.asked, event.space, event.screen))
        elif isinstance(event, Capture) and filmed and event.image.key in trace.gallery.data:
            images[event.image.key] = trace.gallery.data[event.image.key]
            if takes:
                takes[-1] = replace(takes[-1], screenshots=(*takes[-1].screenshots, event.image.key))
    scenario = replace(trace.case.scenario, faults=())
    faults = tuple(fault for fault in trace.case.all_faults if not KINDS[fault.kind].in_reply)
    recording = Recording(tuple(takes), next(iter(images), ""), images)
    return replace(trace.case, scenario=scenario, faults=faults, detours=(), recording=recording)
