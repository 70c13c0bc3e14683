"""A sound harness: screenshots in, tool calls out."""

import importlib
import time
from collections.abc import Callable
from functools import partial

from simdesk.agent.hands import Hands
from simdesk.agent.history import Answer, Context, Turn, pruned
from simdesk.agent.sdks import Unusable
from simdesk.agent.settings import Settings
from simdesk.core.driver import Driver, User

_WAITS = (1, 2, 4, 8, 16)
_LONGEST_WAIT = 60
"""If the vendor asks for more, the user had better see the error."""


def run(task: str, driver: Driver, user: User, settings: Settings, context: Context = list) -> str:
    """Returns the model's last words. `context` gets each request's messages, and gives those to send."""
    hands = Hands(driver, user)
    # Each SDK takes about a second to import, so only the one in use is.
    api = importlib.import_module(f"simdesk.agent.on_{settings.api}")
    conversation = api.Conversation(settings, hands.display, context)
    turns: list[Turn] = []
    while len(turns) < settings.max_steps:
        kept = list(pruned(turns, settings.keep_images, settings.prune_batch))
        answer = _patiently(partial(conversation.ask, task, kept))
        outcomes, stopped = hands.run(answer.calls)
        said = user.messages()
        if (stopped or not answer.calls) and not said:
            return "Stopped by the user." if stopped else str(answer.text)
        turns.append(Turn(answer, outcomes, said))
    return f"Stopped at the limit of {settings.max_steps} steps."


def _patiently(ask: Callable[[], Answer]) -> Answer:
    """The one layer of retries. The SDKs' own miss a reply that fails once it has begun, and would multiply these."""
    for seconds in _WAITS:
        try:
            return ask()
        except Unusable as error:
            if error.retry_after > _LONGEST_WAIT:
                raise
            time.sleep(max(seconds, error.retry_after))
    return ask()
