"""The dialect of any computer tool that is called with JSON arguments."""

from collections.abc import Sequence
from dataclasses import dataclass

from simdesk.core.actions import Action, Unknown
from simdesk.core.conversation import Block, Call, Reply
from simdesk.core.exchange import Asked
from simdesk.core.geometry import Size
from simdesk.wire.dialects.reading import read_arguments
from simdesk.wire.dialects.speaking import phrase
from simdesk.wire.dialects.verbs import MEANINGS, Verb
from simdesk.wire.fields import dump, load_object


@dataclass(frozen=True)
class Toolbox:
    name: str
    verbs: Sequence[Verb]
    call_prefix: str
    display: Size | None = None

    @property
    def grid(self) -> Size | None:
        return self.verbs[0].grid.size

    def read(self, reply: Reply) -> tuple[Asked, ...]:
        tools = {verb.tool for verb in self.verbs}
        calls = [block for block in reply.blocks if isinstance(block, Call) and block.name in tools]
        return tuple(Asked(call.id, (self._action(call),)) for call in calls)

    def _action(self, call: Call) -> Action:
        arguments = load_object(call.arguments)
        for verb in self.verbs:
            chosen = not verb.selector or arguments.get(verb.selector) == verb.word
            if verb.tool == call.name and chosen and verb.word in MEANINGS:
                if stray := [name for name in arguments if name not in (verb.selector, *verb.parameters)]:
                    return Unknown(f"{verb.word} takes no {stray[0]}")
                return read_arguments(verb, arguments)
        return Unknown(f"{call.name} was given no action that simdesk knows it to offer")

    def speak(self, actions: Sequence[Action], turn: int) -> tuple[Block, ...]:
        phrases = [part for action in actions for part in phrase(action, self.verbs)]
        return tuple(
            Call(
                f"{self.call_prefix}_{turn:04d}_{index}",
                verb.tool,
                dump(({verb.selector: verb.word} if verb.selector else {}) | arguments),
            )
            for index, (verb, arguments) in enumerate(phrases)
        )
