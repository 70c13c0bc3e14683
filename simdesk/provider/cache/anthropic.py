"""Simulates Anthropic's prompt cache, which writes at cache markers and looks back a short way from them to read.

The cache has three levels: tools, system prompt and messages. Some request options invalidate one level and those
after it. An "end" identifies a prefix of the prompt by its number of blocks.
"""

from collections.abc import Iterator, Sequence

from simdesk.core.llm.conversation import Block, Call, Opaque, Result, Tool, find_blocks
from simdesk.provider.cache.scheme import MarkerCache, chain_keys, options_fingerprint
from simdesk.provider.prefixes import Prefixes, RoleBlock

_LOOK_BACK = 20
"""How many positions before a marker are searched. A run of calls, or of results, is one position."""
_SYSTEM_OPTIONS = ("speed",)
_MESSAGE_OPTIONS = ("tool_choice", "thinking", "output_config.effort", "reasoning_effort")


class AnthropicCache(MarkerCache):
    def keys(self, prompt: Prefixes) -> list[int]:
        has_citations = any(_has_citations(block) for _, block in find_blocks(prompt.request.messages, Opaque))
        search_tools = tuple(filter(_is_web_search, prompt.request.tools))
        system_key = hash((search_tools, has_citations, options_fingerprint(prompt, _SYSTEM_OPTIONS)))
        # Anthropic documents that adding images also invalidates the messages. In real logs, however, the messages
        # before the first image stay cached.
        messages_key = hash((system_key, options_fingerprint(prompt, _MESSAGE_OPTIONS)))
        level_keys = {"tools": 0, "system": system_key}
        # Each entry is a role and a block, and is hashed with the key of its level. None leaves a block out of the
        # keys: the web search tool counts through `system_key` instead.
        items = (
            (entry, level_keys.get(entry[0], messages_key)) if entry and entry[1] not in search_tools else None
            for entry in prompt.visible
        )
        return chain_keys(self.root_key(prompt), items)

    def breakpoints(self, prompt: Prefixes) -> dict[int, bool]:
        # Where markers share an end, the longest-lived comes last and so decides.
        markers = sorted(prompt.request.markers, key=lambda marker: marker.seconds)
        return {
            _end_of_batch(prompt.blocks, marker.position): marker.seconds >= self.long_lifetime for marker in markers
        }

    def readable_ends(self, prompt: Prefixes, ends: Sequence[int]) -> Iterator[int]:
        for end in ends:
            yield from range(_earliest_end_in_reach(prompt.visible, end), end + 1)


def _earliest_end_in_reach(blocks: Sequence[RoleBlock | None], end: int) -> int:
    """Return the end of the shortest prefix that is at most `_LOOK_BACK` positions before `end`."""
    positions = 0
    for index in reversed(range(end)):
        before = blocks[index - 1] if index else None
        if blocks[index] and not _is_same_run(before, blocks[index]):
            positions += 1
            if positions > _LOOK_BACK:
                return index + 1
    return 0


def _is_web_search(block: Block) -> bool:
    """Return whether the block is the web search tool, which is cached with the system prompt and not the tools."""
    return isinstance(block, Tool) and block.kind.startswith("web_search")


def _has_citations(block: Opaque) -> bool:
    return '"citations":{"enabled":true' in block.json


def _is_same_run(first: RoleBlock | None, second: RoleBlock | None) -> bool:
    """Return whether two blocks are both tool calls or both tool results."""
    return bool(first and second and type(first[1]) is type(second[1]) and isinstance(first[1], Call | Result))


def _end_of_batch(blocks: Sequence[RoleBlock], position: int) -> int:
    """Return the end at which a marker on block `position` writes. In a toolset's batch, that is the batch's end."""
    end = min(position + 1, len(blocks))
    while 0 < end < len(blocks) and _is_same_run(blocks[end - 1], blocks[end]):
        if not all("toolset_name" in getattr(block, "extra", "") for _, block in blocks[end - 1 : end + 1]):
            break
        end += 1
    return end
