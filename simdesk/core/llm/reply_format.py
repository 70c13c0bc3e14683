"""Defines `ReplyFormat`: the declaration of how a harness wants its model to write actions.

A user writes one under `[tool.simdesk.format]`, or simdesk detects it. A case saves it under these field names.
"""

from typing import Literal, NamedTuple

from msgspec import Struct

Templates = dict[str, str | tuple[str, ...]]
"""For each action's standard name, the template of its call, or several. The first that suits an action is written."""


class ReplyFormat(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A template is literal text with slots such as `{x}`. The same templates write replies and read them."""

    reply: str = "{calls}"
    """The envelope: the template of a whole reply, in which `{calls}` stands for its calls."""
    actions: Templates = {}
    """The calls that go into the envelope."""
    replies: Templates = {}
    """The actions that are a whole reply, without the envelope. Finishing often is."""
    separator: str | None = None
    """The text between two calls of one reply. Without it, a reply holds one call."""
    max_calls: int = 0
    """The most calls that a reply may hold, or 0 for any number."""
    coordinates: str = ""
    """The name of the coordinate space, or a grid such as "100x100". If it is empty, the request decides."""
    carrier: Literal["text", "tool"] = "text"
    """With "tool", what is written is a JSON object with `name` and `arguments`, which is sent as a tool call."""
    can_finish: bool = True
    """False if detection has found no way to finish. Otherwise a format without `finish` does so in plain text."""
    function: str = ""
    """The user's function that writes replies in place of templates, as MODULE:FUNCTION."""
    log: str = ""
    """The path of a real log whose replies detection takes as examples."""

    @property
    def is_complete(self) -> bool:
        """Whether replies can be written. Otherwise the other fields only guide the detection."""
        return bool(self.actions or self.replies or self.function)


class Detection(NamedTuple):
    """The result of working out a harness's format."""

    format: ReplyFormat | None
    notices: tuple[str, ...] = ()
    """What was assumed, and which of the prompt's actions will not be tested."""


def each_template(table: Templates) -> list[tuple[str, str]]:
    """Returns the action's name with each template of a table."""
    return [(name, text) for name, texts in table.items() for text in ([texts] if isinstance(texts, str) else texts)]
