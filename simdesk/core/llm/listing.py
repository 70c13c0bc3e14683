"""Reads a listing of a screen's elements in a request, as a harness makes one from an accessibility tree or a DOM.

The layout is the harness's own. simdesk relies only on each element having a line with its name, or a line below that.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simdesk.core.computer.driver import Node
from simdesk.core.llm.conversation import Message, texts_in

COMPARED_TREES = 4
"""A listing is compared with this many of the latest trees."""
_ID_STYLES = tuple(
    map(
        re.compile,
        (
            r"""\b(?:id|ref|index|idx|mark|uid)["']?\s*[=:]\s*["']?([\w-]+)""",
            r"\[([\w-]{0,40}\d[\w-]{0,40})\]",
            r"^\W*([a-zA-Z]{0,2}\d+)\b",
            r"[#@](\w{0,40}\d\w*)",
            r"^\W*\[([\w-]+)\]",
        ),
    )
)
_OTHER_ROLE_NAMES = {
    "textbox": "input|edittext|textfield|entry",
    "textarea": "textbox|edittext",
    "password": "textbox|input|edittext",
    "item": "option|radio",
    "list": "select",
    "dropdown": "select|combobox|spinner",
    "link": "<a[ >]",
    "window": "dialog|frame|main",
}
"""How HTML, ARIA and Android call the roles."""
_MIN_LISTED_NODES = 3
_MAX_CONTENT_LENGTH = 1000
_COMPARED_LENGTH = 20
"""A harness may shorten a long name or value, so only its start is looked for."""


def newest_listing(messages: Sequence[Message], nodes: Sequence[Node]) -> list[str]:
    """Returns the lines of the last message that lists some of these nodes, or none if there is no such message."""
    for message in reversed(messages):
        lines = [line for text in texts_in([message]) for line in _lines(text)]
        if message.role != "assistant" and _count_listed(lines, nodes) >= min(_MIN_LISTED_NODES, len(nodes)):
            return _listing_among(lines, nodes)
    return []


def _listing_among(lines: list[str], nodes: Sequence[Node]) -> list[str]:
    """Returns the paragraphs that give the nodes ids. The others, such as a history, may name what is gone."""
    places = [entry.place for entry in _entries_by_node(nodes, lines).values()]
    if len(places) < _MIN_LISTED_NODES - 1:
        return lines
    blanks = [-1, *(place for place, line in enumerate(lines) if not line.strip()), len(lines)]
    start = max(place for place in blanks if place < min(places)) + 1
    return lines[start : min(place for place in blanks if place > max(places))]


def _lines(text: str) -> list[str]:
    # A tool's result may reach the model as a JSON string.
    if "\n" not in text and text.startswith(("{", "[", '"')):
        text = text.replace("\\n", "\n").replace('\\"', '"')
    return re.split(r"\n|(?<=[}>]),? ?(?=[{<]\W?\w)", text)


def _count_listed(lines: Sequence[str], nodes: Sequence[Node]) -> int:
    """Counts lines, since one sentence may name several nodes."""
    return len({line for node in nodes if (line := min(_lines_of(node, lines), key=len, default=""))})


def _find_name(node: Node, text: str) -> re.Match[str] | None:
    """Android lists a filled field by its resource id, such as `id/full_name`, and no longer by its name."""
    name = node.name[:_COMPARED_LENGTH]
    ending = r"(?!\w)" if name == node.name else ""
    if name and name in text:
        return re.search(rf"(?<!\w){re.escape(name)}{ending}", text)
    words = re.findall("[a-z0-9]+", name.lower()) if "id/" in text else []
    return re.search(f"id/{'_'.join(words)}{ending}", text) if words else None


def _lines_of(node: Node, lines: Sequence[str]) -> list[str]:
    return [line for line in lines if _find_name(node, line)]


class _ListedElement(NamedTuple):
    id: str
    place: int
    """The index of its line."""
    line: str
    """Without the id, since the name of a calculator's button may be the id of another."""
    content: str = ""
    """The lines that are indented below it, up to the next id."""


def _entries(lines: Sequence[str], id_style: re.Pattern[str]) -> list[_ListedElement]:
    entries: list[_ListedElement] = []
    content_indent = None
    for place, line in enumerate(lines):
        indent = len(line) - len(line.lstrip())
        if found := id_style.search(line):
            entries.append(_ListedElement(found[1], place, line[: found.start(1)] + line[found.end(1) :]))
            content_indent = indent
        elif content_indent is not None and indent > content_indent:
            if len(entries[-1].content) < _MAX_CONTENT_LENGTH:
                entries[-1] = entries[-1]._replace(content=f"{entries[-1].content}\n{line}")
        else:
            content_indent = None
    return entries


def listed_ids(nodes: Sequence[Node], lines: Sequence[str]) -> dict[str, str]:
    """Returns the id that the listing gives each of the nodes that have one."""
    return {node_id: entry.id for node_id, entry in _entries_by_node(nodes, lines).items()}


def _entries_by_node(nodes: Sequence[Node], lines: Sequence[str]) -> dict[str, _ListedElement]:
    """A line may hold several things that look like an id. The style that accounts for the most nodes is taken."""
    return max((_assign_entries(nodes, _entries(lines, id_style)) for id_style in _ID_STYLES), key=len)


def _assign_entries(nodes: Sequence[Node], entries: Sequence[_ListedElement]) -> dict[str, _ListedElement]:
    namesakes: dict[tuple[str, str], list[Node]] = defaultdict(list)
    for node in nodes:
        namesakes[node.name, node.role].append(node)
    claims = []
    for group in namesakes.values():
        fits = sorted(_fits(group[0], entries))
        best = sorted(index for doubts, _, index in fits if doubts == fits[0][0])
        if len(group) == 1:
            claims += [(doubts, -len(group[0].name), place, index, group[0].id) for doubts, place, index in fits[:3]]
        elif len(best) == len(group):
            # Only their order tells elements of one name apart.
            pairs = zip(best, group, strict=True)
            claims += [(fits[0][0], -len(node.name), (0, 0), index, node.id) for index, node in pairs]
    assigned: dict[str, _ListedElement] = {}
    taken = set()
    for *_, index, node_id in sorted(claims):
        if node_id not in assigned and entries[index].id not in taken:
            assigned[node_id] = entries[index]
            taken.add(entries[index].id)
    return assigned


def _fits(node: Node, entries: Sequence[_ListedElement]) -> Iterator[tuple[tuple[bool, ...], tuple[int, int], int]]:
    """Yields the reasons for doubt, the place of the name, and the index of each entry that may be the node's."""
    role = re.compile(f"{node.role}|{_OTHER_ROLE_NAMES.get(node.role, node.role)}", re.IGNORECASE)
    for index, (_, _, line, content) in enumerate(entries):
        if found := _find_name(node, line + content):
            doubts = not role.search(line), found.start() >= len(line), node.name not in line + content
            yield doubts, (found.start(), len(line)), index


def listed_tree(messages: Sequence[Message], trees: Sequence[Sequence[Node]], may_omit: bool = False) -> int | None:
    """Returns the index of the tree that the newest listing contradicts least, or None if there is no listing.

    Of the trees that fit equally well, the last is taken. With `may_omit`, an element that is not listed says nothing
    against a tree, since a harness may overlook a part of the screen.
    """
    shown = ([node for node in tree if node.name and node.visible] for tree in reversed(trees))
    if not (lines := next(filter(None, (newest_listing(messages, nodes) for nodes in shown if nodes)), [])):
        return None
    facts = [[fact for node in tree if node.name for fact in _facts(node, lines)] for tree in trees]
    stated = {(fact.kind, fact.subject) for tree in facts for fact in tree if fact.is_stated}
    stated_kinds = {kind for kind, _ in stated}

    def contradictions(index: int) -> tuple[int, int]:
        # Some harnesses list the elements that are out of view, and some do not.
        omitted = [
            fact for fact in facts[index] if fact.is_visible and not fact.is_stated and fact.kind in stated_kinds
        ]
        omitted_values = sum(fact.kind.startswith("value") for fact in omitted)
        untrue = stated - {(fact.kind, fact.subject) for fact in facts[index]}
        return len(untrue) + omitted_values, 0 if may_omit else len(omitted)

    return min(reversed(range(len(trees))), key=contradictions)


class _TreeFact(NamedTuple):
    """Something about a tree that a listing may state."""

    kind: str
    subject: str
    is_visible: bool
    is_stated: bool


def _facts(node: Node, lines: Sequence[str]) -> Iterator[_TreeFact]:
    own_lines = _lines_of(node, lines)
    yield _TreeFact(node.role, node.name, node.visible, bool(own_lines))
    # Only a plain word is the same under any escaping.
    word = max(re.findall("[A-Za-z0-9]+", node.value[:_COMPARED_LENGTH]), key=len, default="")
    if own_lines and word:
        is_stated = any(re.search(rf"(?<![A-Za-z0-9]){word}", line) for line in own_lines)
        yield _TreeFact(f"value of {node.role}", f"{node.name}: {word}", node.visible, is_stated)
