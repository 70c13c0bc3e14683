"""A sound harness: screenshots in, tool calls out."""

import importlib
import time
from collections.abc import Callable
from functools import partial

from simdesk.agent.hands import Hands
from simdesk.agent.history import Answer, Turn, Unusable, pruned
from simdesk.agent.settings import Settings
from simdesk.core.driver import Driver, User

_WAITS = (1, 2, 4, 8)


def run(task: str, driver: Driver, user: User, settings: Settings) -> str:
    """Returns the model's last words."""
    hands = Hands(driver, user)
    # Each SDK takes about a second to import, so only the one in use is.
    conversation = importlib.import_module(f"simdesk.agent.on_{settings.api}").Conversation(settings, hands.display)
    turns: list[Turn] = []
    while len(turns) < settings.max_steps:
        answer = _patiently(
            partial(conversation.ask, task, list(pruned(turns, settings.keep_images, settings.prune_batch)))
        )
        outcomes, stopped = hands.run(answer.calls)
        said = user.messages()
        if (stopped or not answer.calls) and not said:
            return "Stopped by the user." if stopped else str(answer.text)
        turns.append(Turn(answer, outcomes, said))
    return f"Stopped at the limit of {settings.max_steps} steps."


def _patiently(ask: Callable[[], Answer]) -> Answer:
    """The SDKs retry a request that fails outright, but not one that fails once its reply has begun."""
    for seconds in _WAITS:
        try:
            return ask()
        except Unusable:
            time.sleep(seconds)
    return ask()
