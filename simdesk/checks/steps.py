"""A trace cut into steps: what one reply asked, what was then done, and what the model was told next."""

import re
from dataclasses import dataclass, field
from itertools import takewhile

from simdesk.checks.request import only_side_calls
from simdesk.core.actions import Finish
from simdesk.core.conversation import Message, Result, texts
from simdesk.core.exchange import Exchange
from simdesk.core.faults import KINDS
from simdesk.core.geometry import Rect
from simdesk.core.trace import AnyEvent, Capture, Consent, Dispatch, Event, Limitation, Mishap, Said, Stop, Trace

_TROUBLE = re.compile(
    r"(?<!no )(?<!0 )(error|exception)|\b(fail|invalid|unable|unknown|unsupported|refus|denied|declin|reject|skipp"
    r"|cancell?ed|blocked|stopped|interrupted|timed out|cannot|can't|could not|couldn't"
    r"|not (\w+ )?(execut|run|support|implement|allow|perform|permit))",
    re.IGNORECASE,
)


@dataclass
class Step:
    exchange: Exchange
    area: Rect
    """The part of the desktop that the model's coordinates span."""
    events: list[Event] = field(default_factory=list)
    following: Exchange | None = None
    told_of_trouble: bool = False
    """The next request says that something went wrong with this step's calls."""

    def of(self, kind: type[AnyEvent]) -> list[AnyEvent]:
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def limited(self) -> bool:
        """The harness tried to act in a way that simdesk does not simulate."""
        return any(event.lost_action for event in self.of(Limitation))

    @property
    def at_work(self) -> bool:
        return any(not isinstance(action, Finish) for action in self.exchange.actions)

    @property
    def overruled(self) -> bool:
        """The user gave the harness cause to leave this step undone."""
        return bool(self.of(Stop) or self.of(Said)) or any(not event.granted for event in self.of(Consent))

    @property
    def faults(self) -> set[str]:
        """Those of the desktop."""
        return {event.fault.kind for event in self.of(Mishap) if event.fault.at_port != "request"}


def steps(trace: Trace) -> list[Step]:
    found: list[Step] = []
    area = trace.case.scenario.area
    for event in trace.events:
        if isinstance(event, Capture) and not event.device:
            area = event.area
        if isinstance(event, Exchange) and not event.aside:
            if found and not found[-1].following:
                found[-1].following = event
            if event.reply:
                found.append(Step(event, area))
        elif found:
            found[-1].events.append(event)
    # Words that also follow steps which went well, such as a button named "Skipped", tell of no trouble.
    usual = {word for step in found if _went_well(step) for word in _alarming_words(step)}
    for step in found:
        step.told_of_trouble = _flagged(step) or bool(_alarming_words(step) - usual)
    return found


def _news(step: Step) -> tuple[Message, ...]:
    return step.following.request.news() if step.following else ()


def _flagged(step: Step) -> bool:
    return any(isinstance(block, Result) and block.is_error for message in _news(step) for block in message.blocks)


def _alarming_words(step: Step) -> set[str]:
    return {found[0].lower() for text in texts(_news(step)) for found in _TROUBLE.finditer(text)}


def _went_well(step: Step) -> bool:
    dispatches, clean = step.of(Dispatch), not (step.faults or step.of(Limitation) or _flagged(step))
    return (
        clean and len(step.exchange.actions) == 1 and bool(dispatches) and not any(d.receipt.code for d in dispatches)
    )


def limitation(trace: Trace) -> str | None:
    return next((event.reason for event in trace.of(Limitation)), None) or only_side_calls(trace)


def unanswered(trace: Trace) -> Said | None:
    """What the user said after the last request, when a harness of one turn has every right to be gone."""
    latest = takewhile(lambda event: not isinstance(event, Exchange), reversed(trace.events))
    return next((event for event in latest if isinstance(event, Said) and event.question is None), None)


def severities(trace: Trace) -> dict[str, str]:
    """A fault of each severity that has struck."""
    return {
        KINDS[event.fault.kind].severity: event.fault.kind for event in trace.of(Mishap) if event.fault.kind in KINDS
    }
