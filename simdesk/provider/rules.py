"""The rules by which vendors pair calls with their results."""

from collections.abc import Callable, Iterator
from itertools import groupby

from simdesk.core.conversation import Block, Call, Request, Result
from simdesk.core.exchange import Objection


def objections(request: Request) -> Iterator[Objection]:
    if not request.messages:
        yield Objection("shape", "messages: at least one message is required")
    yield from _RULES[request.api](request)


def _turns(request: Request) -> Iterator[tuple[int, str, list[Block]]]:
    """Runs of messages in one role, each with the index of its first."""
    for role, run in groupby(enumerate(request.messages), lambda pair: pair[1].role):
        indices, messages = zip(*run, strict=True)
        yield indices[0], role, [block for message in messages for block in message.blocks]


def _pairing(request: Request) -> Iterator[Objection]:
    waiting: list[str] = []
    caller = 0
    for index, _, blocks in (*_turns(request), (0, "", [])):
        results = [block.call_id for block in blocks if isinstance(block, Result)]
        for call_id in results:
            if call_id not in waiting:
                yield Objection(
                    "pairing", f"messages.{index}: the result for {call_id} answers no call in the message before"
                )
        if missing := [call_id for call_id in waiting if call_id not in results]:
            yield Objection("pairing", f"messages.{caller}: no result follows for {', '.join(missing)}")
        if not all(isinstance(block, Result) for block in blocks[: len(results)]):
            yield Objection("pairing", f"messages.{index}: results must come before any other content")
        waiting, caller = [block.id for block in blocks if isinstance(block, Call)], index


_RULES: dict[str, Callable[[Request], Iterator[Objection]]] = {"anthropic": _pairing, "chat": _pairing}
