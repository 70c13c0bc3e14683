"""A model that gives a recording's replies in order, whatever it is sent."""

from collections import deque
from collections.abc import Callable, Sequence

from simdesk.core.actions import Action, Finish, Input, Screenshot, Unknown, Wait, map_points
from simdesk.core.case import Take
from simdesk.core.conversation import Call, Reply, Text
from simdesk.core.geometry import Point, project
from simdesk.models.model import Prompt, can_speak, conclude, speak
from simdesk.models.summary import summarise


class Exhausted(Exception):
    """The recording has no more replies."""


class RecordedModel:
    def __init__(self, takes: Sequence[Take], task: str, on_take: Callable[[Take, int], None]) -> None:
        self._takes, self._task, self._on_take = deque(takes), task, on_take
        self._served: Take | None = None

    def rewind(self) -> None:
        """The last reply never arrived, so it is the next again."""
        self._takes.extendleft(filter(None, [self._served]))
        self._served = None

    def __call__(self, prompt: Prompt) -> Reply:
        if prompt.aside:
            return summarise(prompt.request, [self._task])
        while self._takes:
            take = self._served = self._takes.popleft()
            self._on_take(take, prompt.number)
            if reply := _served(take, prompt, last=not self._takes):
                return reply
        raise Exhausted


def _served(take: Take, prompt: Prompt, last: bool) -> Reply | None:
    if last and take.reply.stop == "end" and not _calls(take.reply):
        ending = conclude(prompt, _words(take.reply))
        return ending if _calls(ending) else take.reply
    same_space = None in (take.space, prompt.space) or take.space == prompt.space
    if same_space and (prompt.dialect.read(take.reply) if prompt.dialect else ()) == take.asked:
        return take.reply
    return _translated(take, prompt)


def _translated(take: Take, prompt: Prompt) -> Reply | None:
    """The reply with its computer calls in the harness's dialect and coordinates, and all else as it was.

    None if it only looks or waits, and the harness has a way to do neither.
    """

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
    match actions:
        case []:
            return take.reply
        case [Finish(answer, success)] if not can_speak(prompt, actions[0]):
            return conclude(prompt, answer or _words(take.reply) or "I have finished.", success)
    calls = speak(prompt, [kept for action in actions if (kept := _nearest(action, prompt))])
    reply = Reply((*others, *calls), take.reply.stop)
    return reply if _calls(reply) else None


def _nearest(action: Action, prompt: Prompt) -> Action | None:
    """Input is never swapped or left out. The rest changes nothing on the desktop."""
    if isinstance(action, Input):
        return action
    return next((option for option in (action, Screenshot(), Wait()) if can_speak(prompt, option)), None)


def _calls(reply: Reply) -> bool:
    return any(isinstance(block, Call) for block in reply.blocks)


def _words(reply: Reply) -> str:
    return "\n".join(block.text for block in reply.blocks if isinstance(block, Text))
