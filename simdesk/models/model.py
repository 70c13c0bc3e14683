"""What a model is given, and what it gives back."""

from dataclasses import dataclass
from typing import Protocol

from simdesk.core.conversation import Reply, Request
from simdesk.core.geometry import Size
from simdesk.wire.dialect import Dialect


@dataclass(frozen=True)
class Prompt:
    """An accepted request, as the vendor would present it to the model."""

    request: Request
    number: int
    dialect: Dialect | None
    """None if the request offers no computer tool that simdesk knows, or only wants a summary."""
    space: Size | None
    """The extent of the coordinates to answer in. None before the model has seen or been told a size."""
    wants_summary: bool = False


class Model(Protocol):
    def __call__(self, prompt: Prompt, /) -> Reply: ...
