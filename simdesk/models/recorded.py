"""A model that gives a recording's replies in order, whatever it is sent."""

from collections.abc import Callable, Sequence

from simdesk.core.actions import Unknown, map_points
from simdesk.core.case import Take
from simdesk.core.conversation import Block, Call, Reply
from simdesk.core.geometry import Point, project
from simdesk.models.model import Prompt, speak
from simdesk.models.summary import summarise


class Exhausted(Exception):
    """The recording has no more replies."""


class RecordedModel:
    def __init__(self, takes: Sequence[Take], task: str, on_take: Callable[[Take, int], None]) -> None:
        self._takes, self._task, self._on_take = iter(takes), task, on_take

    def __call__(self, prompt: Prompt) -> Reply:
        if prompt.aside:
            return summarise(prompt.request, [self._task])
        if not (take := next(self._takes, None)):
            raise Exhausted
        self._on_take(take, prompt.number)
        same_space = None in (take.space, prompt.space) or take.space == prompt.space
        if same_space and (prompt.dialect.read(take.reply) if prompt.dialect else ()) == take.asked:
            return take.reply
        return Reply(_translated(take, prompt), take.reply.stop)


def _translated(take: Take, prompt: Prompt) -> tuple[Block, ...]:
    """The reply with its computer calls in the harness's dialect and coordinates, and all else as it was."""

    def convert(point: Point) -> Point:
        return project(point, take.space.rect, prompt.space.rect) if take.space and prompt.space else point

    # A call that meant nothing in its own dialect has no translation.
    spoken = {
        asked.call_id: asked.actions
        for asked in take.asked
        if not any(isinstance(action, Unknown) for action in asked.actions)
    }
    others = [block for block in take.reply.blocks if not (isinstance(block, Call) and block.id in spoken)]
    actions = [map_points(action, convert) for actions in spoken.values() for action in actions]
    return (*others, *speak(prompt, actions)) if actions else take.reply.blocks
