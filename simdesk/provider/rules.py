"""The rules by which vendors pair calls with their results."""

from collections.abc import Callable, Iterator
from itertools import groupby

from simdesk.core.conversation import Block, Call, Request, Result
from simdesk.core.exchange import Objection


def objections(request: Request) -> Iterator[Objection]:
    if not request.messages:
        yield Objection("shape", "messages: at least one message is required")
    yield from _RULES[request.api](request)


def doubts(request: Request) -> Iterator[Objection]:
    """The rules that no vendor's documents confirm."""
    for turn in _turns(request):
        seen = set()
        for index, block in turn:
            if isinstance(block, Result):
                if block.call_id in seen:
                    yield Objection("pairing", f"messages.{index}: {block.call_id} has more than one result")
                seen.add(block.call_id)


def _turns(request: Request) -> Iterator[list[tuple[int, Block]]]:
    """The blocks of each run of messages in one role, each with the index of its message."""
    for _, run in groupby(enumerate(request.messages), lambda pair: pair[1].role):
        yield [(index, block) for index, message in run for block in message.blocks]


def _pairing(request: Request) -> Iterator[Objection]:
    waiting: dict[str, int] = {}
    for turn in (*_turns(request), []):
        results = [(index, block.call_id) for index, block in turn if isinstance(block, Result)]
        for index, call_id in results:
            if call_id not in waiting:
                yield Objection(
                    "pairing", f"messages.{index}: the result for {call_id} answers no call in the message before"
                )
        answered = {call_id for _, call_id in results}
        if missing := [call_id for call_id in waiting if call_id not in answered]:
            yield Objection("pairing", f"messages.{waiting[missing[0]]}: no result follows for {', '.join(missing)}")
        if early := [index for index, block in turn[: len(results)] if not isinstance(block, Result)]:
            yield Objection("pairing", f"messages.{early[0]}: results must come before any other content")
        waiting = {block.id: index for index, block in turn if isinstance(block, Call)}


_RULES: dict[str, Callable[[Request], Iterator[Objection]]] = {"anthropic": _pairing, "chat": _pairing}
