"""Extracts tagged blocks, such as `<code>...</code>`, from the text of a model's reply, and parses Python in them.

Blocks inside `<think>` or `<thinking>` are ignored, since the model only considered those.
"""

import ast
import re
import textwrap
import warnings
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

_MAX_CLOSING_TAGS = 20
"""At most this many closing tags are tried as the end of one block."""
_LINE_END_OR_TAG = re.compile(r"[ \t]*(\r?\n|<|\Z)")
_LEADING_REASONING = re.compile(
    r"\A(?:\s*<(think(?:ing)?)>.*?(?:</\1>|\Z)|(?:(?!<think).)*?</think>(?=\s*(?:\n|<|\Z)))", re.IGNORECASE | re.DOTALL
)
"""A chat template may have written the opening tag itself."""


class TaggedText(NamedTuple):
    """The text of a reply, split into its tagged blocks and the rest."""

    blocks: list[tuple[str, bool]]
    """The content of each block, and whether the block has a closing tag."""
    outside: str
    """The text that is neither in a block nor part of the model's reasoning."""


def find_tagged_blocks(text: str, tag: str, is_complete: Callable[[str], bool] = lambda source: True) -> TaggedText:
    """Finds the blocks between `<tag>` and `</tag>` in `text`.

    Inside a block, other tags are plain text. A closing tag may be plain text too, for example in a string literal. So
    a block ends at the first closing tag at which `is_complete` accepts its content, or else at the first closing tag.
    Closing tags that end a line or precede another tag are preferred.
    """
    # The three alternatives match a whole reasoning section, a lone </think>, and the opening tag of a block.
    opening_or_reasoning = re.compile(
        rf"<(?:(think(?:ing)?)>.*?(?:</\1>|\Z)|(/think)>|({tag})>)", re.IGNORECASE | re.DOTALL
    )
    closing_tag = re.compile(f"</{tag}>", re.IGNORECASE)
    blocks: list[tuple[str, bool]] = []
    outside = []
    position = 0
    while found := opening_or_reasoning.search(text, position):
        outside.append(text[position : found.start()])
        position = start = found.end()
        _reasoning_tag, lone_reasoning_end, opening_tag = found.groups()
        if lone_reasoning_end:
            # The chat template wrote the opening <think> itself, so all the text up to here was reasoning.
            blocks, outside = [], []
        elif opening_tag:
            candidates = list(islice(closing_tag.finditer(text, start), _MAX_CLOSING_TAGS))
            # False sorts first, so the preferred tags move to the front. The sort keeps their order in the text.
            candidates.sort(key=lambda end: not _LINE_END_OR_TAG.match(text, end.end()))
            fallback = candidates[0] if candidates else None
            end = next((end for end in candidates if is_complete(text[start : end.start()])), fallback)
            # Without any closing tag, the block runs to the end of the text.
            blocks.append((text[start : end.start() if end else None], bool(end)))
            position = end.end() if end else len(text)
    return TaggedText(blocks, "".join([*outside, text[position:]]).strip())


def without_reasoning(text: str) -> str:
    """Returns the text without the `<think>` or `<thinking>` section that starts it."""
    return _LEADING_REASONING.sub("", text)


def parse_python(source: str) -> ast.Module | str:
    """Returns the syntax tree of Python source, or an error message if it does not compile.

    The source may be indented, and may use `await` at its top level.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(textwrap.dedent(source).strip(), "<code>")
            # Parsing alone misses some errors, such as a `return` outside a function.
            compile(module, "<code>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deeply"
    return module


def is_python(source: str) -> bool:
    return not isinstance(parse_python(source), str)
