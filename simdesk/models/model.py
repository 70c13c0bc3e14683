"""What a model is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from simdesk.core.actions import Action
from simdesk.core.conversation import Block, Reply, Request
from simdesk.core.geometry import Size
from simdesk.wire.dialects.dialect import Dialect, Unspeakable


@dataclass(frozen=True)
class Prompt:
    """An accepted request, as the vendor would present it to the model."""

    request: Request
    number: int
    dialect: Dialect | None
    """None if the request offers no computer tool that simdesk knows."""
    space: Size | None
    """The extent of the coordinates to answer in. None before the model has seen or been told a size."""
    aside: bool = False
    """A side call, such as a summariser's."""


class Baffled(Exception):
    """The model cannot go on for want of something in simdesk, not through a fault of the harness."""


class Model(Protocol):
    def __call__(self, prompt: Prompt, /) -> Reply: ...


def speak(prompt: Prompt, actions: Sequence[Action]) -> tuple[Block, ...]:
    if not prompt.dialect:
        offered = ", ".join(tool.name or tool.kind for tool in prompt.request.tools) or "none"
        raise Baffled(f"request {prompt.number} offers no computer tool that simdesk recognises (its tools: {offered})")
    try:
        return prompt.dialect.speak(actions, prompt.number)
    except Unspeakable as error:
        raise Baffled(str(error)) from None
