"""Reads a listing of a screen's elements in a request, as a harness makes one from an accessibility tree.

The layout is the harness's own. simdesk relies only on each element having a line with its name.
"""

import re
from collections.abc import Sequence

from simdesk.core.computer.driver import Node
from simdesk.core.llm.conversation import Request, texts_in

COMPARED_TREES = 4
"""A listing is compared with this many of the latest trees."""
_ID_PATTERNS = (
    r"""\b(?:id|ref|index|idx|mark)["']?\s*[=:]\s*["']?([\w-]+)""",
    r"\[([\w-]*\d[\w-]*)\]",
    r"^\W*([a-zA-Z]{0,2}\d+)\b",
    r"[#@](\w*\d\w*)",
    r"^\W*\[([\w-]+)\]",
)
_ANY_ID = re.compile("|".join(_ID_PATTERNS))
_MIN_LISTED_NODES = 3
_COMPARED_LENGTH = 20
"""A harness may shorten a long name or value, so only its start is looked for."""


def newest_listing(request: Request, nodes: Sequence[Node]) -> list[str]:
    """Returns the lines of the last text that lists some of these nodes, or none if the request has no such text."""
    for message in reversed(request.messages):
        lines = [line for text in texts_in([message]) for line in re.split(r"\n|(?<=[}>]),? ?(?=[{<]\W?\w)", text)]
        if message.role != "assistant" and _count_listed(lines, nodes) >= min(_MIN_LISTED_NODES, len(nodes)):
            return lines
    return []


def _count_listed(lines: Sequence[str], nodes: Sequence[Node]) -> int:
    """Counts lines, since one sentence may name several nodes."""
    return len({found[0] for node in nodes if (found := _lines_of(node, lines))})


def _lines_of(node: Node, lines: Sequence[str]) -> list[str]:
    """Returns the lines with the node's name. The likeliest to be its own is first."""
    name = node.name[:_COMPARED_LENGTH]
    pattern = rf"(?<!\w){re.escape(name)}" + (r"(?!\w)" if name == node.name else "")
    found = [(line, match) for line in lines if name and name in line and (match := re.search(pattern, line))]

    def rank(line: str, match: re.Match[str]) -> tuple[bool, bool, bool, int, int]:
        # The name of a calculator's button may be the id of another.
        is_id = not re.search(pattern, _ANY_ID.sub("", line, count=1))
        return is_id, node.role not in line.lower(), node.name not in line, match.start(), len(line)

    return [line for line, _ in sorted(found, key=lambda pair: rank(*pair))]


def listed_ids(nodes: Sequence[Node], lines: Sequence[str]) -> dict[str, str]:
    return {node.id: listed_id(node, lines) for node in nodes}


def listed_id(node: Node, lines: Sequence[str]) -> str:
    """Returns the id that the listing gives the node, or "" if it gives none."""
    ids = (
        found[1] for line in _lines_of(node, lines) for pattern in _ID_PATTERNS if (found := re.search(pattern, line))
    )
    return next(ids, "")


def listed_tree(request: Request, trees: Sequence[Sequence[Node]]) -> int | None:
    """Returns the index of the tree that the request's newest listing shows, or None if it has no listing.

    Of the trees that fit equally well, the last is taken.
    """
    named = [[node for node in tree if node.name and node.visible] for tree in trees]
    if not (lines := next(filter(None, (newest_listing(request, tree) for tree in reversed(named) if tree)), [])):
        return None
    shown_names = {node.name for tree in named for node in tree}
    if any(node.name not in shown_names and _lines_of(node, lines) for node in trees[-1]):
        # This harness lists hidden elements too.
        named = [[node for node in tree if node.name] for tree in trees]
    # Each fact is the kind of thing that a listing may state, the thing, and whether this listing does.
    facts = [{fact for node in tree for fact in _facts(node, lines)} for tree in named]
    stated_kinds = {kind for tree in facts for kind, _, is_stated in tree if is_stated}
    scores = [sum(1 if is_stated else -1 for kind, _, is_stated in tree if kind in stated_kinds) for tree in facts]
    return max(range(len(trees)), key=lambda index: (scores[index], index))


def _facts(node: Node, lines: Sequence[str]) -> list[tuple[str, str, bool]]:
    own_lines = _lines_of(node, lines)
    facts = [(node.role, node.name, bool(own_lines))]
    if own_lines and node.value.isprintable():
        value = node.value[:_COMPARED_LENGTH]
        # A value that is stated shows that the listing is not of a tree in which the field is still empty.
        facts += [(f"value of {node.role}", node.name, any(value in line for line in own_lines))] if value else []
    return facts
