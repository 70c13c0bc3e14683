"""Estimates of token counts. Images follow the vendors' formulas; text is counted without a tokenizer."""

import re
from functools import lru_cache

from simdesk.core.conversation import Block, Call, Image, Opaque, Result, Text, Thinking, Tool
from simdesk.core.geometry import Size
from simdesk.provider.catalog import Profile

_TOKEN = re.compile(r"[A-Za-z]{1,10}|\d{1,3}|[!-/:-@\[-`{-~]{1,3}|\S")
_CALL_OVERHEAD = 25
_HOSTED_TOOL = 1200


def text_tokens(text: str) -> int:
    return len(_TOKEN.findall(text))


def _patches(size: Size, profile: Profile) -> int:
    return -(-size.width // profile.image_patch) * -(-size.height // profile.image_patch)


@lru_cache(maxsize=256)
def presented(size: Size, profile: Profile) -> Size:
    """The size to which the vendor shrinks an image before the model sees it."""
    longest = max(size)
    for side in range(min(longest, profile.image_max_side), 0, -1):
        candidate = Size(*(max(1, round(length * side / longest)) for length in size))
        if _patches(candidate, profile) <= profile.image_max_patches:
            return candidate
    return size


@lru_cache(maxsize=65536)
def block_tokens(block: Block, profile: Profile) -> int:
    match block:
        case Text(text) | Thinking(text) | Opaque(json=text) | Tool(kind="function", json=text):
            return text_tokens(text)
        case Image(size=size):
            return _patches(presented(size, profile), profile)
        case Call(arguments=arguments):
            return _CALL_OVERHEAD + text_tokens(arguments)
        case Result(content=content):
            return _CALL_OVERHEAD + sum(block_tokens(inner, profile) for inner in content)
    return _HOSTED_TOOL
