"""Implements a format that the user's own function writes, for a grammar that no template can express."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from simdesk.core.computer.actions import Action, Unknown
from simdesk.core.llm.conversation import Call, Reply, Text
from simdesk.core.llm.exchange import Asked
from simdesk.core.llm.reply_format import ReplyFormat
from simdesk.provider.dialects.declared.dialect import NAME, DeclaredDialect, build_forms, is_plain_call
from simdesk.provider.dialects.dialect import UnsupportedAction
from simdesk.provider.dialects.json_tools import JsonToolDialect
from simdesk.provider.dialects.verbs import CoordinateGrid

ReplyWriter = Callable[[Action], str | None]
"""Returns the whole text of a reply that asks for the action, or None if the harness has no such action."""
_EVERY_ACTION = ReplyFormat(
    actions={
        "click": ("{x} {y} {button} {count}", "{button} {count}"),
        "move": "{x} {y}",
        "drag": ("{start_x} {start_y} {end_x} {end_y}", "{x} {y}"),
        "scroll": ("{x} {y} {direction} {amount}", "{direction} {amount}"),
        "type": "{text}",
        "key": "{keys}",
        "wait": "{seconds}",
        "screenshot": "",
        "finish": "{answer} {success}",
    }
)
"""Only gives the dialect its verbs."""


@dataclass(frozen=True)
class FunctionDialect(DeclaredDialect):
    """The function cannot read, so a reply is read by remembering what it was written for."""

    writer: ReplyWriter = lambda action: None
    written_calls: dict[str, Call] = field(default_factory=dict)

    @property
    def verb_words(self) -> set[str]:
        return set()

    def _remembered(self, reply: Reply) -> Iterator[Call]:
        texts = (block.text.strip() for block in reply.blocks if isinstance(block, Text))
        return (self.written_calls[text] for text in texts if text in self.written_calls)

    def decode(self, reply: Reply) -> tuple[Asked, ...]:
        return JsonToolDialect.decode(self, self.parse(reply))

    def parse(self, reply: Reply) -> Reply:
        calls = tuple(self._remembered(reply))
        return replace(reply, blocks=calls, stop="call") if calls else reply

    def write(self, reply: Reply) -> Reply:
        if not (calls := [block for block in reply.blocks if isinstance(block, Call) and is_plain_call(block)]):
            return reply
        actions: Sequence[Action] = [action for asked in self.decode(Reply(tuple(calls))) for action in asked.actions]
        if len(actions) != 1 or isinstance(actions[0], Unknown) or not (text := self.writer(actions[0])):
            raise UnsupportedAction("the format's function has no reply for that")
        self.written_calls[text.strip()] = replace(calls[0], id="call_0")
        kept = (block for block in reply.blocks if not isinstance(block, Call | Text))
        return replace(reply, blocks=(*kept, Text(text)), stop="end" if reply.stop == "call" else reply.stop)


def function_dialect(writer: ReplyWriter, grid: CoordinateGrid) -> FunctionDialect:
    verbs = [form.verb for form in build_forms(_EVERY_ACTION, grid)]
    return FunctionDialect(NAME, verbs, "call", grid=grid.size, writer=writer)
