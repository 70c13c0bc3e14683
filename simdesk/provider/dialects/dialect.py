"""Defines the `Dialect` protocol, which converts between actions and a model's reply, and the types that go with it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from simdesk.core.computer.actions import Action, Screenshot
from simdesk.core.computer.geometry import Size
from simdesk.core.llm.conversation import Block, Image, Message, Reply, Request, Tool, images_in, texts_in
from simdesk.core.llm.exchange import Asked
from simdesk.provider.dialects.verbs import FINISH_VERBS, Verb

_MAX_EXAMPLE_REPLIES = 12


class UnsupportedAction(Exception):
    """The dialect, as the request declares it, cannot express an action. `advice` tells the user how to fix that."""

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(reason)
        self.advice = advice


class DeclaredTools(NamedTuple):
    """The parts of a request from which its dialect is detected."""

    api: str
    model: str
    tools: tuple[Tool, ...]
    system: str
    verbs: Sequence[Verb]
    """The actions that the harness's own function tools offer."""

    @property
    def finish_verbs(self) -> list[Verb]:
        """The verbs that end the task or the turn."""
        return [verb for verb in self.verbs if verb.name in FINISH_VERBS]


class Dialect(Protocol):
    """The format in which the model of one request asks for actions, as that request's tools or prompt define it."""

    @property
    def name(self) -> str: ...

    @property
    def display(self) -> Size | None:
        """The size of the screen, if the tool declares one."""

    @property
    def grid(self) -> Size | None:
        """The range of the coordinates, if the tool fixes one regardless of the size of the screenshots."""

    def decode(self, reply: Reply) -> tuple[Asked, ...]:
        """Return the actions of each call to this dialect's tools. Calls to other tools are skipped."""

    def encode(self, actions: Sequence[Action], turn: int) -> tuple[Block, ...]:
        """Return the blocks that ask for `actions`, or raise `UnsupportedAction`. `turn` makes the call ids unique."""


def instructions_of(request: Request) -> str:
    """Return the text in which a harness may describe its reply format.

    That is the system prompt and all that comes before the first picture, which includes any example replies. Without a
    picture, it ends at the model's first reply.
    """
    messages = [Message("system", request.system), *request.messages]
    ends = [index + 1 for index, message in enumerate(messages) if images_in([message])]
    first_reply = next((index for index, message in enumerate(messages) if message.role == "assistant"), None)
    # A harness that prunes old pictures has its first one after the model's own replies.
    is_pruned = not ends or sum(message.role == "assistant" for message in messages[: ends[0]]) > _MAX_EXAMPLE_REPLIES
    return "\n\n".join(texts_in(messages[: first_reply if is_pruned else ends[0]]))


def is_zoom(asked: tuple[Asked, ...]) -> bool:
    """Return whether the last action asks for a screenshot of only a region."""
    return bool(asked) and isinstance(last := asked[-1].actions[-1], Screenshot) and last.region is not None


def full_screenshots(request: Request, dialect: Dialect | None) -> Iterator[Image]:
    """Yield the request's images, newest first, except those that answer a zoom."""
    # Going backwards, images are held until the assistant message that asked for them shows whether it was a zoom.
    pending: list[Image] = []
    for message in reversed(request.messages):
        if message.role != "assistant":
            pending += reversed(images_in([message]))
        elif pending:
            if not (dialect and is_zoom(dialect.decode(Reply(message.blocks)))):
                yield from pending
            pending = []
    yield from pending
