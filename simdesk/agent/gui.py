"""A sound harness: screenshots in, tool calls out."""

import importlib

from simdesk.agent.hands import Hands
from simdesk.agent.history import Turn, pruned
from simdesk.agent.settings import Settings
from simdesk.core.driver import Driver


def run(task: str, driver: Driver, settings: Settings) -> str:
    """Returns the model's last words."""
    hands = Hands(driver)
    # Each SDK takes about a second to import, so only the one in use is.
    conversation = importlib.import_module(f"simdesk.agent.on_{settings.api}").Conversation(settings, hands.display)
    turns: list[Turn] = []
    while len(turns) < settings.max_steps:
        answer = conversation.ask(task, pruned(turns, settings.keep_images, settings.prune_batch))
        if not answer.calls:
            return str(answer.text)
        turns.append(Turn(answer, hands.run(answer.calls)))
    return f"Stopped at the limit of {settings.max_steps} steps."
