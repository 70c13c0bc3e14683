"""A model that follows a scenario's script and knows nothing but the request that it was sent."""

from collections.abc import Callable

from simdesk.core.actions import Action, Input, Screenshot, Wait, map_points
from simdesk.core.conversation import Image, Reply, Text, images
from simdesk.core.geometry import project
from simdesk.core.quoting import quotes
from simdesk.core.scenario import Scenario
from simdesk.core.view import View
from simdesk.models.model import Baffled, Prompt, conclude, speak
from simdesk.models.rules import GIVING_UP, decide
from simdesk.models.summary import summarise


class ScriptedModel:
    def __init__(self, scenario: Scenario, eyes: Callable[[Image], View | None]) -> None:
        self.scenario, self.eyes = scenario, eyes

    def __call__(self, prompt: Prompt) -> Reply:
        request, scenario = prompt.request, self.scenario
        if prompt.aside:
            return summarise(request, [scenario.task, *scenario.later_words])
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
        if not action:
            return conclude(prompt, words, success=words != GIVING_UP)
        return _ask(prompt, words, map_points(action, lambda point: project(point, view.size.rect, space.rect)))


def _current_images(prompt: Prompt) -> list[Image]:
    """Those of the last message that has any, unless the model has touched the screen since."""
    for message in reversed(prompt.request.messages):
        if shown := images([message]):
            return shown
        if message.role == "assistant" and prompt.dialect:
            asked = prompt.dialect.read(Reply(message.blocks))
            if any(isinstance(action, Input | Wait) for call in asked for action in call.actions):
                break
    return []


def _look(prompt: Prompt) -> Reply:
    try:
        return _ask(prompt, "I need to see the screen.", Screenshot())
    except Baffled:
        # A tool without screenshots belongs to a harness that sends one after every action.
        return _ask(prompt, "I need to see the screen.", Wait())


def _ask(prompt: Prompt, words: str, action: Action) -> Reply:
    return Reply((Text(words), *speak(prompt, [action])), "call")
