"""The calls that the model has made, held against what later requests say of them."""

from collections.abc import Iterator

from simdesk.core.conversation import Call, Reply, Request
from simdesk.core.exchange import Asked
from simdesk.wire.dialects.dialect import Dialect
from simdesk.wire.fields import Field, load_object


class Served:
    def __init__(self) -> None:
        self._asked: dict[str, Asked | None] = {}
        """None for an id that more than one call has had."""
        self._compared: set[Call] = set()

    def note(self, reply: Reply, asked: tuple[Asked, ...]) -> None:
        self._compared.update(block for block in reply.blocks if isinstance(block, Call))
        for call in asked:
            self._asked[call.call_id] = None if call.call_id in self._asked else call

    def retold(self, request: Request, dialect: Dialect) -> Iterator[Asked]:
        """Each altered call once, in the first request that has it."""
        for block in (block for message in request.messages for block in message.blocks):
            if isinstance(block, Call) and block not in self._compared and (served := self._asked.get(block.id)):
                self._compared.add(block)
                yield from (call for call in dialect.read(Reply((block,))) if call != served)


def to_confirm(reply: Reply) -> Iterator[str]:
    for call in (block for block in reply.blocks if isinstance(block, Call) and block.extra):
        extra = Field(load_object(call.extra))
        if extra["pending_safety_checks"].value or extra["safety_decision"]["decision"].value == "require_confirmation":
            yield call.id
