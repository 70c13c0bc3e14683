"""Reasoning as the vendors hand it out, and the checks that it must pass when it comes back.

A signature covers its own text, all that came before it, and which thinking came last before it. It is
checked by computing it again, so one from a real vendor, which simdesk cannot compute, is taken on trust.
"""

import base64
from collections.abc import Container, Iterator
from functools import lru_cache

import msgspec
import xxhash
from msgspec.structs import replace

from simdesk.core.conversation import Block, Call, Opaque, Reply, Request, Result, Text, Thinking, Tool
from simdesk.core.exchange import Edit, Exchange, Objection
from simdesk.provider.catalog import Profile
from simdesk.wire.apis.api import is_compaction
from simdesk.wire.fields import Field, dump, load_object

REASONED = "_r"
"""Ends the id of an item that came after a reasoning item."""

_OURS = "c2ltZGVz"
_THOUGHT = "I should look at what the screen shows, and take the next step towards the task."
_NOTHING = bytes(8)


def _hash(data: bytes) -> bytes:
    return xxhash.xxh3_64_digest(data)


@lru_cache(maxsize=16384)
def _fingerprint(block: Block) -> bytes:
    """Neither the order of keys counts, nor nulls, nor cache markers."""
    content: object
    match block:
        case Call(call_id, name, arguments):
            content = call_id, name, load_object(arguments)
        case Tool(json=text) | Opaque(json=text):
            content = _bare(load_object(text))
        case Result(call_id, inner, is_error):
            content = call_id, list(map(_fingerprint, inner)), is_error
        case _:
            content = block.text if isinstance(block, Text) else block
    return _hash(msgspec.json.encode(content, order="sorted"))


def _bare(value: object, depth: int = 8) -> object:
    if isinstance(value, dict) and depth:
        kept = ((key, item) for key, item in value.items() if item is not None and key != "cache_control")
        return {key: _bare(item, depth - 1) for key, item in kept}
    return [_bare(item, depth - 1) for item in value] if isinstance(value, list) and depth else value


def seal(summary: str) -> str:
    """The signature of a compaction block."""
    return _signature(summary, _NOTHING, _NOTHING)


def is_ours(signature: str) -> bool:
    return signature.startswith(_OURS)


def _signature(text: str, prefix: bytes, earlier: bytes) -> str:
    return _OURS + base64.b64encode(_hash(text.encode()) + prefix + earlier).decode()


def _walk(request: Request, dropped: Container[str]) -> Iterator[tuple[str, Thinking | None, bytes, bytes]]:
    """Each thinking block with its place, its prefix and the thinking before it; then the same for the end."""
    prefix = _hash(b"".join(map(_fingerprint, (*request.tools, *request.system))))
    earlier = _NOTHING
    for index, message in enumerate(request.messages):
        before = prefix
        for position, block in enumerate(message.blocks):
            if is_compaction(block):
                before = prefix = earlier = _NOTHING
            elif isinstance(block, Thinking):
                path = f"messages.{index}.content.{position}"
                yield path, block, before, earlier
                earlier = earlier if path in dropped else _hash(block.signature.encode())
            else:
                prefix = _hash(prefix + _fingerprint(block))
    yield "", None, prefix, earlier


class Notary:
    def __init__(self) -> None:
        self._served: dict[str, list[str]] = {}
        """For each call, the signatures of the thinking that came with it."""

    def sign(self, reply: Reply, exchange: Exchange, profile: Profile) -> Reply:
        """The reply with the reasoning that its request calls for, signed anew even if it was recorded."""
        blocks, request, number = list(reply.blocks), exchange.request, exchange.number
        opening = int(bool(blocks) and is_compaction(blocks[0]))
        if _thinks(request, profile) and blocks[opening:] and not any(isinstance(block, Thinking) for block in blocks):
            blocks.insert(opening, Thinking(_THOUGHT))
        if request.api == "anthropic" and any(isinstance(block, Thinking) for block in blocks):
            blocks = list(self._bound(blocks, exchange))
        elif request.api == "responses":
            blocks = list(_identified(blocks, number))
        elif request.api == "gemini" and profile.signs_calls:
            for index in [index for index, block in enumerate(blocks) if isinstance(block, Call)][:1]:
                blocks[index] = _with_extra(blocks[index], thoughtSignature=_signature(str(number), _NOTHING, _NOTHING))
        return Reply(tuple(blocks), reply.stop)

    def _bound(self, blocks: list[Block], exchange: Exchange) -> Iterator[Block]:
        *_, (_, _, prefix, earlier) = _walk(exchange.request, {edit.path for edit in exchange.edits})
        signatures: list[str] = []
        for block in blocks:
            if is_compaction(block):
                prefix = earlier = _NOTHING
            elif isinstance(block, Thinking):
                signatures.append(_signature(block.text, prefix, earlier))
                block, earlier = Thinking(block.text, signatures[-1]), _hash(signatures[-1].encode())
            elif isinstance(block, Call):
                self._served[block.id] = signatures
            yield block

    def verify(self, request: Request, profile: Profile) -> Objection | tuple[Edit, ...]:
        """The rejection, or else the blocks that the vendor drops because the harness has asked it to."""
        if request.api != "anthropic":
            return ()
        if objection := self._latest_turn(request):
            return objection
        behaviour = Field(request.options)["thinking"]["block_binding"]["prefix_mismatch_behavior"].value
        dropped: list[str] = []
        thoughtful = any(isinstance(block, Thinking) for message in request.messages for block in message.blocks)
        for path, block, prefix, earlier in _walk(request, dropped) if thoughtful else ():
            if not block or (block.signature and not is_ours(block.signature)):
                continue
            text, was_prefix, was_earlier = _parts(block.signature)
            if text != _hash(block.text.encode()):
                return Objection("thinking", f"{path}: Invalid `signature` in `thinking` block")
            # Thinking may be left out from the start of a conversation, but not from its middle.
            if profile.binds_thinking and (prefix != was_prefix or earlier not in (was_earlier, _NOTHING)):
                if behaviour != "drop_block":
                    cause = "the block is bound to a different conversation, since something before it has changed"
                    return Objection("thinking", f"{path}: Invalid `signature` in `thinking` block: {cause}")
                dropped.append(path)
        return tuple(Edit("unbound_thinking", 1, path=path) for path in dropped)

    def _latest_turn(self, request: Request) -> Objection | None:
        answered = any(isinstance(block, Result) for message in request.news() for block in message.blocks)
        end = start = len(request.messages) - len(request.news())
        while start and request.messages[start - 1].role == "assistant":
            start -= 1
        blocks = [block for message in request.messages[start:end] for block in message.blocks]
        kept = [block.signature for block in blocks if isinstance(block, Thinking)]
        served = next(
            (self._served[block.id] for block in blocks if isinstance(block, Call) and block.id in self._served), []
        )
        if answered and served and kept[-len(served) :] != served and _asks_for_thinking(request):
            cause = "`thinking` blocks in the latest assistant message cannot be modified, reordered or left out"
            return Objection("thinking", f"messages.{end - 1}: {cause}")
        return None


def _parts(signature: str) -> list[bytes]:
    try:
        data = base64.b64decode(signature.removeprefix(_OURS))
    except ValueError:
        data = b""
    return [data[:8], data[8:16], data[16:]]


def _asks_for_thinking(request: Request) -> bool:
    return Field(request.options)["thinking"]["type"].value in ("enabled", "adaptive")


def _thinks(request: Request, profile: Profile) -> bool:
    if request.api == "responses":
        effort = Field(request.options)["reasoning"]["effort"].value
        return effort != "none" and (profile.reasons or bool(effort))
    return request.api == "anthropic" and _asks_for_thinking(request)


def _identified(blocks: list[Block], number: int) -> Iterator[Block]:
    reasoned = False
    for index, block in enumerate(blocks):
        kind = "rs" if isinstance(block, Thinking) else "fc" if isinstance(block, Call) else "msg"
        item_id = f"{kind}_{number:06d}_{index}" + REASONED * (reasoned and kind != "rs")
        reasoned = isinstance(block, Thinking)
        if isinstance(block, Thinking):
            block = replace(block, signature=_signature(block.text, _NOTHING, _NOTHING))
        yield block if is_compaction(block) else _with_extra(block, id=item_id)


def _with_extra(block: Block, **fields: str) -> Block:
    if not isinstance(block, Text | Thinking | Call):
        return block
    return replace(block, extra=dump(load_object(block.extra) | fields))
