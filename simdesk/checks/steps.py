"""A trace cut into steps: what one reply asked, what was then done, and what the model was told next."""

import re
from dataclasses import dataclass, field

from simdesk.core.conversation import Result, texts
from simdesk.core.exchange import Exchange
from simdesk.core.geometry import Rect
from simdesk.core.trace import Capture, Dispatch, Limitation, Trace

_TROUBLE = re.compile(
    r"error|exception|fail|invalid|unable|unknown|unsupported|refus|denied|declin|reject|skip|cancel|block"
    r"|cannot|can't|could not|couldn't|not (\w+ )?(execut|run|support|implement|allow|perform|permit)",
    re.IGNORECASE,
)


@dataclass
class Step:
    exchange: Exchange
    area: Rect
    """The part of the desktop that the model's coordinates span."""
    events: list[Dispatch | Capture] = field(default_factory=list)
    following: Exchange | None = None
    limited: bool = False
    """The harness ran into something that simdesk does not simulate."""

    @property
    def told_of_trouble(self) -> bool:
        """Whether the next request says that something went wrong with this step's calls."""
        if not self.following:
            return False
        news = self.following.request.news()
        results = [block for message in news for block in message.blocks if isinstance(block, Result)]
        old = set(texts(self.exchange.request.messages)) if not results else set()
        return any(result.is_error for result in results) or any(
            _TROUBLE.search(text) for text in texts(news) if text not in old
        )


def steps(trace: Trace) -> list[Step]:
    found: list[Step] = []
    area = trace.case.scenario.screen.rect
    for event in trace.events:
        if isinstance(event, Capture):
            area = event.area
        if isinstance(event, Exchange) and not event.aside:
            if found and not found[-1].following:
                found[-1].following = event
            if event.reply:
                found.append(Step(event, area))
        elif found and isinstance(event, Dispatch | Capture):
            found[-1].events.append(event)
        elif found and isinstance(event, Limitation):
            found[-1].limited = True
    return found


def limitation(trace: Trace) -> str | None:
    return next((event.reason for event in trace.events if isinstance(event, Limitation)), None)
