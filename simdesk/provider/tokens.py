"""Estimates token counts. Images follow the vendors' formulas, and text is counted without a tokenizer."""

import math
import re
from bisect import bisect_left
from functools import lru_cache

from simdesk.core.computer.geometry import Size
from simdesk.core.llm.conversation import (
    MESSAGE_CACHE_SIZE,
    Block,
    Call,
    Image,
    Message,
    Opaque,
    Result,
    Text,
    Thinking,
    Tool,
)
from simdesk.provider.catalog import ModelSpec

_TOKEN = re.compile(
    r"[A-Z]?[a-z]{1,14}|[A-Z]{1,4}"  # A word, or a few capitals.
    r"|\d{1,3}| (?=\d)"  # The space before a word is part of its token, but the space before a number is not.
    r"|[!-/:-@\[-`{-~]{1,3}\n*"  # ASCII punctuation, with the line breaks after it.
    r"|\n+|[ \t]{2,64}"
    r"|\S"  # Any other character, such as one outside ASCII.
)
"""Matches one estimated token."""
_HOSTED_TOOL_TOKENS = 300
"""The estimate for any vendor-defined tool other than the computer tool."""
_LINKED_IMAGE_SIZE = Size(1280, 800)
"""The size that is assumed for an image whose size is unknown, such as one given by a link."""


def text_tokens(text: str) -> int:
    return len(_TOKEN.findall(text))


def size_seen_by_model(size: Size, model_spec: ModelSpec) -> Size:
    """Return the size of an image in the model's coordinates, which for some models is after downscaling."""
    return _scale_to_limits(size, model_spec) if model_spec.aims_in_shrunken else size


def image_tokens(size: Size, model_spec: ModelSpec) -> int:
    is_known = size.width > 0 and size.height > 0
    patches = _count_patches(_scale_to_limits(size if is_known else _LINKED_IMAGE_SIZE, model_spec), model_spec)
    return round(model_spec.image_tokens + model_spec.patch_tokens * patches)


def _count_patches(size: Size, model_spec: ModelSpec) -> int:
    return math.ceil(size.width / model_spec.image_patch) * math.ceil(size.height / model_spec.image_patch)


@lru_cache(maxsize=256)
def _scale_to_limits(size: Size, model_spec: ModelSpec) -> Size:
    """Return the largest size with the same aspect ratio that is within the model's image limits."""

    def scaled(long_side: int) -> Size:
        return Size(*(max(1, round(length * long_side / max(size))) for length in size))

    def is_too_large(long_side: int) -> bool:
        candidate = scaled(long_side)
        # Without a limit on the short side, `long_side` stands in, which the short side never exceeds.
        exceeds_short_side = min(candidate) > (model_spec.image_max_short_side or long_side)
        return exceeds_short_side or _count_patches(candidate, model_spec) > model_spec.image_max_patches

    sides = range(1, min(max(size), model_spec.image_max_side) + 1)
    # `sides` starts at 1, so the index of the first side that is too large equals the longest side that fits.
    return scaled(bisect_left(sides, True, key=is_too_large)) if sides else size


@lru_cache(maxsize=MESSAGE_CACHE_SIZE)
def message_tokens(message: Message, model_spec: ModelSpec) -> int:
    return sum(block_tokens(block, model_spec) for block in message.blocks)


@lru_cache(maxsize=65536)
def block_tokens(block: Block, model_spec: ModelSpec) -> int:
    match block:
        case Text(text) | Thinking(text) | Opaque(json=text):
            tokens = model_spec.text_factor * text_tokens(text)
        case Image(size=size):
            tokens = image_tokens(size, model_spec)
        case Call(name=name, arguments=arguments):
            tokens = model_spec.call_tokens + model_spec.text_factor * text_tokens(f"{name} {arguments}")
        case Result(content=content):
            tokens = model_spec.call_tokens + sum(block_tokens(inner, model_spec) for inner in content)
        case Tool(kind="function", json=definition):
            tokens = model_spec.schema_factor * text_tokens(definition)
        case Tool(kind=kind):
            tokens = model_spec.computer_tokens if kind.startswith("computer") else _HOSTED_TOOL_TOKENS
    return round(tokens)
