"""A model that follows a scenario's script and knows nothing but the request that it was sent."""

from collections.abc import Callable, Sequence
from functools import partial

from simdesk.core.actions import Action, Clear, Click, Finish, Input, Screenshot, Type, Wait, map_points
from simdesk.core.conversation import Image, Reply, Text, images
from simdesk.core.driver import Node
from simdesk.core.geometry import project
from simdesk.core.quoting import quotes
from simdesk.core.scenario import Scenario
from simdesk.core.view import View
from simdesk.models.model import Baffled, Prompt, can_speak, conclude, reply_of, speak
from simdesk.models.rules import GIVING_UP, decide
from simdesk.models.summary import summarise
from simdesk.wire.dialects.zooms import is_zoom

_FIELDS = ("textbox", "password", "textarea")


class ScriptedModel:
    def __init__(
        self, scenario: Scenario, eyes: Callable[[Image], View | None], words: Callable[[], Sequence[str]]
    ) -> None:
        """`words` gives all that the user has said so far, by which it is found in a request that wants a summary."""
        self.scenario, self.eyes, self.words = scenario, eyes, words

    def __call__(self, prompt: Prompt) -> Reply:
        request, scenario = prompt.request, self.scenario
        if prompt.aside:
            return summarise(request, self.words())
        if not quotes(request, scenario.task):
            return conclude(prompt, "I was given no task, so there is nothing for me to do.", success=False)
        if not (shown := _current_images(prompt)):
            return _look(prompt)
        views = [view for image in shown if image.size == shown[-1].size and (view := self.eyes(image))]
        if not views or not (space := prompt.space):
            raise Baffled(
                f"the newest image in request {prompt.number} does not show the mark in the screen's bottom right "
                "corner, so the scripted model cannot read it; resizing is fine, but cropping and padding are not"
            )
        # Of several frames in one message, a real model would be told which is the latest.
        view = max(reversed(views), key=lambda view: view.time)
        if not view.nodes:
            return _look(prompt)
        words, action = decide(scenario.script, view.nodes, lambda words: quotes(request, words))
        if any(rule.ask == words for rule in scenario.script) and can_speak(prompt, Finish(words, asks=True)):
            action = Finish(words, asks=True)
        if not action:
            return conclude(prompt, words, success=words != GIVING_UP)
        actions = _aimed(action, view.nodes) if isinstance(action, Type) and not can_speak(prompt, action) else [action]
        aim = partial(project, source=view.size.rect, target=space.rect)
        return _ask(prompt, words, *(map_points(action, aim) for action in actions))


def _aimed(typing: Type, nodes: Sequence[Node]) -> list[Action]:
    """For a tool that clicks before it types. The click moves the caret, so none of the field's text may stay."""
    for node in nodes:
        if node.focused and node.role in _FIELDS and (node.selected or not node.value):
            return [Click(node.center), *[Clear()] * bool(node.value), typing]
    return [typing]


def _current_images(prompt: Prompt) -> list[Image]:
    """Those of the last message that has any, unless the model has touched the screen or zoomed in since."""
    shown: list[Image] = []
    for message in reversed(prompt.request.messages):
        shown = shown or images([message])
        if message.role == "assistant" and prompt.dialect:
            asked = prompt.dialect.read(Reply(message.blocks))
            if is_zoom(asked):
                return []
            if shown or any(isinstance(action, Input | Wait) for call in asked for action in call.actions):
                break
    return shown


def _look(prompt: Prompt) -> Reply:
    try:
        return _ask(prompt, "I need to see the screen.", Screenshot())
    except Baffled:
        # A tool without screenshots belongs to a harness that sends one after every action.
        return _ask(prompt, "I need to see the screen.", Wait())


def _ask(prompt: Prompt, words: str, *actions: Action) -> Reply:
    return reply_of(Text(words), *speak(prompt, actions))
