"""What the harness remembers of a run, apart from any vendor's format."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from simdesk.core.actions import Action

SYSTEM_PROMPT = (
    "You operate a computer for the user, through the computer tool. Each action is answered with a "
    "screenshot: check it before you go on. When the task is done, or cannot be done, say so in a "
    "sentence and call no tool."
)
PRUNED = "[An earlier screenshot was here.]"


Context = Callable[[list[Any]], list[Any]]


class ToolCall(NamedTuple):
    id: str
    action: Action


class Answer(NamedTuple):
    message: dict[str, Any]
    """As the vendor wants it back."""
    text: str
    calls: list[ToolCall]


class Outcome(NamedTuple):
    call_id: str
    text: str = ""
    image: str = ""
    """A PNG in base64."""
    failed: bool = False


class Turn(NamedTuple):
    answer: Answer
    outcomes: list[Outcome]
    said: list[str]
    """What the user has added since."""


def pruned(turns: list[Turn], keep: int, batch: int) -> Iterator[Turn]:
    """The turns without their oldest screenshots: whole batches of them, while `keep` remain."""
    count = sum(bool(outcome.image) for turn in turns for outcome in turn.outcomes)
    surplus = max(0, count - keep) // batch * batch
    for answer, outcomes, said in turns:
        kept = []
        for outcome in outcomes:
            if outcome.image and surplus:
                outcome, surplus = (outcome._replace(image="", text=f"{outcome.text} {PRUNED}".strip()), surplus - 1)
            kept.append(outcome)
        yield Turn(answer, kept, said)
